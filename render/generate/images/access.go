package images

import (
	"slices"

	"github.com/containers/image/v5/docker/reference"
	"github.com/containers/image/v5/pkg/sysregistriesv2"
	configv1 "github.com/openshift/api/config/v1"
	"github.com/openshift/runtime-utils/pkg/registries"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/generate"
)

// access is the Image's block and allow lists, bent so that a node can always
// pull the release payload.
type access struct {
	// blockedRegistries go into registries.conf, and the others into policy.json.
	blockedRegistries, blocked, allowed []string
}

func isInsideAny(scope string, outer []string) bool {
	return slices.ContainsFunc(outer, func(o string) bool { return registries.ScopeIsNestedInsideScope(scope, o) })
}

// readAccess gives empty lists if they are at fault, so that no policy is blamed for it.
func readAccess(run *generate.Run, image *generate.Typed[configv1.Image], m *mirrors, mirrorsOK bool) (access, bool) {
	sources := image.Value.Spec.RegistrySources
	list := func(field string, scopes []string) []entry {
		return entriesOf(image.Object, scopes, "spec", "registrySources", field)
	}
	blocked := list("blockedRegistries", sources.BlockedRegistries)
	ok := run.Report(checkScopes(slices.Concat(blocked, list("insecureRegistries", sources.InsecureRegistries), list("allowedRegistries", sources.AllowedRegistries)))...)
	payload := readPayload(run)
	if payload == nil {
		return access{}, false
	}

	var a access
	for _, scope := range blocked {
		switch {
		case !registries.ScopeIsNestedInsideScope(payload.Name(), scope.text):
			a.blockedRegistries, a.blocked = append(a.blockedRegistries, scope.text), append(a.blocked, scope.text)
		case !mirrorsOK:
		case !hasUsableMirror(payload, sources, m):
			run.Report(scope.finding(decl.Warning, decl.CodePayloadNotBlocked,
				"holds the release payload "+payload.Name()+", which has no usable mirror, so the operator drops the entry and blocks nothing of it",
				"mirror the payload with an ImageDigestMirrorSet, or block narrower scopes"))
		default:
			a.blockedRegistries, a.allowed = append(a.blockedRegistries, scope.text), append(a.allowed, payload.Name())
			if scope.text != payload.Name() {
				a.blocked = append(a.blocked, scope.text)
			}
		}
	}
	a.allowed = append(a.allowed, sources.AllowedRegistries...)
	if len(a.allowed) > 0 && len(a.blocked) > 0 && !slices.Equal(a.allowed, []string{payload.Name()}) {
		ok = run.Report(bothLists(image.Object, len(sources.AllowedRegistries) > 0))
	}
	if !ok {
		return access{}, false
	}
	return a, true
}

func checkScopes(scopes []entry) decl.Findings {
	var findings decl.Findings
	for _, scope := range scopes {
		if !registries.IsValidRegistriesConfScope(scope.text) {
			findings = append(findings, scope.finding(decl.Error, decl.CodeInvalidRegistry, "is not a valid scope",
				"write host[:port][/path], or *.domain with no port or path"))
		}
	}
	return findings
}

func bothLists(image *decl.Object, allowedIsGiven bool) decl.Finding {
	message, fix := "allowedRegistries and blockedRegistries are both set, and they exclude each other", "keep one of the two lists"
	if !allowedIsGiven {
		message = "several entries of blockedRegistries hold the release payload, which the operator takes as a clash with allowedRegistries"
		fix = "keep only the widest of them"
	}
	return image.Finding(decl.Error, decl.CodeAllowedAndBlocked, "spec.registrySources: "+message, fix, "spec", "registrySources", "blockedRegistries")
}

func readPayload(run *generate.Run) reference.Named {
	if run.Controller == nil {
		return nil
	}
	given := entry{run.Controller.Value.Spec.ReleaseImage, run.Controller.Object, []string{"spec", "releaseImage"}}
	payload, err := reference.ParseNamed(given.text)
	if err != nil {
		run.Report(given.finding(decl.Error, decl.CodeReleaseImage, "is not a full image reference", "give the cluster's release image, with its registry"))
		return nil
	}
	return payload
}

// hasUsableMirror is true if the payload can be pulled from a place that is not blocked.
func hasUsableMirror(payload reference.Named, sources configv1.RegistrySources, m *mirrors) bool {
	conf := &sysregistriesv2.V2RegistriesConf{}
	byDigest := &mirrors{digest: m.digest, legacy: m.legacy}
	if byDigest.apply(conf, sources.InsecureRegistries, sources.BlockedRegistries) != nil {
		return false
	}
	registry := findRegistry(conf, payload.String())
	if registry == nil {
		return false
	}
	places, err := registry.PullSourcesFromReference(payload)
	return err == nil && slices.ContainsFunc(places, func(place sysregistriesv2.PullSource) bool {
		return !isInsideAny(place.Reference.Name(), sources.BlockedRegistries)
	})
}
