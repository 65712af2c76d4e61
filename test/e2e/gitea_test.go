package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/test/gitea"
	"github.com/poolsync/poolsync/test/sandbox/daemon"
	"github.com/poolsync/poolsync/test/tools"
)

func TestAPushToGiteaRollsTheNodesAndTurnsGreen(t *testing.T) {
	t.Parallel()
	server := gitea.Start(t)
	for _, transport := range []string{"http", "ssh"} {
		t.Run(transport, func(t *testing.T) {
			w := newWorld(t, direct, workers(2))
			repository := server.CreateRepository(t, transport)
			flags := []string{"--repo", repository.URL, "POOLSYNC_GIT_TOKEN=" + server.Token, "--forge", "gitea", "--forge-url", server.APIURL}
			if transport == "ssh" {
				flags = append(flags, "--repo", repository.SSHURL, "--ssh-key-file", server.AddSSHKey(t), "--known-hosts-file", server.KnownHosts(t))
			}
			states := func(commit string) (states []string) {
				for _, status := range repository.Statuses(t, commit) {
					states = append(states, status.State)
				}
				return slices.Compact(states)
			}
			awaitStates := func(commit, expected string) {
				t.Helper()
				w.eventually("the statuses are "+expected, func() bool { return strings.Join(states(commit), " ") == expected })
			}
			first := repository.Commit(t, "main", "Set the time", timeServer("a.example.com"))
			agent := w.run(flags...)
			repository.AddWebhook(t, agent.url("/webhook"), webhookSecret)
			w.awaitDone(first)

			release := w.Daemon.Hang(daemon.When{})
			overtaken := repository.Commit(t, "main", "Change the time", timeServer("b.example.com"))
			awaitStates(overtaken, "pending")
			good := repository.Commit(t, "main", "Change it again", timeServer("c.example.com"))
			awaitStates(good, "pending")
			release()
			awaitStates(good, "pending success")
			w.wantFile("worker", chrony, "c.example.com")
			w.wantIn("the record", repository.Files(t, "rendered")["pools/worker/files/etc/chrony.conf"], "c.example.com")
			statuses := repository.Statuses(t, overtaken)
			w.wantIn("the overtaken commit's status", statuses[len(statuses)-1].Description, "Superseded by "+good[:8])

			broken := repository.Commit(t, "main", "Break it", files{"time.yaml": "kind: MachineConfig\nspec: [\n"})
			awaitStates(broken, "failure")
			w.wantIn("the reason", repository.Statuses(t, broken)[0].Description, "time.yaml")
			w.patchConfig("50-worker-time", addArgument)
			w.awaitUndone(good)
			want(w, "the token is logged", strings.Contains(agent.output(), server.Token), false)
		})
	}
}

func TestAForgeThatIsDownBlocksNothing(t *testing.T) {
	t.Parallel()
	w := managed(t, direct, workers(2), timeServer("a.example.com"))
	commit := w.Git.Push(timeServer("b.example.com"))
	stop := make(chan struct{})
	forge := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-stop }))
	defer forge.Close()
	defer close(stop)
	w.run("--forge", "github", "--forge-url", forge.URL, "POOLSYNC_FORGE_TOKEN=token")
	w.awaitDone(commit)
}

func TestStatusNamesTheNewestCommitThatIsNotSigned(t *testing.T) {
	t.Parallel()
	key := filepath.Join(t.TempDir(), "reviewer")
	w := newWorld(t, direct, workers(1))
	w.must(exec.CommandContext(w.ctx, tools.Find(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	w.Git.Push(timeServer("a.example.com"))
	agent := w.run("--trusted-keys", key+".pub")
	w.awaitProblem("unverified-commit")
	w.quiesce()
	for _, server := range []string{"b.example.com", "c.example.com"} {
		commit := w.Git.Push(timeServer(server))
		w.notify(agent)
		w.awaitStatus("it names the newest commit", func(current *status.Status) bool { return current.Problem != nil && current.Problem.Commit == commit })
	}
}

func TestSignaturesAreRequiredAndOursVerifies(t *testing.T) {
	t.Parallel()
	git, keygen := tools.Find(t, "git"), tools.Find(t, "ssh-keygen")
	w := newWorld(t, direct, workers(1))
	dir := t.TempDir()
	run := func(name string, args ...string) {
		t.Helper()
		command := exec.CommandContext(w.ctx, name, args...)
		command.Dir, command.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s %v: %v\n%s", name, args, err, output)
		}
	}
	reviewer, ours := filepath.Join(dir, "reviewer"), filepath.Join(dir, "agent")
	for _, key := range []string{reviewer, ours} {
		run(keygen, "-q", "-t", "ed25519", "-N", "", "-f", key)
	}
	flags := []string{"--trusted-keys", reviewer + ".pub", "--signing-key-file", ours, "--wait"}

	w.Git.Push(timeServer("a.example.com"))
	w.sync(flags...).exits(1, "unverified-commit")
	w.wantNoWrites()

	run(git, "clone", "-q", w.Git.URL, "clone")
	run(git, "-C", "clone", "-c", "user.name=reviewer", "-c", "user.email=reviewer@example.com", "-c", "gpg.format=ssh", "-c", "user.signingkey="+reviewer,
		"commit", "-q", "-S", "--allow-empty", "-m", "Vouch for it")
	run(git, "-C", "clone", "push", "-q")
	w.sync(flags...).exits(0, "Recorded")

	public, err := os.ReadFile(ours + ".pub")
	w.must(err)
	w.must(os.WriteFile(filepath.Join(dir, "allowed"), append([]byte("* "), public...), 0o600))
	run(git, "-C", "clone", "fetch", "-q")
	run(git, "-C", "clone", "-c", "gpg.ssh.allowedSignersFile="+filepath.Join(dir, "allowed"), "verify-commit", "origin/rendered")
}
