package images

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/containers/image/v5/pkg/sysregistriesv2"
	configv1 "github.com/openshift/api/config/v1"
	operatorv1alpha1 "github.com/openshift/api/operator/v1alpha1"
	"github.com/openshift/runtime-utils/pkg/registries"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/generate"
)

const (
	hostLabel = `[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?`
	pathPart  = `[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*`
)

var (
	repositoryPattern = regexp.MustCompile(`^` + hostLabel + `(?:\.` + hostLabel + `)*(?::[0-9]+)?(?:/` + pathPart + `)*$`)
	wildcardPattern   = regexp.MustCompile(`^\*(?:\.` + hostLabel + `)+$`)
)

// mirrors are the objects of the three kinds that declare mirrors.
type mirrors struct {
	objects []*decl.Object
	digest  []*configv1.ImageDigestMirrorSet
	tag     []*configv1.ImageTagMirrorSet
	legacy  []*operatorv1alpha1.ImageContentSourcePolicy
}

// rule is one source and its mirrors, in an object of any of the kinds.
type rule struct {
	source  entry
	mirrors []entry
	policy  configv1.MirrorSourcePolicy
}

func newRule[T ~string](object *decl.Object, list string, index int, source string, mirrors []T, policy configv1.MirrorSourcePolicy) rule {
	return rule{
		source:  entry{source, object, []string{"spec", list, strconv.Itoa(index), "source"}},
		mirrors: entriesOf(object, mirrors, "spec", list, strconv.Itoa(index), "mirrors"),
		policy:  cmp.Or(policy, configv1.AllowContactingSource),
	}
}

func readMirrors(run *generate.Run) (*mirrors, bool) {
	m := &mirrors{}
	var rules []rule
	digest, digestOK := generate.DecodeAll[configv1.ImageDigestMirrorSet](run, decl.KindImageDigestMirrorSet)
	for _, set := range digest {
		m.objects, m.digest = append(m.objects, set.Object), append(m.digest, set.Value)
		for i, r := range set.Value.Spec.ImageDigestMirrors {
			rules = append(rules, newRule(set.Object, "imageDigestMirrors", i, r.Source, r.Mirrors, r.MirrorSourcePolicy))
		}
	}
	tag, tagOK := generate.DecodeAll[configv1.ImageTagMirrorSet](run, decl.KindImageTagMirrorSet)
	for _, set := range tag {
		m.objects, m.tag = append(m.objects, set.Object), append(m.tag, set.Value)
		for i, r := range set.Value.Spec.ImageTagMirrors {
			rules = append(rules, newRule(set.Object, "imageTagMirrors", i, r.Source, r.Mirrors, r.MirrorSourcePolicy))
		}
	}
	legacy, legacyOK := generate.DecodeAll[operatorv1alpha1.ImageContentSourcePolicy](run, decl.KindImageContentSourcePolicy)
	for _, set := range legacy {
		m.objects, m.legacy = append(m.objects, set.Object), append(m.legacy, set.Value)
		for i, r := range set.Value.Spec.RepositoryDigestMirrors {
			rules = append(rules, newRule(set.Object, "repositoryDigestMirrors", i, r.Source, r.Mirrors, ""))
		}
	}
	return m, run.Report(checkRules(rules)...) && digestOK && tagOK && legacyOK
}

func checkRules(rules []rule) decl.Findings {
	const form = "write host[:port][/path], with the path in lower case and no scheme, tag or digest"
	var findings decl.Findings
	first := map[string]rule{}
	for _, r := range rules {
		if !repositoryPattern.MatchString(r.source.text) && !wildcardPattern.MatchString(r.source.text) {
			findings = append(findings, r.source.finding(decl.Error, decl.CodeInvalidMirror, "is not a valid source", form+", or *.domain"))
		}
		for _, mirror := range r.mirrors {
			if !repositoryPattern.MatchString(mirror.text) {
				findings = append(findings, mirror.finding(decl.Error, decl.CodeInvalidMirror, "is not a valid mirror", form))
			}
		}
		if r.policy == configv1.NeverContactSource && slices.ContainsFunc(r.mirrors, func(m entry) bool { return m.text == r.source.text }) {
			findings = append(findings, r.source.finding(decl.Error, decl.CodeMirrorConflict,
				"has the mirrorSourcePolicy NeverContactSource, and is among its own mirrors", "take the source out of the mirrors"))
		}
		if other, seen := first[r.source.text]; !seen {
			first[r.source.text] = r
		} else if other.policy != r.policy {
			findings = append(findings, r.source.finding(decl.Error, decl.CodeMirrorConflict,
				fmt.Sprintf("has the mirrorSourcePolicy %s here and %s in %s", r.policy, other.policy, other.source.object.Ref),
				"use one policy for the source everywhere; none means AllowContactingSource"))
		}
	}
	return findings
}

func (m *mirrors) apply(conf *sysregistriesv2.V2RegistriesConf, insecure, blocked []string) error {
	return registries.EditRegistriesConfig(conf, insecure, blocked, m.legacy, m.digest, m.tag)
}

// conflict words an error of apply, which fails only where there are mirrors.
func (m *mirrors) conflict(err error) decl.Finding {
	subject := m.objects[0]
	for _, object := range m.objects {
		if bytes.Contains(object.JSON, []byte(`"*.`)) {
			subject = object
		}
	}
	return subject.Finding(decl.Error, decl.CodeMirrorConflict, "spec: the mirrors cannot be combined with the other registry settings: "+err.Error(),
		"under a wildcard source, give each host that is named elsewhere mirrors of its own", "spec")
}
