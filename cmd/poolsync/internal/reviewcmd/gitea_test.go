package reviewcmd

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/test/gitea"
)

func filesHere(t *testing.T) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, dir := range []string{"base", "clusters"} {
		err := fs.WalkDir(os.DirFS("."), dir, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := os.ReadFile(name)
			files[name] = string(data)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func TestPlanKeepsOneCommentOnARealGitea(t *testing.T) {
	server := gitea.Start(t)
	server.AddUser(t, "reviewer")
	repository := server.CreateRepository(t, "fleet")
	enterFleet(t)
	commitAll(t)
	repository.Commit(t, "main", "Declare the fleet", filesHere(t))
	facts := t.TempDir()
	run(t, "render", "clusters/production", "--out", facts)
	writeFile(t, facts+"/cluster/nodes.yaml", "nodes: {master: 3, worker: 120, infra: 6}\n")

	replaceIn(t, "base/chrony.yaml", "ntp2", "ntp3")
	repository.Commit(t, "change", "Use another time server", filesHere(t))
	number := repository.OpenPullRequest(t, "change", "Use another time server")
	for name, value := range repository.JobEnvironment(number) {
		t.Setenv(name, value)
	}
	plan := []string{"plan", "clusters/production", "--against", "main", "--facts", facts, "--comment"}
	wantExit(t, 0, strings.Join(plan, " "), "The comment on pull request ")
	first := repository.Comments(t, number)

	writeFile(t, "base/motd.yaml", machineConfig("50-motd", "worker", "/etc/motd", "Ask @reviewer\n```\n</details>\n@reviewer\n"))
	replaceIn(t, "base/kustomization.yaml", "resources:\n", "resources:\n  - motd.yaml\n")
	run(t, plan...)
	second := repository.Comments(t, number)

	if len(first) != 1 || len(second) != 1 || first[0].ID != second[0].ID {
		t.Fatalf("the comments are %v, then %v", first, second)
	}
	if !strings.Contains(first[0].Body, "### Reboots 129 nodes") || strings.Contains(first[0].Body, "/etc/motd") || !strings.Contains(second[0].Body, "/etc/motd") {
		t.Errorf("the comment went from:\n%s\nto:\n%s", first[0].Body, second[0].Body)
	}
	var notified []struct{ Number int }
	server.Call(t, "GET", "/repos/"+repository.FullName+"/issues?mentioned_by=reviewer", nil, &notified)
	if len(notified) > 0 {
		t.Error("the text of a node's file mentioned a person")
	}

	run(t, append(plan, "--comment-id", "another job")...)
	if comments := repository.Comments(t, number); len(comments) != 2 {
		t.Errorf("a job with an id of its own leaves %d comments, want 2", len(comments))
	}
}
