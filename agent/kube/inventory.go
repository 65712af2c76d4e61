package kube

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/internal/decl"
)

const (
	pullSecretNamespace = "openshift-config"
	pullSecretName      = "pull-secret"
)

var (
	poolResource   = mustKind(decl.KindPool).Resource
	configResource = mustKind(decl.KindMachineConfig).Resource
)

func mustKind(name string) decl.Kind {
	kind, known := decl.KindNamed(name)
	if !known {
		panic("no kind is named " + name)
	}
	return kind
}

// Inventory is every object of the kinds that a render reads.
type Inventory struct {
	sorted []*Live
	// PullSecret is nil if the cluster has none.
	PullSecret []byte
}

func (i *Inventory) find(ref decl.Ref) (at int, found bool) {
	return slices.BinarySearchFunc(i.sorted, ref, func(live *Live, ref decl.Ref) int { return decl.CompareRefs(live.Ref, ref) })
}

// Get gives an object, or nil.
func (i *Inventory) Get(ref decl.Ref) *Live {
	if at, found := i.find(ref); found {
		return i.sorted[at]
	}
	return nil
}

// Put takes in the answer to a write.
func (i *Inventory) Put(live *Live) {
	if at, found := i.find(live.Ref); found {
		i.sorted[at] = live
	} else {
		i.sorted = slices.Insert(i.sorted, at, live)
	}
}

// All gives the objects, sorted.
func (i *Inventory) All() []*Live { return slices.Clone(i.sorted) }

// OfKind gives the objects of one kind, sorted.
func (i *Inventory) OfKind(kind string) []*Live {
	return slices.DeleteFunc(i.All(), func(live *Live) bool { return live.Kind != kind })
}

// Stamp differs between two inventories that a sync could tell apart.
func (i *Inventory) Stamp() string {
	sum := sha256.New()
	for _, live := range i.sorted {
		sum.Write([]byte(stamp(live.Kind, &live.Meta)))
	}
	sum.Write(i.PullSecret)
	return string(sum.Sum(nil))
}

// Inventory reads the cluster itself, never a cache that may trail our writes.
func (c *Client) Inventory(ctx context.Context) (*Inventory, error) {
	inventory := &Inventory{}
	var mutex sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for _, kind := range decl.Kinds {
		group.Go(func() error {
			list := c.list
			if kind.Name == decl.KindMachineConfig {
				list = c.listConfigs
			}
			objects, err := list(ctx, kind)
			// An older cluster lacks some kinds, and so has none of them.
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("listing %s: %w", kind.Resource.GroupResource(), err)
			}
			mutex.Lock()
			defer mutex.Unlock()
			inventory.sorted = append(inventory.sorted, objects...)
			return nil
		})
	}
	group.Go(func() error {
		secret, err := c.core.Secrets(pullSecretNamespace).Get(ctx, pullSecretName, metav1.GetOptions{})
		if err == nil {
			inventory.PullSecret = secret.Data[corev1.DockerConfigJsonKey]
		} else if !apierrors.IsNotFound(err) {
			return fmt.Errorf("reading the pull secret: %w", err)
		}
		return nil
	})
	err := group.Wait()
	slices.SortFunc(inventory.sorted, func(a, b *Live) int { return decl.CompareRefs(a.Ref, b.Ref) })
	return inventory, err
}

// WholeConfig gives a MachineConfig with its body, which the inventory then
// keeps. It gives nil if there is none.
func (c *Client) WholeConfig(ctx context.Context, inventory *Inventory, name string) (*Live, error) {
	listed := inventory.Get(decl.ConfigRef(name))
	if listed != nil && listed.JSON != nil {
		return listed, nil
	}
	live, err := c.Get(ctx, decl.ConfigRef(name))
	// One that was made or changed since the list stays out, so that Stamp still tells the difference.
	if listed != nil && live != nil && live.Meta.ResourceVersion == listed.Meta.ResourceVersion {
		inventory.Put(live)
	}
	return live, err
}
