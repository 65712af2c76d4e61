package kube

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// timedLock notes when the Lease was last renewed, for the fence, and ends a
// bid that fails in place of letting the elector poll.
type timedLock struct {
	resourcelock.Interface
	client  *Client
	renewed atomic.Pointer[time.Time]
	failed  chan error
	// theirs is set while the Lease, as last read, is someone else's.
	theirs bool
}

func (l *timedLock) fail(err error) {
	select {
	case l.failed <- err:
	default:
	}
}

func (l *timedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	l.theirs = err == nil && record.HolderIdentity != l.Identity()
	switch {
	case apierrors.IsNotFound(err):
	case err != nil:
		l.fail(fmt.Errorf("reading the Lease: %w", err))
	case l.theirs:
		// The elector would sit out a whole term even for a Lease that ran out long ago.
		lease := &coordinationv1.Lease{Spec: resourcelock.LeaderElectionRecordToLeaseSpec(record)}
		record.HolderIdentity = leaseHolder(lease, time.Now())
		if record.HolderIdentity != "" {
			l.fail(&HeldError{l.client.namespace, record.HolderIdentity})
		}
	}
	return record, raw, err
}

func (l *timedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.timed(func() error { return l.Interface.Create(ctx, record) })
}

func (l *timedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	// An elector that was frozen still believes that it leads, and would hand back its successor's Lease.
	if handingBack := record.HolderIdentity == ""; handingBack && l.theirs {
		return nil
	}
	return l.timed(func() error { return l.Interface.Update(ctx, record) })
}

func (l *timedLock) timed(write func() error) error {
	sent := time.Now()
	err := write()
	if err != nil {
		l.fail(fmt.Errorf("taking the Lease: %w", err))
	} else {
		l.renewed.Store(&sent)
	}
	return err
}

// renewedWithin asks both clocks: the steady one stops while a machine is
// suspended, and the wall clock is the one by which a standby judges us.
func (l *timedLock) renewedWithin(limit time.Duration) bool {
	renewed := *l.renewed.Load()
	return time.Since(renewed) < limit && time.Since(renewed.Round(0)) < limit
}
