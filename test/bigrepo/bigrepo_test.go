package bigrepo_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/test/bigrepo"
	"github.com/poolsync/poolsync/test/tools"
)

func TestGitAcceptsTheRepository(t *testing.T) {
	program, dir := tools.Find(t, "git"), t.TempDir()
	options := bigrepo.Options{Files: 1200, Commits: 40, Extra: map[string]string{"cluster/a.yaml": "a", "apps.yaml": "b"}}
	head, err := bigrepo.Generate(dir, options)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := bigrepo.Generate(t.TempDir(), options); err != nil || again != head {
		t.Errorf("a second run gave %s, %v; want %s", again, err, head)
	}
	git := func(args ...string) []string {
		output, err := exec.Command(program, append([]string{"-C", dir}, args...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("git %v: %v\n%s", args, err, output)
		}
		return strings.Fields(string(output))
	}
	git("fsck", "--strict")
	if commits := git("rev-list", "main"); len(commits) != 40 || commits[0] != head {
		t.Errorf("main has %d commits from %s, want 40 from %s", len(commits), commits[0], head)
	}
	if files := git("ls-tree", "-r", "--name-only", "main"); len(files) != 1202 {
		t.Errorf("main has %d files, want 1202", len(files))
	}
}
