package agentcmd

import (
	"testing"

	"github.com/poolsync/poolsync/agent/status"
)

func TestTheHeadlineSaysThatNoCommitIsKnown(t *testing.T) {
	if got := headline(&status.Status{Mode: "observe"}); got != "No commit is known yet, observe mode, no agent is running." {
		t.Errorf("got %q", got)
	}
}

func TestTheEstimateStandsApartFromTheReason(t *testing.T) {
	got := why(status.PoolStatus{Reason: "gate-unknown", Message: "connection refused", EstimateSeconds: 3})
	if got != "gate-unknown: connection refused [rollout: about 3s left]" {
		t.Errorf("got %q", got)
	}
}
