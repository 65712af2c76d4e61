package reviewcmd

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/test/tools"
)

func BenchmarkPlanExample(b *testing.B) {
	enterFleet(b)
	commitAll(b)
	replaceIn(b, "base/chrony.yaml", "ntp2", "ntp3")
	b.ReportAllocs()
	for b.Loop() {
		if out := run(b, "plan", "clusters/production", "--against", "main"); !strings.Contains(out, "+server ntp3") {
			b.Fatal(out)
		}
	}
}

func BenchmarkPlanExampleAsANewProcess(b *testing.B) {
	program := tools.Program(b)
	enterFleet(b)
	commitAll(b)
	replaceIn(b, "base/chrony.yaml", "ntp2", "ntp3")
	for b.Loop() {
		out, err := exec.Command(program, "plan", "clusters/production", "--against", "main").CombinedOutput()
		if err != nil || !strings.Contains(string(out), "+server ntp3") {
			b.Fatalf("%v\n%s", err, out)
		}
	}
}

func BenchmarkPlanWithRecordedFactsAsANewProcess(b *testing.B) {
	program := tools.Program(b)
	enterFleet(b)
	commitAll(b)
	git(b, "checkout", "-q", "--orphan", "rendered")
	tree := b.TempDir()
	run(b, "render", "clusters/production", "--out", tree+"/clusters/production")
	writeFile(b, tree+"/clusters/production/cluster/nodes.yaml", "nodes: {master: 3, infra: 3, worker: 12}\n")
	git(b, "--work-tree", tree, "add", "-A")
	git(b, "commit", "-q", "-m", "Record")
	git(b, "checkout", "-q", "-f", "main")
	replaceIn(b, "base/chrony.yaml", "ntp2", "ntp3")
	for b.Loop() {
		out, err := exec.Command(program, "plan", "clusters/production", "--against", "main").CombinedOutput()
		if err != nil || !strings.Contains(string(out), "Reboots 18 nodes") {
			b.Fatalf("%v\n%s", err, out)
		}
	}
}

// Each overlay has a kubelet setting of its own, so that no two render alike.
const overlay = `resources: [../../base]
patches:
  - patch: |
      {apiVersion: machineconfiguration.openshift.io/v1, kind: KubeletConfig, metadata: {name: standard}, spec: {kubeletConfig: {maxPods: %d}}}
`

func BenchmarkPlanThousandOverlays(b *testing.B) {
	enterFleet(b)
	args := []string{"plan", "--against", "main", "-o", "markdown"}
	for i := range 1000 {
		dir := fmt.Sprintf("sites/site-%04d", i)
		writeFile(b, dir+"/kustomization.yaml", fmt.Sprintf(overlay, 100+i))
		args = append(args, dir)
	}
	commitAll(b)
	replaceIn(b, "base/chrony.yaml", "ntp2", "ntp3")
	b.ReportAllocs()
	for b.Loop() {
		if out := run(b, args...); strings.Count(out, "+server ntp3") != 1 || !strings.Contains(out, "1000 clusters") {
			b.Fatal(out)
		}
	}
}
