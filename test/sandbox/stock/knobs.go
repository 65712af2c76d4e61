package stock

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/poolsync/poolsync/internal/decl"
)

// knobs are the settings, which outlast a restart.
type knobs struct {
	delay, writeDelay atomic.Int64
	buildHolds        atomic.Int32
	version           atomic.Pointer[string] // the controller's own, once an upgrade has replaced it
	madeUlimits       atomic.Bool
	heldPass          atomic.Pointer[Pass]
	rejections        sync.Map // rejection by "Kind/name"
	skews             sync.Map // skew by pool
}

type rejection struct {
	message  string
	accepted any // a spec
}

// skew is a file that only the stand-in puts in a render.
type skew struct{ path, contents string }

// SetDelay sets the wait between a change and the render, the node pass or the
// drain that follows it. The real controller waits 5 s for each.
func (s *StandIn) SetDelay(delay time.Duration) { s.knobs.delay.Store(int64(delay)) }

// SetWriteDelay slows each write of a node pass, as the real controller's rate
// limit does, so that a pass can outlast a pause.
func (s *StandIn) SetWriteDelay(delay time.Duration) { s.knobs.writeDelay.Store(int64(delay)) }

// Pass is a pass over a pool's nodes that a test holds up.
type Pass struct {
	// Begun is closed when the pass has read its pool, unpaused, and chosen nodes.
	Begun chan struct{}
	// Release lets it run to its end, whatever has happened to the pool meanwhile.
	Release func()

	released <-chan struct{}
}

// HoldNextPass stops the next pass that will move a node, just before its first write.
func (s *StandIn) HoldNextPass() *Pass {
	released, release := context.WithCancel(context.Background())
	pass := &Pass{Begun: make(chan struct{}), Release: release, released: released.Done()}
	s.knobs.heldPass.Store(pass)
	return pass
}

func (k *knobs) waitIfHeld(ctx context.Context) {
	if pass := k.heldPass.Swap(nil); pass != nil {
		close(pass.Begun)
		select {
		case <-pass.released:
		case <-ctx.Done():
		}
	}
}

// Reject makes the controller refuse, until lifted, every spec of a declaration
// but the one that it has now, if any. A KubeletConfig or ContainerRuntimeConfig
// gets the message in a Failure condition. For a MachineConfig, each pool that
// selects it turns RenderDegraded.
func (s *StandIn) Reject(kind, name, message string) (lift func()) {
	r := rejection{message: message}
	if c := s.running.Load(); c != nil {
		if config := c.configs.Get(name); config != nil && kind == decl.KindMachineConfig {
			r.accepted = config.Spec
		} else if cache := c.inputs[kind]; cache != nil && cache.Get(name) != nil {
			r.accepted = cache.Get(name).Object["spec"]
		}
	}
	return s.set(&s.knobs.rejections, kind+"/"+name, r)
}

// refusal gives the message with which a spec is rejected, or "".
func (k *knobs) refusal(kind, name string, spec any) string {
	setting, _ := k.rejections.Load(kind + "/" + name)
	if r, ok := setting.(rejection); ok && !reflect.DeepEqual(r.accepted, spec) {
		return r.message
	}
	return ""
}

// Skew adds a file that no MachineConfig holds to a pool's renders, so that they
// differ from any prediction. It takes effect, as does lifting it, when the
// pool's MachineConfigs next change.
func (s *StandIn) Skew(pool, path, contents string) (lift func()) {
	return s.set(&s.knobs.skews, pool, skew{path, contents})
}

func (s *StandIn) set(settings *sync.Map, key string, value any) (lift func()) {
	lookAgain := func() {
		if c := s.running.Load(); c != nil {
			c.generating.Add(everything)
			c.queuePools(c.rendering)
		}
	}
	settings.Store(key, value)
	lookAgain()
	return func() {
		settings.Delete(key)
		lookAgain()
	}
}
