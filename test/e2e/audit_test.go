package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/test/sandbox/daemon"
)

func TestTheRecordTellsWhatWillHappenFromWhatDid(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, workers(2), with(timeServer("a.example.com"), partialPool("worker", "", "approval", "reboot")))
	seen := w.renderedCommits()
	// news gives the messages since the last look, the oldest first.
	news := func() string {
		log := w.Git.Log("rendered")
		var messages []string
		for _, entry := range slices.Backward(log[:len(log)-seen]) {
			messages = append(messages, entry.Message)
		}
		seen = len(log)
		return strings.Join(messages, "")
	}

	w.Git.Push(timeServer("never.example.com"))
	w.sync("--wait").exits(0, "approval")
	w.Git.Push(timeServer("a.example.com"))
	w.sync("--wait").exits(0)
	told := news()
	w.wantIn("the record of a change that was taken back", told, "will reboot 2 nodes", "waits (approval)", "none will move", "never ran")
	want(w, "it tells of a reboot", strings.Contains(told, "rebooted") || strings.Contains(told, "rebooting"), false)

	commit := w.Git.Push(timeServer("b.example.com"))
	w.sync("--wait").exits(0, "approval")
	w.admin("approve", "worker", w.poolStatus("worker").Target).exits(0)
	w.sync("--wait").exits(0)
	told = news()
	w.wantIn("the record of a rollout", told, "approved by ", "rebooted 2 nodes for commit "+commit[:7])
	want(w, "the approver is unknown", strings.Contains(told, "someone unknown"), false)

	w.Daemon.Fail(daemon.When{Path: chrony, Contains: "bad"})
	w.Git.Push(with(timeServer("bad.example.com"), partialPool("worker", "", "on-failure", "rollback")))
	w.sync("--wait").exits(1, "rolled-back")
	w.wantIn("the record of a rollback", news(), "rolled back to "+w.node("worker-0").Annotations[currentConfigKey])
}

func TestTheRecordOfARevertCountsTheNodesThatMoved(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, workers(3), timeServer("a.example.com"))
	w.Daemon.FailAfterReboot(daemon.When{Path: chrony, Contains: "bad"})
	w.Git.Push(timeServer("bad.example.com"))
	w.sync("--wait").exits(1)
	w.Git.Push(timeServer("a.example.com"))
	w.sync().exits(0)
	w.sync("--wait").exits(0)
	w.wantIn("the outcome", w.Git.Log("rendered")[0].Message, "worker: rebooted 1 node ")
}

func TestAPoolWithNoRenderKeepsNoOtherFromTheRecord(t *testing.T) {
	t.Parallel()
	w := managed(t, alongside, workers(2), timeServer("a.example.com"))
	defer w.Stock.Reject("MachineConfig", "50-infra-motd", "refused")()
	w.apply("kubectl", machineConfig("50-infra-motd", "infra", "/etc/motd", "Hello\n"))
	w.apply("kubectl", manifests(customPool("infra", "infra")))
	w.sync().exits(0)
	w.wantIn("the outcome", w.Git.Log("rendered")[0].Message, "infra: waits (")
}
