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
