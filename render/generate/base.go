package generate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	configv1 "github.com/openshift/api/config/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/merge"
	"github.com/poolsync/poolsync/templates"
)

// The files that the generators rewrite.
const (
	KubeletConf    = "/etc/kubernetes/kubelet.conf"
	StorageConf    = "/etc/containers/storage.conf"
	RegistriesConf = "/etc/containers/registries.conf"
	PolicyJSON     = "/etc/containers/policy.json"
	NodeSizing     = "/etc/node-sizing-enabled.env"
	// RuntimeDropIns is a folder.
	RuntimeDropIns = "/etc/crio/crio.conf.d/"
)

// Base is the start of every pool. A nil Base is one that failed: it has no
// files, and why is reported already.
type Base struct {
	Inputs []*merge.Input
	// Version is the generated-by-controller-version for all that is generated.
	Version string
	// NewTLS is set when the base stands for a TLS profile other than the declared one.
	NewTLS *TLSSettings
	// HasOSImage is set if the base names the OS image, and so hides one that sorts earlier.
	HasOSImage bool

	run *Run
	// configsFor gives the configs in which to look for a file of a role.
	configsFor func(role, path string) ([]*igntypes.Config, bool)
}

// BuildBase makes the base from the given tree, else from base MachineConfigs that
// exist, else from the embedded tree. exported are those among the declarations.
func BuildBase(run *Run, tree *templates.Tree, exported []*decl.Object) *Base {
	apiServer, ok := DecodeSingleton[configv1.APIServer](run, decl.KindAPIServer)
	if run.Controller == nil || !ok {
		return nil
	}
	tls := ResolveTLS(run.Release, apiServer.Value.Spec.TLSSecurityProfile)
	existing := existingBase(run.Facts, exported)
	b := &Base{run: run, Version: mco.OwnVersion, HasOSImage: run.Release.Base.HasOSImage}
	if len(existing) > 0 {
		b.Version = ControllerVersion(existing[0])
	}
	// The rule changed between two patches of a release, so the cluster's own base tells best.
	if b.Version != mco.OwnVersion {
		b.HasOSImage = namesOSImage(existing[0])
	}
	if tree == nil && len(existing) > 0 {
		ok = b.adopt(existing, tls)
	} else {
		ok = b.render(cmp.Or(tree, templates.Embedded()), tls)
		run.checkInternalRegistry()
	}
	if len(existing) == 0 && run.Release.Base.PinsDefaults {
		b.pinDefaults()
	}
	if !ok {
		return nil
	}
	return b
}

func namesOSImage(object *decl.Object) bool {
	var config struct {
		Spec struct{ OSImageURL string }
	}
	err := json.Unmarshal(object.JSON, &config)
	return err == nil && config.Spec.OSImageURL != ""
}

// existingBase picks the base MachineConfigs to trust. On a cluster that is only
// a stock base. The rendered branch records the base that the agent used, whoever made it.
func existingBase(facts *decl.Facts, exported []*decl.Object) []*decl.Object {
	isUsable := IsBase
	if facts.Source == decl.FromCluster {
		isUsable = IsStockBase
	}
	known := slices.DeleteFunc(slices.Clone(facts.Objects), func(o *decl.Object) bool { return !isUsable(o) })
	switch {
	case facts.Source == decl.FromInput && len(exported) > 0,
		facts.Source == decl.FromDefaults && isWhole(exported):
		return exported
	}
	return slices.SortedFunc(slices.Values(known), func(a, b *decl.Object) int { return cmp.Compare(a.Name, b.Name) })
}

// isWhole tells an export of a cluster's base from a stray part of one.
func isWhole(exported []*decl.Object) bool {
	for _, role := range []string{mco.MasterPool, mco.WorkerPool} {
		for _, name := range []string{"00-" + role, "01-" + role + "-container-runtime", "01-" + role + "-kubelet"} {
			if !slices.ContainsFunc(exported, func(o *decl.Object) bool { return o.Name == name }) {
				return false
			}
		}
	}
	return true
}

// adopt takes MachineConfigs as they are.
func (b *Base) adopt(existing []*decl.Object, tls TLSSettings) bool {
	byRole := map[string][]*igntypes.Config{}
	b.Inputs = InParallel(existing, func(o *decl.Object) *merge.Input { return ReadInput(b.run, o, merge.BaseInput) })
	if slices.Contains(b.Inputs, nil) {
		return false
	}
	for _, input := range b.Inputs {
		config := *input.Config
		config.OwnerReferences = b.run.ControlledBy(b.run.Controller.Ref)
		input.Config, input.Causes = &config, []*decl.Object{b.run.Controller.Object}
		if role := input.Config.Labels[mco.RoleLabel]; input.Ignition != nil {
			byRole[role] = append(byRole[role], input.Ignition)
		}
	}
	b.configsFor = func(role, _ string) ([]*igntypes.Config, bool) { return byRole[role], true }
	if old := liveTLS(b.run); old.MinVersion != tls.MinVersion || !slices.Equal(old.Ciphers, tls.Ciphers) {
		b.NewTLS = &tls
	}
	return true
}

func liveTLS(run *Run) TLSSettings {
	for _, object := range run.Facts.Objects {
		if object.Ref == (decl.Ref{Kind: decl.KindAPIServer, Name: mco.SingletonName}) {
			if live, err := Unmarshal[configv1.APIServer](object.JSON); err == nil {
				return ResolveTLS(run.Release, live.Spec.TLSSecurityProfile)
			}
		}
	}
	return ResolveTLS(run.Release, nil)
}

// File gives a file of a pool's base. It is false, and has reported why, if
// there is none. Custom pools have the worker's.
func (b *Base) File(pool, path string) ([]byte, bool) {
	if b == nil {
		return nil, false
	}
	candidates, ok := b.configsFor(b.run.Release.BaseRole(pool), path)
	if !ok {
		return nil, false
	}
	for _, config := range candidates {
		if at := slices.IndexFunc(config.Storage.Files, func(f igntypes.File) bool { return f.Path == path }); at >= 0 {
			contents, err := ignition.Contents(config.Storage.Files[at].Contents)
			if err != nil {
				b.Fault(pool, path, "cannot be read: "+err.Error())
			}
			return contents, err == nil
		}
	}
	b.Fault(pool, path, "is missing")
	return nil, false
}

// ContainerFiles are the files that the runtime and image generators start
// from. Both need all three.
type ContainerFiles struct {
	Storage, Registries, Policy []byte
}

// ContainerFiles is File for the three.
func (b *Base) ContainerFiles(pool string) (ContainerFiles, bool) {
	storage, hasStorage := b.File(pool, StorageConf)
	registries, hasRegistries := b.File(pool, RegistriesConf)
	policy, hasPolicy := b.File(pool, PolicyJSON)
	return ContainerFiles{storage, registries, policy}, hasStorage && hasRegistries && hasPolicy
}

// Fault reports what is wrong with a file of a pool's base. Pools that share
// a base share the finding.
func (b *Base) Fault(pool, path, what string) {
	b.run.Report(decl.Finding{
		Severity: decl.Error, Code: decl.CodeBaseFile,
		Message: fmt.Sprintf("%s in the base of role %s %s", path, b.run.Release.BaseRole(pool), what),
		Fix:     "give a release's whole template tree with --templates, or all of the cluster's 00- and 01- MachineConfigs",
	})
}
