// Package base supplies the 00- and 01- MachineConfigs, from templates or from
// a cluster, and the files of theirs that the generators start from.
package base

import (
	"cmp"
	"fmt"
	"slices"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	configv1 "github.com/openshift/api/config/v1"

	"github.com/poolsync/poolsync/render/internal/configs"
	"github.com/poolsync/poolsync/render/internal/generate"
	"github.com/poolsync/poolsync/render/internal/ignition"
	"github.com/poolsync/poolsync/render/internal/model"
	"github.com/poolsync/poolsync/render/internal/scene"
	"github.com/poolsync/poolsync/render/internal/tlsprofile"
	"github.com/poolsync/poolsync/templates"
)

// The files that the generators rewrite.
const (
	KubeletConf    = "/etc/kubernetes/kubelet.conf"
	StorageConf    = "/etc/containers/storage.conf"
	RegistriesConf = "/etc/containers/registries.conf"
	PolicyJSON     = "/etc/containers/policy.json"
)

// Base is the start of every pool. A nil Base is one that failed: it has no
// files, and why is reported already.
type Base struct {
	Inputs []*model.Input
	// Version is the generated-by-controller-version for all that is generated.
	Version string
	// NewTLS is set when the base stands for a TLS profile other than the declared one.
	NewTLS *tlsprofile.Settings

	scene *scene.Scene
	// configsFor gives the configs in which to look for a file of a role.
	configsFor func(role, path string) ([]*igntypes.Config, bool)
}

// Build makes the base from the given tree, else from base MachineConfigs that
// exist, else from the embedded tree. exported are those among the declarations.
func Build(s *scene.Scene, tree *templates.Tree, exported []*model.Object) *Base {
	apiServer, ok := scene.Singleton[configv1.APIServer](s, model.KindAPIServer)
	if s.Controller == nil || !ok {
		return nil
	}
	tls := tlsprofile.Resolve(apiServer.Value.Spec.TLSSecurityProfile)
	existing := existingBase(s.Facts, exported)
	b := &Base{scene: s, Version: model.OwnVersion}
	if len(existing) > 0 {
		b.Version = configs.Version(existing[0])
	}
	if tree == nil && len(existing) > 0 {
		ok = b.adopt(existing, tls)
	} else {
		ok = b.render(cmp.Or(tree, templates.Embedded()), tls)
	}
	if !ok {
		return nil
	}
	return b
}

// existingBase picks the base MachineConfigs to trust. On a cluster that is only
// a stock base. The rendered branch records the base that the agent used, whoever made it.
func existingBase(facts *model.Facts, exported []*model.Object) []*model.Object {
	isUsable := configs.IsBase
	if facts.Source == model.FromCluster {
		isUsable = configs.IsStockBase
	}
	known := slices.DeleteFunc(slices.Clone(facts.Objects), func(o *model.Object) bool { return !isUsable(o) })
	switch {
	case facts.Source == model.FromInput && len(exported) > 0,
		facts.Source == model.FromDefaults && isWhole(exported):
		return exported
	}
	return slices.SortedFunc(slices.Values(known), func(a, b *model.Object) int { return cmp.Compare(a.Name, b.Name) })
}

// isWhole tells an export of a cluster's base from a stray part of one.
func isWhole(exported []*model.Object) bool {
	for _, role := range []string{model.MasterPool, model.WorkerPool} {
		for _, name := range []string{"00-" + role, "01-" + role + "-container-runtime", "01-" + role + "-kubelet"} {
			if !slices.ContainsFunc(exported, func(o *model.Object) bool { return o.Name == name }) {
				return false
			}
		}
	}
	return true
}

// adopt takes MachineConfigs as they are.
func (b *Base) adopt(existing []*model.Object, tls tlsprofile.Settings) bool {
	byRole := map[string][]*igntypes.Config{}
	b.Inputs = scene.Map(existing, func(o *model.Object) *model.Input { return configs.Read(b.scene, o, model.Base) })
	if slices.Contains(b.Inputs, nil) {
		return false
	}
	for _, input := range b.Inputs {
		config := *input.Config
		config.OwnerReferences = generate.ControlledBy(b.scene.Controller.Ref)
		input.Config, input.Causes = &config, []*model.Object{b.scene.Controller.Object}
		if role := input.Config.Labels[model.RoleLabel]; input.Ignition != nil {
			byRole[role] = append(byRole[role], input.Ignition)
		}
	}
	b.configsFor = func(role, _ string) ([]*igntypes.Config, bool) { return byRole[role], true }
	if old := liveTLS(b.scene.Facts); old.MinVersion != tls.MinVersion || !slices.Equal(old.Ciphers, tls.Ciphers) {
		b.NewTLS = &tls
	}
	return true
}

func liveTLS(facts *model.Facts) tlsprofile.Settings {
	for _, object := range facts.Objects {
		if object.Ref == (model.Ref{Kind: model.KindAPIServer, Name: model.SingletonName}) {
			if live, err := scene.Unmarshal[configv1.APIServer](object.JSON); err == nil {
				return tlsprofile.Resolve(live.Spec.TLSSecurityProfile)
			}
		}
	}
	return tlsprofile.Resolve(nil)
}

// File gives a file of a pool's base. It is false, and has reported why, if
// there is none. Custom pools have the worker's.
func (b *Base) File(pool, path string) ([]byte, bool) {
	if b == nil {
		return nil, false
	}
	candidates, ok := b.configsFor(templates.RoleDirectory(pool), path)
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
	b.scene.Report(model.Finding{
		Severity: model.Error, Code: "base-file",
		Message: fmt.Sprintf("%s in the base of role %s %s", path, templates.RoleDirectory(pool), what),
		Fix:     "give a release's whole template tree with --templates, or all of the cluster's 00- and 01- MachineConfigs",
	})
}
