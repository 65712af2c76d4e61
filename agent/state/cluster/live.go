// Package cluster is a cluster as a sync sees it: its objects, who owns them, and who has paused
// which pool. It does no input or output.
package cluster

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
)

// Live is an object as the cluster has it. It is never changed once read.
type Live struct {
	decl.Ref
	Meta metav1.ObjectMeta
	// JSON is the whole object. For a rendered MachineConfig, which is large,
	// an inventory leaves it nil: ask View.Config.
	JSON []byte
}

// ParseLive reads an object as the API server sends it.
func ParseLive(kind string, data []byte) (*Live, error) {
	var header struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, err
	}
	meta := header.Metadata
	return &Live{decl.Ref{Kind: kind, Namespace: meta.Namespace, Name: meta.Name}, meta, data}, nil
}

// Decode gives an object as its type.
func Decode[T any](live *Live) (*T, error) {
	value := new(T)
	if err := json.Unmarshal(live.JSON, value); err != nil {
		return nil, fmt.Errorf("reading %s: %w", live.Ref, err)
	}
	return value, nil
}

// Rendered says whether this is a pool's merged MachineConfig.
func (l *Live) Rendered() bool {
	if l.Kind != decl.KindMachineConfig || !strings.HasPrefix(l.Name, "rendered-") {
		return false
	}
	owner := metav1.GetControllerOf(&l.Meta)
	return l.Meta.Annotations[mco.ControllerVersionAnnotation] != "" || owner != nil && owner.Kind == decl.KindPool
}

// Generated says whether this is a MachineConfig that a controller made for pools to select.
func (l *Live) Generated() bool {
	return l.Kind == decl.KindMachineConfig && l.Meta.Annotations[mco.ControllerVersionAnnotation] != "" && !l.Rendered()
}

// Source gives the value of our source label, or "" if no poolsync manages the object.
func (l *Live) Source() string {
	if l.Meta.Labels[ManagedByLabel] != ManagedByValue {
		return ""
	}
	return l.Meta.Labels[SourceLabel]
}

// DeclaredBy says that the object stands because this source declares it, or once did.
func (l *Live) DeclaredBy(source string) bool {
	pinned := l.Kind == decl.KindMachineConfig && mco.IsPinnedDefault(l.Name)
	return l.Source() == source && !pinned && !l.Generated() && !l.Rendered() && !l.Leaving()
}

// Leaving says that the object is deleted, and only waits for its finalizers.
func (l *Live) Leaving() bool { return l.Meta.DeletionTimestamp != nil }

// Stamp changes whenever the object changes in a way that a sync cares about.
func Stamp(kind string, meta *metav1.ObjectMeta) string {
	version := fmt.Sprint(meta.Generation)
	if decl.KindOf(decl.Ref{Kind: kind}).KeepsStatus {
		version = meta.ResourceVersion
	}
	sum := sha256.Sum256(fmt.Append(nil, meta.UID, version, meta.Labels, meta.Annotations, meta.Finalizers, meta.DeletionTimestamp))
	return string(sum[:12])
}
