package check

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/containers/image/v5/docker/reference"
	configv1 "github.com/openshift/api/config/v1"
	"github.com/openshift/runtime-utils/pkg/registries"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
)

func init() {
	onCluster(checkPayloadAllowed)
	onObject(decl.KindContainerRuntimeConfig, checkOverlaySize)
	onObject(decl.KindMachineConfiguration, checkDisruptionPaths)
}

func checkPayloadAllowed(c *cluster) {
	o := c.isDeclared[decl.Ref{Kind: decl.KindImage, Name: mco.SingletonName}]
	if o == nil {
		return
	}
	allowed, payload := decoded[configv1.Image](o).Spec.RegistrySources.AllowedRegistries, c.payloadRepository()
	if len(allowed) > 0 && !slices.ContainsFunc(allowed, func(scope string) bool { return registries.ScopeIsNestedInsideScope(payload, scope) }) {
		c.report(decl.CodePayloadNotAllowed, o, specField.with("registrySources", "allowedRegistries"),
			"allowedRegistries does not cover "+payload+", so nodes can no longer pull the cluster's own images, even through a mirror", "add it")
	}
}

func (c *cluster) payloadRepository() string {
	repository := ""
	for _, o := range c.allOfKind(decl.KindControllerConfig) {
		image := decoded[struct{ Spec struct{ ReleaseImage string } }](o).Spec.ReleaseImage
		if named, err := reference.ParseNamed(image); err == nil && c.facts.Source != decl.FromDefaults {
			repository = named.Name()
		}
	}
	return cmp.Or(repository, "quay.io/openshift-release-dev/ocp-release")
}

func checkOverlaySize(s *subject) {
	at := specField.with("containerRuntimeConfig", "overlaySize")
	if size, ok := parseQuantity(get[string](s, at)); ok && size.Sign() > 0 && size.CmpInt64(1<<20) < 0 {
		s.report(decl.CodeOverlaySizeTiny, at, "overlaySize is less than one MiB, so no container can start", "add a unit, as in 10G")
	}
}

func checkDisruptionPaths(s *subject) {
	files := specField.with("nodeDisruptionPolicy", "files")
	for i := range get[[]any](s, files) {
		at := files.with(i, "path")
		if name := get[string](s, at); name != "" && (!path.IsAbs(name) || strings.ContainsAny(name, "*?")) {
			s.report(decl.CodeDisruptionPath, at, "the policy for "+name+" matches no file, so a change still reboots", "give an absolute file or directory, without wildcards")
		}
	}
}
