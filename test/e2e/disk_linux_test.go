package e2e

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// fillDisk makes each write of the process to a file fail, until free is called.
func (p *process) fillDisk() (free func()) {
	var roomy unix.Rlimit
	id := p.command.Process.Pid
	p.w.must(unix.Prlimit(id, unix.RLIMIT_FSIZE, nil, &roomy))
	p.w.must(unix.Prlimit(id, unix.RLIMIT_FSIZE, &unix.Rlimit{Max: roomy.Max}, nil))
	return func() { p.w.must(unix.Prlimit(id, unix.RLIMIT_FSIZE, &roomy, nil)) }
}

func TestAFullDiskOnlyDelaysNewCommits(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		w, commit := faulted(t, mode, false)
		var next string
		var free func()
		w.midway(func(agent *process) {
			free = agent.fillDisk()
			next = w.Git.Push(fourKinds(3))
			w.notify(agent)
			w.wantIn("the problem", w.awaitProblem("source-unavailable").Message, "Git cache")
		}, "--settle", "4s")
		w.wantCleanRollout(commit)

		w.slowStock()
		w.patchConfig("50-worker-time", addArgument)
		w.awaitUndone(commit)
		if w.Stock != nil {
			w.Stock.SetDelay(50 * time.Millisecond)
		}

		free()
		w.awaitDone(next)
		w.wantFile("worker", "/etc/kubernetes/kubelet.conf", "maxPods: 303")
		want(w, "a problem is left", w.status().Problem != nil, false)
	})
}
