package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"

	"github.com/poolsync/poolsync/internal/pace"
)

const (
	leaseName = "poolsync"
	// wakeAnnotation passes a webhook from the standby to the leader.
	wakeAnnotation = "poolsync.io/wake"

	// ObserverPrefix starts the identity of an agent in observe mode, which is nobody's rival.
	ObserverPrefix = "observer:"
	// DefaultLeaseDuration is OpenShift's, which rides out a control-plane reboot.
	DefaultLeaseDuration = 137 * time.Second
)

// ErrLeaseLost ends the work of a leader that may no longer be one.
var ErrLeaseLost = errors.New("the Lease was lost")

// HeldError is a Lease that someone else has.
type HeldError struct{ Namespace, Holder string }

func (e *HeldError) Error() string {
	return fmt.Sprintf("another poolsync (%s) holds the Lease %s/%s", e.Holder, e.Namespace, leaseName)
}

func trimLease(object runtime.Object) *coordinationv1.Lease { return object.(*coordinationv1.Lease) }

func sameHolder(a, b *coordinationv1.Lease) bool {
	return ptr.Equal(a.Spec.HolderIdentity, b.Spec.HolderIdentity)
}

func leaseEnd(lease *coordinationv1.Lease) time.Time {
	if lease == nil || lease.Spec.RenewTime == nil {
		return time.Time{}
	}
	return lease.Spec.RenewTime.Add(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second)
}

// leaseHolder is empty if the Lease is free, has run out, or its holder has died.
func leaseHolder(lease *coordinationv1.Lease, now time.Time) string {
	if !leaseEnd(lease).After(now) || knownDead(ptr.Deref(lease.Spec.HolderIdentity, "")) {
		return ""
	}
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

// Leader names the poolsync that holds the Lease, if one does.
func (c *Client) Leader(ctx context.Context) (string, error) {
	lease, err := c.leases.Leases(c.namespace).Get(ctx, leaseName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("reading the Lease: %w", err)
	}
	return leaseHolder(lease, time.Now()), nil
}

// leaderElsewhere fails if a poolsync of another namespace leads. The two would know nothing of
// each other's state, and fight over the same pools.
func (c *Client) leaderElsewhere(ctx context.Context) error {
	list, err := c.leases.Leases(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + leaseName})
	if apierrors.IsForbidden(err) {
		// The role is one from before this was asked.
		return nil
	} else if err != nil {
		return fmt.Errorf("looking for other agents: %w", err)
	}
	for _, lease := range list.Items {
		holder := leaseHolder(&lease, time.Now())
		if holder != "" && lease.Namespace != c.namespace && !strings.HasPrefix(holder, ObserverPrefix) {
			return &HeldError{lease.Namespace, holder}
		}
	}
	return nil
}

// WakeLeader asks whoever holds the Lease to fetch.
func (c *Client) WakeLeader(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, wakeAnnotation, time.Now().UTC().Format(time.RFC3339Nano))
	_, err := c.leases.Leases(c.namespace).Patch(ctx, leaseName, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		// Whoever creates it starts with a fetch.
		return nil
	}
	return err
}

// Election is one bid for the Lease.
type Election struct {
	Identity string
	Duration time.Duration
	// Wait stands by until the Lease is free, in place of a HeldError.
	Wait bool
	// Woken is called when WakeLeader was.
	Woken func()
}

// Lead runs work under the Lease, and then hands the Lease back. Once it is
// lost, work's context ends and the client refuses to write.
func (c *Client) Lead(ctx context.Context, election Election, work func(context.Context) error) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	watchCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()

	bid := &bid{client: c, Election: election, changed: pace.NewSignal()}
	bid.lease = &mirror[*coordinationv1.Lease]{
		source: sourceOf("leases", leaseName, c.leases.Leases(c.namespace)), trim: trimLease, changed: bid.changed.Raise,
		same: func(a, b *coordinationv1.Lease) bool {
			return sameHolder(a, b) && a.Annotations[wakeAnnotation] == b.Annotations[wakeAnnotation]
		},
	}
	if err := bid.lease.load(ctx); err != nil {
		return fmt.Errorf("reading the Lease: %w", err)
	}
	watching.Go(func() { bid.lease.follow(watchCtx, c.log) })
	if err := bid.awaitFree(ctx); err != nil {
		return err
	}
	if !strings.HasPrefix(election.Identity, ObserverPrefix) {
		if err := c.leaderElsewhere(ctx); err != nil {
			return err
		}
	}
	return bid.lead(ctx, work)
}

type bid struct {
	Election
	client  *Client
	lease   *mirror[*coordinationv1.Lease]
	changed pace.Signal
}

func (b *bid) seen() *coordinationv1.Lease {
	lease, _ := b.lease.get(b.client.namespace + "/" + leaseName)
	return lease
}

func (b *bid) rival() error {
	if holder := leaseHolder(b.seen(), time.Now()); holder != "" && holder != b.Identity {
		return &HeldError{b.client.namespace, holder}
	}
	return nil
}

// awaitFree watches the Lease, where the elector would poll it every half minute.
func (b *bid) awaitFree(ctx context.Context) error {
	for logged := false; ctx.Err() == nil; logged = true {
		held := b.rival()
		if held == nil || !b.Wait {
			return held
		}
		if !logged {
			b.client.log.Info().Msg("standing by: " + held.Error())
		}
		// A holder's death raises no event.
		b.changed.Await(ctx, time.Now().Add(time.Second))
	}
	return ctx.Err()
}

func (b *bid) lead(ctx context.Context, work func(context.Context) error) error {
	lock := &timedLock{client: b.client, Interface: &resourcelock.LeaseLock{
		LeaseMeta:  b.client.ownMeta(leaseName),
		Client:     b.client.leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: b.Identity},
	}, failed: make(chan error, 1)}
	// OpenShift's timings are 137, 107 and 26 seconds; other durations keep the ratio.
	renewDeadline := b.Duration * 107 / 137
	started := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: b.Duration, RenewDeadline: renewDeadline, RetryPeriod: b.Duration * 26 / 137, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { started <- leading },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return fmt.Errorf("the Lease's duration: %w", err)
	}
	// The elector outlives ctx, so that the Lease is handed back only after the work has stopped.
	var running sync.WaitGroup
	defer running.Wait()
	electorCtx, resign := context.WithCancel(context.WithoutCancel(ctx))
	defer resign()
	running.Go(func() { elector.Run(electorCtx) })

	var leading context.Context
	select {
	case leading = <-started:
	case err := <-lock.failed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}

	workCtx, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	check := func() error {
		if leading.Err() != nil || !lock.renewedWithin(renewDeadline) || b.rival() != nil {
			lose(ErrLeaseLost)
			return ErrLeaseLost
		}
		return nil
	}
	b.client.fence.leading.Store(&check)
	defer context.AfterFunc(leading, func() { lose(ErrLeaseLost) })()
	running.Go(func() { b.listen(workCtx, check) })

	err = work(workCtx)
	if errors.Is(context.Cause(workCtx), ErrLeaseLost) {
		return ErrLeaseLost
	}
	return err
}

// listen notices a takeover at once, and passes on the standby's webhooks.
func (b *bid) listen(ctx context.Context, check func() error) {
	woken := ""
	for ctx.Err() == nil && check() == nil {
		if lease := b.seen(); lease != nil && lease.Annotations[wakeAnnotation] != woken && b.Woken != nil {
			woken = lease.Annotations[wakeAnnotation]
			b.Woken()
		}
		b.changed.Await(ctx, time.Time{})
	}
}
