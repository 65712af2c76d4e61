package daemon

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

const (
	firstRetry = time.Second
	lastRetry  = time.Minute
	// outagePause is the wait before a request that the server did not answer is sent again.
	outagePause = 100 * time.Millisecond
)

var (
	errRemoved = errors.New("the node was removed")
	errTimeout = errors.New("timed out")
)

// machine is one node and its daemon.
type machine struct {
	daemon  *Daemon
	name    string
	disk    disk
	changed kube.Signal
	removed atomic.Bool
	drifted atomic.Bool                   // the disk has been tampered with since it was last checked
	forced  atomic.Bool                   // the force file exists
	stumble atomic.Pointer[time.Duration] // for how long the next sync fails

	// Only run touches these.
	running    *config // what is on the disk
	image      string  // the layered image that it has booted, if any
	justBooted bool    // it has rebooted, and not been Done since
	stumbledOn *config // the last target that a Stumble has struck
	sick       *fault  // why the kubelet is not ready

	mu   sync.Mutex
	node *corev1.Node
}

// see takes a version of the node, unless a newer one is known.
func (m *machine) see(node *corev1.Node) {
	m.mu.Lock()
	newer := kube.Version(node) > kube.Version(m.node)
	if newer {
		m.node = node
	}
	m.mu.Unlock()
	if newer {
		m.changed.Notify()
	}
}

func (m *machine) view() *corev1.Node {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.node
}

func (m *machine) annotation(key string) string { return m.view().Annotations[key] }

func (m *machine) run(ctx context.Context) {
	backoff := firstRetry
	for ctx.Err() == nil && !m.removed.Load() {
		changed := m.changed.Next()
		var retry <-chan time.Time
		if err := m.sync(ctx); err == nil {
			backoff = firstRetry
		} else {
			m.degrade(ctx, err)
			retry, backoff = time.After(backoff), min(2*backoff, lastRetry)
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

func (m *machine) degrade(ctx context.Context, cause error) {
	if ctx.Err() != nil || errors.Is(cause, errRemoved) {
		return
	}
	if !kube.HasJoined(m.view()) {
		m.daemon.options.Tasks.Report("node "+m.name+" cannot boot", cause)
		return
	}
	state := kube.Degraded
	if errors.Is(cause, errIrreconcilable) {
		state = kube.Unreconcilable
	}
	_ = m.annotate(ctx, map[string]string{kube.State: state, kube.Reason: cause.Error()}) // It fails only when the daemon ends.
}

// annotate writes annotations, unless they already stand.
func (m *machine) annotate(ctx context.Context, annotations map[string]string) error {
	for key, value := range annotations {
		if m.annotation(key) != value {
			return m.patch(ctx, kube.Annotate(annotations))
		}
	}
	return nil
}

// patch rides out an API server that is down.
func (m *machine) patch(ctx context.Context, patch *kube.NodePatch) error {
	for !m.removed.Load() {
		m.daemon.requests <- struct{}{}
		node, err := patch.Send(ctx, m.daemon.clients.Kube, m.name)
		<-m.daemon.requests
		if apierrors.IsNotFound(err) {
			break
		}
		if err == nil {
			node.ManagedFields, node.Status.Images = nil, nil
			m.see(node)
			return nil
		}
		m.daemon.options.Tasks.Report("daemon stand-in of "+m.name, err)
		if err := kube.Sleep(ctx, outagePause); err != nil {
			return err
		}
	}
	return errRemoved
}

// waitUntil gives errTimeout after the limit, which may change meanwhile.
func (m *machine) waitUntil(ctx context.Context, limit func() time.Duration, holds func() bool) error {
	began := time.Now()
	for {
		changed := m.changed.Next()
		left := limit() - time.Since(began)
		switch {
		case m.removed.Load():
			return errRemoved
		case holds():
			return nil
		case left <= 0:
			return errTimeout
		}
		select {
		case <-changed:
		case <-time.After(left):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func forEver() time.Duration { return math.MaxInt64 }

func limitIn(setting *atomic.Int64) func() time.Duration {
	return func() time.Duration { return time.Duration(setting.Load()) }
}
