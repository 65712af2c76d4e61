// Package changes works out the writes that take a cluster's objects to the
// declared ones, touching nothing that is not ours. It sends none of them.
package changes

import (
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/fields"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/rollout/policy"
)

const (
	machineConfigGroup = "machineconfiguration.openshift.io"
	// SuffixAnnotation pins the name of a KubeletConfig's or ContainerRuntimeConfig's MachineConfigs.
	SuffixAnnotation = machineConfigGroup + "/mc-name-suffix"
	pruneAnnotation  = "poolsync.io/prune"
)

var paused = fields.Path{"spec", "paused"}

// Partial says that a declaration of this kind sets only the fields that it
// names. Of any other kind it replaces the whole spec.
func Partial(kind string) bool {
	described, _ := decl.KindNamed(kind)
	return described.Singleton || kind == decl.KindPool
}

// BuiltIn says that the object is a pool which the cluster cannot do without.
func BuiltIn(ref decl.Ref) bool {
	return ref.Kind == decl.KindPool && mco.IsBuiltIn(ref.Name)
}

// Kept says that the object stays as it is when it leaves Git.
func Kept(live *kube.Live) bool {
	return live.Meta.Annotations[pruneAnnotation] == "false" || live.Kind == decl.KindControllerConfig
}

func ours(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == kube.Manager }

func ourApply(entry metav1.ManagedFieldsEntry) bool {
	return ours(entry) && entry.Operation == metav1.ManagedFieldsOperationApply
}

// Beneath gives a pool or singleton as it would be without us: less the fields
// that we own, and less those that a declaration is about to take. It gives
// nil if nothing is left.
func Beneath(live *kube.Live, declared *decl.Object) (*decl.Object, error) {
	tree, err := fields.Parse(live.JSON)
	if err != nil {
		return nil, err
	}
	var taken fields.Paths
	if !Kept(live) || declared != nil {
		taken = fields.Owned(tree, live.Meta.ManagedFields, ours)
	}
	if declared != nil {
		body, err := fields.Parse(declared.JSON)
		if err != nil {
			return nil, err
		}
		taken = append(taken, fields.Leaves(body)...)
	}
	essential := essentials(live.Ref, tree)
	for _, path := range append(taken, paused, fields.Path{"metadata", "annotations", policy.HoldKey}) {
		fields.Remove(tree, path...)
	}
	fillIn(tree, essential, fields.Leaves(essential))
	rest, err := NewObject(tree)
	if err != nil {
		return nil, err
	}
	if tree, err = fields.Parse(rest.JSON); err != nil || len(fields.Leaves(tree)) == 0 {
		return nil, err
	}
	return rest, nil
}

// essentials are the fields that a built-in pool keeps when Git stops declaring
// them: without them it would lose its nodes or its configs.
func essentials(ref decl.Ref, live fields.Tree) fields.Tree {
	essential := fields.Tree{}
	if !BuiltIn(ref) {
		return essential
	}
	labels, _ := fields.Get(live, "metadata", "labels").(fields.Tree)
	for key, value := range labels {
		if strings.Contains(key, machineConfigGroup+"/") {
			fields.Set(essential, value, "metadata", "labels", key)
		}
	}
	fields.Set(essential, ref.Name, "spec", "machineConfigSelector", "matchLabels", machineConfigGroup+"/role")
	fields.Set(essential, "", "spec", "nodeSelector", "matchLabels", "node-role.kubernetes.io/"+ref.Name)
	return essential
}

// fillIn copies those of the paths that from has and tree lacks.
func fillIn(tree, from fields.Tree, paths fields.Paths) {
	for _, path := range paths {
		if value := fields.Get(from, path...); value != nil && fields.Get(tree, path...) == nil {
			fields.Set(tree, value, path...)
		}
	}
}

// NewObject turns a tree back into what a render reads.
func NewObject(tree fields.Tree) (*decl.Object, error) {
	data, err := json.Marshal(tree)
	if err != nil {
		return nil, err
	}
	return decl.NewObject(data)
}

// AsDeclared gives an object of ours as a declaration of it would have it.
func AsDeclared(live *kube.Live) (*decl.Object, error) {
	tree, err := fields.Parse(live.JSON)
	if err != nil {
		return nil, err
	}
	if !Partial(live.Kind) {
		return NewObject(tree)
	}
	declared := kube.Skeleton(live.Ref)
	fillIn(declared, tree, fields.Owned(tree, live.Meta.ManagedFields, ours))
	return NewObject(declared)
}

// Contradicts says whether the live spec differs in a field that the declaration sets.
func Contradicts(live *kube.Live, declared *decl.Object) bool {
	tree, liveErr := fields.Parse(live.JSON)
	body, err := fields.Parse(declared.JSON)
	return liveErr != nil || err != nil || len(fields.Differing(tree, body, fields.Leaves(fields.Tree{"spec": body["spec"]}))) > 0
}
