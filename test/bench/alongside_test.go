package bench

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/others"
)

var alongsideNodes = flag.Int("alongside-nodes", 5000, "the size of the cluster beside the stock stand-in")

// The control plane is never paused at rest, so it is where a hold has a race to win.
const mastersBehindAWindow = `{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool,
 metadata: {name: master, annotations: {poolsync.io/window: "0 3 29 2 * for 4h"}}, spec: {}}
`

func BenchmarkAlongside(b *testing.B) {
	roles, files := fleetOf(*alongsideNodes)
	manifests := "---\n" + strings.Join(slices.Collect(maps.Values(files)), "---\n")
	// The delay is the real controller's.
	r := newRig(b, sandbox.Options{Nodes: roles, RealisticNodes: true, Stock: true, StockDelay: 5 * time.Second, Manifests: manifests})
	files["master.yaml"] = mastersBehindAWindow
	r.git.Push(files)
	// The agent that is measured starts on a cluster that it has adopted.
	r.start()()
	r.start()
	size := fmt.Sprintf("alongside, %d nodes in 30 pools", *alongsideNodes)
	r.reportIdle(size+", idle", 100)

	var held, recorded []time.Duration
	for round := range rounds {
		// The record shows the name of another's kernel argument, and withholds its value.
		toHold, toRecord := r.changeTheMasters(fmt.Sprint("tuned.round", round+1))
		held, recorded = append(held, toHold), append(recorded, toRecord)
	}
	r.must(r.Daemon.CatchUp(r.ctx))
	moved := len(r.Daemon.Sent())
	median, most := spread(held)
	report("the same: another's MachineConfig to the hold of an unpaused pool", median < 100*time.Millisecond && moved == 0,
		"under 100 ms, no node moved", "%v (at most %v), %d moved", median, most, moved)
	median, most = spread(recorded)
	report("the same: that MachineConfig to its record in Git", median < 2*time.Second, "under 2 s", "%v (at most %v)", median, most)
}

// changeTheMasters has an operator add a MachineConfig, and then take it away again.
func (r *rig) changeTheMasters(kernelArgument string) (toHold, toRecord time.Duration) {
	operator, err := r.Others.As(others.TuningOperator)
	r.must(err)
	before, err := r.Pools.Get(r.ctx, "master", metav1.GetOptions{})
	r.must(err)
	if before.Spec.Paused {
		r.b.Fatal("the control plane is paused at rest")
	}
	versions, err := r.Pools.Watch(r.ctx, metav1.ListOptions{FieldSelector: "metadata.name=master", ResourceVersion: before.ResourceVersion})
	r.must(err)
	defer versions.Stop()
	next := func() *mcfgv1.MachineConfigPool {
		pool, ok := (<-versions.ResultChan()).Object.(*mcfgv1.MachineConfigPool)
		if !ok {
			r.b.Fatal("the watch of the master pool has ended")
		}
		return pool
	}

	config := &mcfgv1.MachineConfig{
		ObjectMeta: metav1.ObjectMeta{Name: others.TunedPrefix + "master", Labels: map[string]string{"machineconfiguration.openshift.io/role": "master"}},
		Spec:       mcfgv1.MachineConfigSpec{KernelArguments: []string{kernelArgument}},
	}
	written := time.Now()
	_, err = operator.MachineConfigs.Create(r.ctx, config, metav1.CreateOptions{})
	r.must(err)
	pool := before
	for !pool.Spec.Paused {
		pool = next()
	}
	toHold = time.Since(written)
	toRecord = r.awaitRecordOf(kernelArgument).Sub(written)
	for pool.Spec.Configuration.Name == before.Spec.Configuration.Name {
		pool = next()
	}
	r.awaitRecordOf(pool.Spec.Configuration.Name)

	r.must(operator.MachineConfigs.Delete(r.ctx, config.Name, metav1.DeleteOptions{}))
	for pool.Spec.Paused || pool.Spec.Configuration.Name != before.Spec.Configuration.Name {
		pool = next()
	}
	r.must(r.Stock.WaitIdle(r.ctx))
	r.awaitQuiet()
	return toHold, toRecord
}

// awaitRecordOf gives the time at which the rendered branch was first seen to hold a text.
func (r *rig) awaitRecordOf(wanted string) (seen time.Time) {
	var read string
	r.await("the record of "+wanted, func() bool {
		head := r.git.Head("rendered")
		if head == read {
			return false
		}
		read, seen = head, time.Now()
		return slices.ContainsFunc(slices.Collect(maps.Values(r.git.Files(head))), func(text string) bool { return strings.Contains(text, wanted) })
	})
	return seen
}
