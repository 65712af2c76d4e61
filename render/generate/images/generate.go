// Package images generates each built-in pool's MachineConfig for registries,
// mirrors and signature policies.
package images

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/containers/image/v5/pkg/sysregistriesv2"
	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	configv1 "github.com/openshift/api/config/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/internal/memo"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/render/merge"
)

const (
	sigstoreFile      = "/etc/containers/registries.d/sigstore-registries.yaml"
	searchFile        = "/etc/containers/registries.conf.d/01-image-searchRegistries.conf"
	namespacePolicies = "/etc/crio/policies/"

	// typicalSize is about what a generated config takes in memory.
	typicalSize = 32 << 10
)

// plan is all that the declarations ask for, checked.
type plan struct {
	run      *generate.Run
	sources  configv1.RegistrySources
	mirrors  *mirrors
	access   access
	policies *policies
}

// baseError is a file of the base that does not parse.
type baseError struct{ path string }

func (e *baseError) Error() string { return e.path + " cannot be parsed" }

// Generate gives the MachineConfigs.
func Generate(run *generate.Run, b *generate.Base) []*merge.Input {
	image, imageOK := generate.DecodeSingleton[configv1.Image](run, decl.KindImage)
	mirrors, mirrorsOK := readMirrors(run)
	access, accessOK := readAccess(run, image, mirrors, mirrorsOK)
	policies, policiesOK := readPolicies(run, access)
	if !imageOK || !mirrorsOK || !accessOK || !policiesOK || b == nil {
		return nil
	}
	p := &plan{run, image.Value.Spec.RegistrySources, mirrors, access, policies}
	causes := slices.Concat(run.Singletons(decl.KindImage), mirrors.objects, policies.objects)
	identity := [][]byte{[]byte(run.Controller.Value.Spec.ReleaseImage), strconv.AppendBool(nil, run.Acts(mco.ImagePolicies))}
	for _, cause := range causes {
		identity = append(identity, cause.JSON)
	}

	var inputs []*merge.Input
	run.IsShuffled = !run.Release.Images.SortsNamespaces && len(policies.byNamespace) > 1
	for _, pool := range run.BuiltInPools() {
		from, ok := b.ContainerFiles(pool)
		if !ok {
			continue
		}
		key := run.KeyOf("images", append([][]byte{from.Registries, from.Policy}, identity...)...)
		content, err := memo.Get(run.Memo, key, typicalSize, func() (generate.Content, error) { return p.files(from) })
		if err != nil {
			p.report(b, pool, err)
			continue
		}
		inputs = append(inputs, generate.Config{
			Name: "99-" + pool + "-generated-registries", Role: pool, Version: b.Version, Content: content,
			Owners: run.OwnedBy(image.Ref), Causes: causes,
		}.Input())
	}
	return inputs
}

func (p *plan) report(b *generate.Base, pool string, err error) {
	var unparsed *baseError
	var unmapped *scopeError
	switch {
	case errors.As(err, &unparsed):
		b.Fault(pool, unparsed.path, "cannot be parsed")
	case errors.As(err, &unmapped):
		p.run.Report(p.policies.origins[unmapped.scope].finding(decl.Error, decl.CodePolicyScope, "cannot be followed to its mirrors: "+unmapped.cause.Error(),
			"use scopes, sources and mirrors that name a repository in full"))
	default:
		p.run.Report(p.mirrors.conflict(err))
	}
}

func (p *plan) files(from generate.ContainerFiles) (generate.Content, error) {
	var files []igntypes.File
	conf := &sysregistriesv2.V2RegistriesConf{}
	if p.sources.InsecureRegistries != nil || len(p.access.blockedRegistries) > 0 || len(p.mirrors.objects) > 0 {
		if toml.Unmarshal(from.Registries, conf) != nil {
			return generate.Content{}, &baseError{generate.RegistriesConf}
		}
		if err := p.mirrors.apply(conf, p.sources.InsecureRegistries, p.access.blockedRegistries); err != nil {
			return generate.Content{}, err
		}
		files = append(files, p.registriesFile(generate.RegistriesConf, conf))
	}
	policyFiles, err := p.policyFiles(from.Policy, conf)
	files = append(files, policyFiles...)
	if search := p.sources.ContainerRuntimeSearchRegistries; search != nil {
		files = append(files, p.registriesFile(searchFile, &sysregistriesv2.V2RegistriesConf{UnqualifiedSearchRegistries: search}))
	}
	return p.run.Files(files...), err
}

func (p *plan) registriesFile(path string, conf *sysregistriesv2.V2RegistriesConf) igntypes.File {
	text, err := toml.Marshal(conf)
	if err != nil {
		panic(err) // The type holds only strings and booleans.
	}
	if !p.run.Release.Images.WritesAuthHelper {
		text = bytes.Replace(text, []byte("additional-layer-store-auth-helper = \"\"\n"), nil, 1)
	}
	return ignition.NewFile(path, text)
}

func (p *plan) policyFiles(basePolicy []byte, conf *sysregistriesv2.V2RegistriesConf) ([]igntypes.File, error) {
	if len(p.access.blocked)+len(p.access.allowed)+len(p.policies.origins) == 0 {
		return nil, nil
	}
	cluster, err := clusterPolicy(basePolicy, p.access, p.policies.cluster)
	if err != nil {
		return nil, &baseError{generate.PolicyJSON}
	}
	files := []igntypes.File{ignition.NewFile(generate.PolicyJSON, cluster)}
	if len(p.policies.origins) == 0 {
		return files, nil
	}
	attachments, err := sigstoreRegistries(slices.Sorted(maps.Keys(p.policies.origins)), conf)
	if err != nil {
		return nil, err
	}
	files = append(files, ignition.NewFile(sigstoreFile, attachments))
	for _, namespace := range slices.Sorted(maps.Keys(p.policies.byNamespace)) {
		text, err := namespacePolicy(cluster, p.policies.byNamespace[namespace], p.run.Release.Images.NamespaceIndent)
		if err != nil {
			return nil, &baseError{generate.PolicyJSON}
		}
		files = append(files, ignition.NewFile(namespacePolicies+namespace+".json", text))
	}
	return files, nil
}

// entry is one string of an object, and where it stands.
type entry struct {
	text   string
	object *decl.Object
	field  []string
}

func entriesOf[T ~string](object *decl.Object, list []T, field ...string) []entry {
	entries := make([]entry, len(list))
	for i, text := range list {
		entries[i] = entry{string(text), object, append(slices.Clone(field), strconv.Itoa(i))}
	}
	return entries
}

// credentials are what someone may have put before a registry's name.
var credentials = regexp.MustCompile(`^([a-z]+://)?[^/@]*:[^/@]*@`)

func (e entry) finding(severity decl.Severity, code, what, fix string) decl.Finding {
	message := fmt.Sprintf("%s: %.200q %s", strings.Join(e.field, "."), credentials.ReplaceAllString(e.text, "$1...@"), what)
	return e.object.Finding(severity, code, message, fix, e.field...)
}
