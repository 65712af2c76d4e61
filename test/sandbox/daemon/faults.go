package daemon

import (
	"bytes"
	"context"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

// When picks the updates that go wrong. What is left empty matches anything.
type When struct {
	Node string
	// Path must be a file or unit of the config that the node is going to.
	Path string
	// Contains must be in that file.
	Contains string
}

type faultKind int

const (
	fail faultKind = iota
	hang
	notReady
)

type fault struct {
	When
	kind   faultKind
	lifted atomic.Bool
}

// Fail makes updates fail after their drain. The node degrades, stays cordoned
// on its old config, and keeps trying. It can be sent back without a reboot.
func (d *Daemon) Fail(when When) (lift func()) { return d.addFault(fail, when) }

// Hang makes updates stop after their drain. The node stays Working and heeds
// nothing, a new desired config included, until the fault is lifted.
func (d *Daemon) Hang(when When) (lift func()) { return d.addFault(hang, when) }

// NotReady makes nodes come back NotReady from a reboot. They still finish the
// update, and recover on a reboot into another config or when the fault is lifted.
func (d *Daemon) NotReady(when When) (lift func()) { return d.addFault(notReady, when) }

// SetReady changes a node's Ready condition now.
func (d *Daemon) SetReady(ctx context.Context, node string, ready bool) error {
	written, err := kube.Annotate(nil).WithReady(ready).Send(ctx, d.clients.Kube, node)
	if err != nil {
		return err
	}
	return d.options.Nodes.Await(ctx, written)
}

func (d *Daemon) addFault(kind faultKind, when When) (lift func()) {
	f := &fault{When: when, kind: kind}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.faults = append(d.faults, f)
	return func() {
		f.lifted.Store(true)
		d.wake(func(*corev1.Node) bool { return true })
	}
}

func (d *Daemon) fault(kind faultKind, node string, c *config) *fault {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, f := range d.faults {
		contents, holds := c.contents[f.Path]
		if f.kind == kind && !f.lifted.Load() && (f.Node == "" || f.Node == node) &&
			(f.Path == "" || holds && bytes.Contains(contents, []byte(f.Contains))) {
			return f
		}
	}
	return nil
}
