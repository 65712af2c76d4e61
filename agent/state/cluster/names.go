package cluster

import (
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/fields"
)

// Field managers. An apply removes what its manager set before and now omits,
// so each thing that comes and goes by itself has its own.
const (
	// Manager owns what Git declares and what we generate from it.
	Manager = "poolsync"
	// DefaultsManager owns the built-in pools that we create on an empty cluster.
	DefaultsManager = "poolsync-defaults"
	// HoldManager owns the pause that keeps the stock controller still.
	HoldManager = "poolsync-hold"
	// PauseManager owns a person's "poolsync pause".
	PauseManager = "poolsync-pause"
	// RolloutManager owns targets, statuses and what we write on nodes.
	RolloutManager = "poolsync-rollout"
)

// The labels that mark an object as ours.
const (
	ManagedByLabel = "app.kubernetes.io/managed-by"
	ManagedByValue = "poolsync"
	SourceLabel    = "poolsync.io/source"
)

// Skeleton is an object that sets nothing.
func Skeleton(ref decl.Ref) fields.Tree {
	metadata := fields.Tree{"name": ref.Name}
	if ref.Namespace != "" {
		metadata["namespace"] = ref.Namespace
	}
	return fields.Tree{"apiVersion": decl.KindOf(ref).APIVersion(), "kind": ref.Kind, "metadata": metadata}
}

// AdmissionPolicy names the ValidatingAdmissionPolicy that protects the holds of the agent in a namespace, and its binding.
func AdmissionPolicy(namespace string) string {
	if namespace == "poolsync" {
		return "poolsync-holds"
	}
	return "poolsync-holds-" + namespace
}
