package plan

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/fields"
)

// tool is another GitOps tool, known by the marks that it leaves.
type tool struct {
	name     string
	managers []string
	// marks are prefixes of label and annotation keys.
	marks []string
}

var tools = []tool{
	{"Argo CD", []string{"argocd-controller", "argocd-application-controller"}, []string{"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"}},
	{"Flux", []string{"kustomize-controller", "helm-controller"}, []string{
		"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name",
	}},
}

func (t tool) manages(entry metav1.ManagedFieldsEntry) bool {
	return slices.Contains(t.managers, entry.Manager)
}

// marksOn lists the tool's labels and annotations on an object, but for those that Git declares too.
func (t tool) marksOn(live, declared fields.Tree) fields.Paths {
	return slices.DeleteFunc(fields.Leaves(live), func(path fields.Path) bool {
		return !path.Under("metadata") || fields.Get(declared, path...) != nil ||
			!slices.ContainsFunc(t.marks, func(mark string) bool { return strings.HasPrefix(path[2], mark) })
	})
}

// rival names whoever else manages the object, or gives "".
func rival(live *cluster.Live, tree, declared fields.Tree, source string) string {
	for _, tool := range tools {
		if len(tool.marksOn(tree, declared)) > 0 || slices.ContainsFunc(live.Meta.ManagedFields, tool.manages) {
			return tool.name
		}
	}
	if other := live.Source(); other != "" && other != source {
		return "another poolsync (source " + other + ")"
	}
	return ""
}

// evictRivals removes other tools' marks, so that they no longer count the
// object as theirs and prune it.
func (c *Change) evictRivals(target fields.Tree) {
	for _, tool := range tools {
		for _, mark := range tool.marksOn(target, c.Body) {
			fields.Remove(target, mark...)
		}
	}
	if slices.ContainsFunc(c.Live.Meta.ManagedFields, anotherTool) {
		c.dropsManager = anotherTool
	}
	c.PatchFirst = true
}

func anotherTool(entry metav1.ManagedFieldsEntry) bool {
	return slices.ContainsFunc(tools, func(tool tool) bool { return tool.manages(entry) })
}
