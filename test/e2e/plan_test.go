package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/poolsync/poolsync/test/sandbox"
)

func TestPlanFromTheBranchEqualsPlanFromTheClusterAndWhatTheNodesGet(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		options := sandbox.Options{Nodes: map[string]int{"master": 1, "worker": 2, "infra": 1}}
		options.Manifests = machineConfig("60-theirs", "worker", "/etc/theirs", "not ours to show")
		w := managed(t, mode, options, with(fourKinds(1), customPool("infra", "infra")))

		w.workDir = t.TempDir()
		_, err := git.PlainClone(w.workDir, false, &git.CloneOptions{URL: w.Git.URL})
		w.must(err)
		for name, contents := range fourKinds(2) {
			w.must(os.WriteFile(filepath.Join(w.workDir, name), []byte(contents), 0o644))
		}
		type pool struct {
			Name, To, Action string
			Nodes            int
			Changes          []struct{ Kind, Path, Change, Action, Source string }
		}
		var offline, online struct{ Pools []pool }
		w.must(json.Unmarshal([]byte(w.start("plan", "--against", "main", "-o", "json").exits(0).stdout.String()), &offline))
		w.must(json.Unmarshal([]byte(w.admin("plan", "--against", "main", "-o", "json").exits(0).stdout.String()), &online))
		if difference := cmp.Diff(online, offline, cmpopts.IgnoreFields(pool{}, "To")); difference != "" || len(online.Pools) != 3 {
			t.Fatalf("%d pools; the plans differ:\n%s", len(online.Pools), difference)
		}

		before := map[string]files{}
		for _, node := range w.NodeNames() {
			before[node] = readTree(w, w.Daemon.Dir(node))
		}
		w.Git.Push(fourKinds(2))
		w.sync("--wait").exits(0)
		for _, planned := range online.Pools {
			want(w, "the target of "+planned.Name, w.pool(planned.Name).Spec.Configuration.Name, planned.To)
			nodes := w.Daemon.Members(planned.Name)
			want(w, "the nodes of "+planned.Name, len(nodes), planned.Nodes)
			want(w, "reboots in "+planned.Name, w.Daemon.Reboots(nodes...) > 0, planned.Action == "reboot")
			var foreseen, changed []string
			for _, change := range planned.Changes {
				foreseen = append(foreseen, change.Path)
			}
			for path, contents := range readTree(w, w.Daemon.Dir(nodes[0])) {
				if before[nodes[0]][path] != contents && strings.HasPrefix(path, "etc/") {
					changed = append(changed, "/"+path)
				}
			}
			slices.Sort(foreseen)
			slices.Sort(changed)
			want(w, "the files that change on "+planned.Name, strings.Join(changed, " "), strings.Join(foreseen, " "))
		}
	})
}
