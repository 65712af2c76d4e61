package daemon

import (
	"bytes"
	"context"
	"sync/atomic"
	"time"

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
	stumble
	failWrite
	failAfterReboot
	failDiskCheck
)

type fault struct {
	When
	kind   faultKind
	lasts  time.Duration // of a stumble
	lifted atomic.Bool
}

// Fail makes updates fail after their drain. The node degrades, stays cordoned
// on its old config, and keeps trying. It can be sent back without a reboot.
func (d *Daemon) Fail(when When) (lift func()) { return d.addFault(&fault{When: when, kind: fail}) }

// Hang makes updates stop after their drain. The node stays Working and heeds
// nothing, a new desired config included, until the fault is lifted.
func (d *Daemon) Hang(when When) (lift func()) { return d.addFault(&fault{When: when, kind: hang}) }

// NotReady makes nodes come back NotReady from a reboot. They still finish the
// update, and recover on a reboot into another config or when the fault is lifted.
func (d *Daemon) NotReady(when When) (lift func()) {
	return d.addFault(&fault{When: when, kind: notReady})
}

// Stumble gives each update one passing error, before its drain. The node is
// Degraded at once, tries again after the given time, and stays Degraded through
// its drain and reboot until it is Done. For one after the drain, lift a Fail.
func (d *Daemon) Stumble(when When, lasts time.Duration) (lift func()) {
	return d.addFault(&fault{When: when, kind: stumble, lasts: lasts})
}

// StumbleNow gives a node that is at rest a passing error. It is Degraded for the
// given time, with its desired config as its current one, and then Done.
func (d *Daemon) StumbleNow(node string, lasts time.Duration) error {
	m, err := d.machine(node)
	if err == nil {
		m.stumble.Store(&lasts)
		m.changed.Notify()
	}
	return err
}

// FailWrite makes the write of when.Path fail, after the drain; with no path, the
// last write. The files before it stay written. If one of those has changed, the
// node refuses every target, the old one too, until Drift restores the file or
// Force is called. That takes a sandbox with folders.
func (d *Daemon) FailWrite(when When) (lift func()) {
	return d.addFault(&fault{When: when, kind: failWrite})
}

// FailAfterReboot degrades nodes once they have booted a config. That is then on
// the disk, while currentConfig names the old one. Sent back, a node pays the full
// cost of the reverse move, or finds it irreconcilable.
func (d *Daemon) FailAfterReboot(when When) (lift func()) {
	return d.addFault(&fault{When: when, kind: failAfterReboot})
}

// FailDiskCheck is FailAfterReboot where the check of the disk is what fails. Sent
// back, the node does not move until the fault is lifted or Force is called.
func (d *Daemon) FailDiskCheck(when When) (lift func()) {
	return d.addFault(&fault{When: when, kind: failDiskCheck})
}

// SetReady changes a node's Ready condition now.
func (d *Daemon) SetReady(ctx context.Context, node string, ready bool) error {
	written, err := kube.Annotate(nil).WithReady(ready).Send(ctx, d.clients.Kube, node)
	if err != nil {
		return err
	}
	return d.options.Nodes.Await(ctx, written)
}

func (d *Daemon) addFault(f *fault) (lift func()) {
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
		if f.kind == kind && !f.lifted.Load() && f.picks(node, c) {
			return f
		}
	}
	return nil
}

func (w When) picks(node string, c *config) bool {
	if w.Node != "" && w.Node != node {
		return false
	}
	contents, hasFile := c.contents[w.Path]
	return w.Path == "" || (hasFile && bytes.Contains(contents, []byte(w.Contains)))
}
