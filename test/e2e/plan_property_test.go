package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/test/faultproxy"
	"github.com/poolsync/poolsync/test/sandbox"
)

// variants gives, by file, the versions that it may have beside being absent. Each file holds one object.
func variants() map[string][]string {
	mirrors := func(kind, field, mirror string) string {
		return fmt.Sprintf("{apiVersion: config.openshift.io/v1, kind: %s, metadata: {name: site}, spec: {%s: [{source: a.example.com/x, mirrors: [%s]}]}}\n", kind, field, mirror)
	}
	const signatures = "/etc/containers/registries.d/site.yaml"
	time := machineConfig("50-worker-time", "worker", chrony, "server a\n")
	return map[string][]string{
		"time.yaml": {
			time, machineConfig("50-worker-time", "worker", chrony, "server b\n"),
			strings.Replace(time, "  labels:", "  annotations: {machineconfiguration.openshift.io/generated-by-controller-version: x}\n  labels:", 1),
		},
		"signatures.yaml": {machineConfig("51-signatures", "worker", signatures, "# a\n"), machineConfig("51-signatures", "infra", signatures, "# b\n")},
		"infra.yaml":      {machineConfig("52-infra", "infra", "/etc/infra", "a\n"), machineConfig("52-infra", "infra", "/etc/infra", "b\n")},
		"kubelet.yaml":    {kubeletConfig("pods", 300), kubeletConfig("pods", 301)},
		"runtime.yaml":    {runtimeConfig("warn"), runtimeConfig("debug")},
		"mirrors.yaml":    {mirrors("ImageDigestMirrorSet", "imageDigestMirrors", "m.example.com/x"), mirrors("ImageTagMirrorSet", "imageTagMirrors", "m.example.com/x")},
	}
}

// propose makes the working directory a clone in which main's files are replaced.
func (w *world) propose(next files, removed []string) {
	w.workDir = w.t.TempDir()
	_, err := git.PlainClone(w.workDir, false, &git.CloneOptions{URL: w.Git.URL})
	w.must(err)
	for name, contents := range next {
		w.must(os.WriteFile(filepath.Join(w.workDir, name), []byte(contents), 0o644))
	}
	for _, name := range removed {
		w.must(os.Remove(filepath.Join(w.workDir, name)))
	}
}

// declarationsWritten names the objects that the agent has written since the log was cleared, less
// pools, which it also writes to hold them, and the MachineConfigs that it generates.
func (w *world) declarationsWritten() []string {
	var written []string
	for _, request := range w.proxy.Requests(faultproxy.Mutating) {
		declared := request.Resource != "machineconfigs" || strings.HasPrefix(request.Name, "5")
		for _, kind := range decl.Kinds {
			if kind.Resource.Resource == request.Resource && kind.Name != decl.KindPool && kind.Name != decl.KindNode && declared && !request.DryRun {
				written = append(written, kind.Name+"/"+request.Name)
			}
		}
	}
	slices.Sort(written)
	return slices.Compact(written)
}

func TestSyncDoesWhatPlanSaid(t *testing.T) {
	t.Parallel()
	all := variants()
	inBothModes(t, func(t *testing.T, mode string) {
		seed := uint64(len(mode))
		t.Logf("seed %d", seed)
		random := rand.New(rand.NewPCG(seed, 12))
		current := files{"time.yaml": all["time.yaml"][0], "infra.yaml": all["infra.yaml"][0], "signatures.yaml": all["signatures.yaml"][0]}
		w := managed(t, mode, sandbox.Options{Nodes: map[string]int{"worker": 1, "infra": 1}}, with(current, customPool("infra", "infra")))
		for step := range 6 {
			next := maps.Clone(current)
			for _, name := range slices.Sorted(maps.Keys(all)) {
				switch pick := random.IntN(2 * (len(all[name]) + 1)); {
				case step == 0:
					// A controller's annotation makes a MachineConfig count for nothing.
					next["time.yaml"] = all["time.yaml"][2]
				case pick < len(all[name]):
					next[name] = all[name][pick]
				case pick == len(all[name]):
					delete(next, name)
				}
			}
			removed := slices.DeleteFunc(slices.Collect(maps.Keys(current)), func(name string) bool { return next[name] != "" })
			w.propose(next, removed)
			var planned struct {
				Pools  []struct{ Name, To, Action string }
				Writes []struct{ Object string }
				Guards []struct{ Reason string }
			}
			w.must(json.Unmarshal([]byte(w.admin("plan", "--against", "main", "-o", "json").exits(0).stdout.String()), &planned))

			targets, reboots := map[string]string{}, map[string]int{}
			for _, pool := range []string{"worker", "infra"} {
				targets[pool], reboots[pool] = w.pool(pool).Spec.Configuration.Name, w.Daemon.Reboots(w.Daemon.Members(pool)...)
			}
			for _, pool := range planned.Pools {
				if _, hasNodes := targets[pool.Name]; hasNodes {
					targets[pool.Name] = pool.To
				}
				if pool.Action == "reboot" {
					reboots[pool.Name]++
				}
			}
			var writes []string
			for _, write := range planned.Writes {
				writes = append(writes, write.Object)
			}
			slices.Sort(writes)

			w.proxy.ClearLog()
			w.Git.Push(with(next, files{"README.md": fmt.Sprintln("Step", step)}), removed...)
			flags := []string{"--wait"}
			if len(planned.Guards) > 0 {
				w.sync(flags...).exits(1, planned.Guards[0].Reason)
				want(w, "the writes past a guard", len(w.declarationsWritten()), 0)
				flags = append(flags, "--confirm-prune")
			}
			w.sync(flags...).exits(0)
			at := fmt.Sprintf("in step %d, ", step)
			want(w, at+"the objects written", strings.Join(w.declarationsWritten(), " "), strings.Join(writes, " "))
			for pool, target := range targets {
				want(w, at+"the target of "+pool, w.pool(pool).Spec.Configuration.Name, target)
				want(w, at+"the reboots in "+pool, w.Daemon.Reboots(w.Daemon.Members(pool)...), reboots[pool])
			}
			if step == 0 {
				want(w, "the reboots for the annotation", reboots["worker"], 1)
			}
			current = next
		}
	})
}
