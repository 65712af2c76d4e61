package check

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/containers/image/v5/docker/reference"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
)

func init() {
	onObject(decl.KindMachineConfig, checkKernelArguments)
	onCluster(checkExtensions)
	onObject(decl.KindMachineConfig, checkOSImage)
	onObject(decl.KindMachineConfig, checkPlaceholders)
}

var (
	cgroupV1       = regexp.MustCompile(`(^| )systemd\.unified_cgroup_hierarchy=(0|false|no)( |$)`)
	spacedArgument = regexp.MustCompile(`^[^"]*( =|= $)|^[^" ]*= [^=]*$|^\s*$|, `)
	variable       = regexp.MustCompile(`\{\{.*\}\}|\$\{\w+\}|\$\(\w+\)|<[\w .:-]+>`)
)

func checkKernelArguments(s *subject) {
	for i, value := range get[[]any](s, specField.with("kernelArguments")) {
		argument, ok := value.(string)
		at := specField.with("kernelArguments", i)
		switch {
		case !ok:
		case cgroupV1.MatchString(argument) && s.server.release.Kubelet.CgroupArguments[mco.CgroupModeV1] == nil:
			s.report(decl.CodeKernelArgumentFatal, at, "the kernel argument turns on cgroup v1, on which this release's kubelet does not run", "remove it")
		case slices.Contains(strings.Fields(argument), "selinux=0"):
			s.report(decl.CodeKernelArgumentUnsupported, at, "selinux=0 is not supported on RHCOS: files lose their labels, and the node may not come back", "use enforcing=0 for permissive mode")
		case slices.Contains(strings.Fields(argument), "fips=1") && !get[bool](s, specField.with("fips")):
			s.report(decl.CodeKernelArgumentUnsupported, at, "fips=1 cannot turn FIPS mode on after installation, and a node that was installed without it may not come back", "remove it; FIPS mode is chosen at installation")
		case variable.MatchString(argument):
			s.report(decl.CodePlaceholder, at, fmt.Sprintf("spec.kernelArguments[%d] holds a template variable, which reaches the kernel as it is", i), "expand it first")
		case spacedArgument.MatchString(argument):
			s.report(decl.CodeKernelArgumentOdd, at, fmt.Sprintf("spec.kernelArguments[%d] is empty or has stray spaces, at which the kernel splits it", i), "write each as its own item, name=value")
		}
	}
}

func checkExtensions(c *cluster) {
	for _, o := range c.declaredOfKind(decl.KindMachineConfig) {
		if !bytes.Contains(o.JSON, []byte(`"extensions":`)) {
			continue
		}
		spec := decoded[mcfgv1.MachineConfig](o).Spec
		if spec.Config.Raw != nil {
			continue // the render checks them
		}
		known := c.facts.Release(c.declared...).Merge.Extensions
		for i, name := range spec.Extensions {
			if name != "" && !slices.Contains(known, name) {
				c.report(decl.CodeUnknownExtension, o, specField.with("extensions", i),
					fmt.Sprintf("the extension %.60q does not exist: the operator lets it through, and the node degrades", name),
					decl.SuggestFix(name, known, "use one of "+strings.Join(known, ", ")))
			}
		}
	}
}

func checkOSImage(s *subject) {
	for _, name := range []string{"osImageURL", "baseOSExtensionsContainerImage"} {
		image := get[string](s, specField.with(name))
		if image == "" {
			continue
		}
		if _, err := reference.ParseNormalizedNamed(image); err != nil {
			s.report(decl.CodeOSImageInvalid, specField.with(name), "spec."+name+" is not an image reference, so the node cannot pull it and degrades", "write registry/repository@sha256:digest, with no scheme")
		} else if name == "osImageURL" && s.Annotations[mco.ControllerVersionAnnotation] == "" {
			s.report(decl.CodeOSImagePinned, specField.with(name), "spec.osImageURL pins the operating system: cluster upgrades no longer update these nodes", "")
		}
	}
}

func checkPlaceholders(s *subject) {
	for i, file := range s.config.Storage.Files {
		if variable.MatchString(file.Path) {
			s.report(decl.CodePlaceholder, configField.with("storage", "files", i, "path"), file.Path+" holds a template variable, which reaches the node as it is", "expand it first")
		}
	}
}
