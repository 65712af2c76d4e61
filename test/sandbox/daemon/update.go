package daemon

import (
	"cmp"
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

var errTold = errors.New("the daemon stand-in was told to fail this update")

// sync does what the node's annotations ask for. An error degrades the node.
func (m *machine) sync(ctx context.Context) error {
	if !kube.HasJoined(m.view()) {
		return m.join(ctx)
	}
	if err := m.recoverKubelet(ctx); err != nil {
		return err
	}
	if kube.DrainPending(m.view()) {
		return nil
	}
	current, err := m.daemon.config(ctx, m.annotation(kube.CurrentConfig))
	if err != nil {
		return err
	}
	if m.running == nil {
		// The node was created with its annotations.
		if err := m.install(current); err != nil {
			return err
		}
	}
	if kube.IsDone(m.view()) && !m.drifted.Load() && !m.forced.Load() {
		return nil
	}

	// A node that is retargeted finishes the update in hand, and goes straight on.
	for {
		if err := m.update(ctx, m.annotation(kube.DesiredConfig)); err != nil {
			return err
		}
		if m.annotation(kube.DesiredConfig) == m.running.name {
			return m.finish(ctx)
		}
	}
}

// join boots a new machine on what the config server would serve it.
func (m *machine) join(ctx context.Context) error {
	pool := m.daemon.membership.Load().PoolOf(m.view())
	if pool == nil {
		return nil
	}
	name := pool.Spec.Configuration.Name
	if pool.Status.UpdatedMachineCount == 0 {
		name = cmp.Or(pool.Status.Configuration.Name, name)
	}
	if name == "" {
		return nil
	}
	served, err := m.daemon.config(ctx, name)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := m.install(served); err != nil {
		return err
	}
	return m.annotate(ctx, map[string]string{
		kube.CurrentConfig: name, kube.DesiredConfig: name, kube.FirstPivotConfig: name, kube.State: kube.Done,
	})
}

func (m *machine) install(next *config) error {
	if err := m.disk.write(m.running, next); err != nil {
		return err
	}
	m.running = next
	return nil
}

func (m *machine) update(ctx context.Context, name string) error {
	next, err := m.daemon.config(ctx, name)
	if err != nil {
		return err
	}
	forced := m.forced.Load()
	if m.drifted.Store(false); !forced {
		if err := m.disk.check(m.running); err != nil {
			return err
		}
		if next.name == m.running.name {
			return nil
		}
	}
	if err := reconcilable(m.running, next); err != nil {
		return err
	}
	cost, err := m.daemon.cost(m.running, next)
	if err != nil {
		return err
	}
	if forced {
		cost = costReboot
	}

	drains := cost >= costDrain && m.annotation(kube.Topology) != "SingleReplica"
	if err := m.begin(ctx, next, drains); err != nil {
		return err
	}
	if err := m.obeyFaults(ctx, next); err != nil {
		return err
	}
	if err := m.install(next); err != nil {
		return err
	}
	if forced {
		m.forced.Store(false)
	}
	if cost == costReboot {
		return m.reboot(ctx, drains)
	}
	return nil
}

// begin reports Working and has the node drained. The real daemon makes two
// writes of this, which no controller can tell from one.
func (m *machine) begin(ctx context.Context, next *config, drains bool) error {
	annotations := map[string]string{}
	if !kube.IsDegraded(m.view()) {
		annotations[kube.State] = kube.Working
	}
	if request := kube.DrainRequest + next.name; drains && m.annotation(kube.LastAppliedDrain) != request {
		m.daemon.options.Pods.Quiesce()
		annotations[kube.DesiredDrain] = request
	}
	return m.ask(ctx, annotations)
}

// ask waits until the two drain annotations are equal, whatever their value.
func (m *machine) ask(ctx context.Context, annotations map[string]string) error {
	if err := m.annotate(ctx, annotations); err != nil {
		return err
	}
	return m.waitUntil(ctx, func() bool { return !kube.DrainPending(m.view()) })
}

func (m *machine) obeyFaults(ctx context.Context, next *config) error {
	if err := m.waitUntil(ctx, func() bool { return m.daemon.fault(hang, m.name, next) == nil }); err != nil {
		return err
	}
	if m.daemon.fault(fail, m.name, next) != nil {
		return errTold
	}
	return nil
}

func (m *machine) reboot(ctx context.Context, mustBeDrained bool) error {
	undrained := mustBeDrained && !m.view().Spec.Unschedulable
	if mustBeDrained && !undrained {
		// An outage of the API server is no evidence either way.
		pods, _ := m.daemon.options.Pods.Evictable(ctx, m.name)
		undrained = pods > 0
	}
	m.daemon.recordReboot(m.name, undrained)

	wasDown := m.sick != nil
	if duration := time.Duration(m.daemon.rebootTime.Load()); duration > 0 {
		wasDown = true
		if err := m.patch(ctx, kube.Annotate(map[string]string{kube.PostConfigAction: "Rebooting"}).WithReady(false)); err != nil {
			return err
		}
		if err := kube.Sleep(ctx, duration); err != nil {
			return err
		}
	}
	m.sick = m.daemon.fault(notReady, m.name, m.running)
	if !wasDown && m.sick == nil {
		return nil
	}
	return m.patch(ctx, kube.Annotate(map[string]string{kube.PostConfigAction: ""}).WithReady(m.sick == nil))
}

func (m *machine) recoverKubelet(ctx context.Context) error {
	if m.sick == nil || !m.sick.lifted.Load() {
		return nil
	}
	m.sick = nil
	return m.patch(ctx, kube.Annotate(nil).WithReady(true))
}

// finish asks to be uncordoned, also if the node was never drained.
func (m *machine) finish(ctx context.Context) error {
	if kube.IsDone(m.view()) {
		return nil
	}
	if err := m.ask(ctx, map[string]string{kube.DesiredDrain: kube.UncordonRequest + m.running.name}); err != nil {
		return err
	}
	return m.annotate(ctx, map[string]string{kube.CurrentConfig: m.running.name, kube.State: kube.Done, kube.Reason: ""})
}
