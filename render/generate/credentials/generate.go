// Package credentials generates each built-in pool's MachineConfig for CRI-O's credential provider.
package credentials

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/openshift/runtime-utils/pkg/registries"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletv1 "k8s.io/kubelet/config/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/render/merge"
	"github.com/poolsync/poolsync/templates"
)

const (
	genericFile = "/etc/kubernetes/credential-providers/generic-credential-provider.yaml"
	dropInFile  = "/etc/systemd/system/kubelet.service.d/40-kubelet-crio-image-credential-provider.conf"
	// dropIn is hashed, so even its comment is as a cluster has it.
	dropIn = "[Service]\n# Prepends the credential provider flags to the existing Kubelet arguments\n" +
		`Environment="KUBELET_CRIO_IMAGE_CREDENTIAL_PROVIDER_FLAGS=--image-credential-provider-bin-dir=` +
		`/usr/libexec/kubelet-image-credential-provider-plugins --image-credential-provider-config=` + genericFile + "\"\n"
)

// providerFile has the fields that survive the operator's rewrite of the kubelet's CredentialProviderConfig.
type providerFile struct {
	APIVersion string     `json:"apiVersion"`
	Kind       string     `json:"kind"`
	Providers  []provider `json:"providers"`
}

type provider struct {
	Name                 string                                   `json:"name"`
	APIVersion           string                                   `json:"apiVersion"`
	MatchImages          []string                                 `json:"matchImages"`
	DefaultCacheDuration *metav1.Duration                         `json:"defaultCacheDuration,omitempty"`
	Args                 []string                                 `json:"args,omitempty"`
	Env                  []kubeletv1.ExecEnvVar                   `json:"env,omitempty"`
	TokenAttributes      *kubeletv1.ServiceAccountTokenAttributes `json:"tokenAttributes,omitempty"`
}

type generator struct {
	run    *generate.Run
	base   *generate.Base
	config *generate.Typed[configv1.CRIOCredentialProviderConfig]
}

// Generate gives the MachineConfigs. There are none without a CRIOCredentialProviderConfig.
func Generate(run *generate.Run, base *generate.Base) []*merge.Input {
	if run.Named(decl.KindCredentialProviderConfig, mco.SingletonName) == nil || run.Gates == nil {
		return nil
	}
	config, ok := generate.DecodeSingleton[configv1.CRIOCredentialProviderConfig](run, decl.KindCredentialProviderConfig)
	g := &generator{run, base, config}
	if !run.Acts(mco.CredentialProviders) {
		if len(g.images()) > 0 {
			run.Report(run.GateIsOff(mco.CredentialProviders, config.Object, "spec", "matchImages"))
		}
		return nil
	}
	if !ok || base == nil {
		return nil
	}
	var inputs []*merge.Input
	for _, pool := range run.BuiltInPools() {
		if content, ok := g.content(pool); ok {
			inputs = append(inputs, generate.Config{
				Name: "97-" + pool + "-generated-credentialproviderconfig", Role: pool, Version: base.Version, Content: content,
				Owners: run.OwnedBy(config.Ref), Causes: []*decl.Object{config.Object},
			}.Input())
		}
	}
	return inputs
}

func (g *generator) images() []configv1.MatchImage {
	if g.config.Value.Spec == nil {
		return nil
	}
	return g.config.Value.Spec.MatchImages
}

func (g *generator) content(pool string) (generate.Content, bool) {
	path, file, ok := g.start(pool)
	if !ok {
		return generate.Content{}, false
	}
	images := g.unclaimedImages(file.Providers)
	if len(images) == 0 {
		return g.run.Files(), true
	}
	file.Providers = append(file.Providers, provider{
		Name: "crio-credential-provider", APIVersion: "credentialprovider.kubelet.k8s.io/v1", MatchImages: images,
		DefaultCacheDuration: &metav1.Duration{Duration: time.Second},
		TokenAttributes: &kubeletv1.ServiceAccountTokenAttributes{
			ServiceAccountTokenAudience: "https://kubernetes.default.svc",
			CacheType:                   kubeletv1.TokenServiceAccountTokenCacheType, RequireServiceAccount: new(false),
		},
	})
	text, err := yaml.Marshal(file)
	if err != nil {
		g.run.Report(g.config.Finding(decl.Error, decl.CodeUnhashableText, "spec.matchImages holds a character that cannot be written as YAML",
			"remove the character", "spec", "matchImages"))
		return generate.Content{}, false
	}
	if path == genericFile {
		// Only on a cloud does the base give the kubelet these flags.
		return g.run.Files(ignition.NewFile(path, text), ignition.NewFile(dropInFile, []byte(dropIn))), true
	}
	return g.run.Files(ignition.NewFile(path, text)), true
}

// start gives the file that the provider is added to: a cloud's own, or else an empty one.
func (g *generator) start(pool string) (path string, file providerFile, ok bool) {
	path = templates.CredentialProviderFile(&g.run.Controller.Value.Spec)
	if path == "" {
		return genericFile, providerFile{APIVersion: kubeletv1.SchemeGroupVersion.String(), Kind: "CredentialProviderConfig"}, true
	}
	text, ok := g.base.File(pool, path)
	if !ok {
		return path, file, false
	}
	if err := yaml.Unmarshal(text, &file); err != nil {
		g.base.Fault(pool, path, "is not a CredentialProviderConfig")
		return path, file, false
	}
	return path, file, true
}

// unclaimedImages gives the images that overlap none of another provider's, sorted.
func (g *generator) unclaimedImages(others []provider) []string {
	var images []string
	for i, given := range g.images() {
		image := string(given)
		overlaps := func(claimed string) bool {
			return registries.ScopeIsNestedInsideScope(image, claimed) || registries.ScopeIsNestedInsideScope(claimed, image)
		}
		at := slices.IndexFunc(others, func(other provider) bool { return slices.ContainsFunc(other.MatchImages, overlaps) })
		if at < 0 {
			images = append(images, image)
			continue
		}
		g.run.Report(g.config.Finding(decl.Warning, decl.CodeProviderOverlap,
			fmt.Sprintf("spec.matchImages: %.200q overlaps an image of the cloud's provider %s, so the operator drops it", image, others[at].Name),
			"remove it", "spec", "matchImages", strconv.Itoa(i)))
	}
	slices.Sort(images)
	return slices.Compact(images)
}
