package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
)

const currentConfigKey = "machineconfiguration.openshift.io/currentConfig"

// proposal is all that the pull requests of one story edit.
type proposal struct {
	// server costs a reboot, or a restart under the disruption policy. signatures costs a reload.
	server, signatures int
	cheap              bool
	// hold is the part of the rollout policy that keeps the workers waiting, if any.
	hold string
}

func (p proposal) files() files {
	action := "{type: Reboot}"
	if p.cheap {
		action = "{type: Restart, restart: {serviceName: chronyd.service}}"
	}
	policy := map[string][]string{"window": closedWindow, "approval": {"approval", "always"}}[p.hold]
	return with(timeServer(fmt.Sprint("ntp", p.server)), partialPool("worker", "maxUnavailable: 2", policy...), files{
		"signatures.yaml": machineConfig("51-worker-signatures", "worker", "/etc/containers/registries.d/site.yaml", fmt.Sprintf("# %d\n", p.signatures)),
		"disruption.yaml": "{apiVersion: operator.openshift.io/v1, kind: MachineConfiguration, metadata: {name: cluster}, " +
			"spec: {nodeDisruptionPolicy: {files: [{path: " + chrony + ", actions: [" + action + "]}]}}}\n",
	})
}

func (p proposal) edited(random *rand.Rand) proposal {
	for was := p; p == was; {
		p.server ^= random.IntN(2)
		p.signatures ^= random.IntN(3) / 2
		p.cheap = p.cheap != (random.IntN(4) == 0)
		if random.IntN(2) == 0 {
			p.hold = []string{"", "window", "approval"}[random.IntN(3)]
		}
	}
	return p
}

// plannedForWorkers gives the action of a plan, "unknown", or "" if it adds nothing.
func (w *world) plannedForWorkers(p *process) string {
	var plan struct {
		Pools   []struct{ Name, Action string }
		Unknown bool
	}
	w.must(json.Unmarshal([]byte(p.exits(0).stdout.String()), &plan))
	action := ""
	for _, pool := range plan.Pools {
		if pool.Name == "worker" {
			action = pool.Action
		}
	}
	if plan.Unknown && action != "reboot" {
		return "unknown"
	}
	return action
}

// Each sync runs until nothing more happens by itself, so whatever follows a merge is that merge's doing.
func TestPlanForeseesWhatAMergeDoesToWhatWaits(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		story := []proposal{
			{server: 1, hold: "window"},
			{server: 0, hold: "window"}, // a revert of what never ran
			{server: 1, hold: "window"},
			{server: 1}, // the window goes
			{server: 0, cheap: true, hold: "approval"},
			{server: 0}, // the approval and the disruption policy go
		}
		random := rand.New(rand.NewPCG(14, uint64(len(mode))))
		for range 4 {
			story = append(story, story[len(story)-1].edited(random))
		}
		w := managed(t, mode, workers(2), proposal{}.files())
		nodes := w.Daemon.Members("worker")
		for step, next := range story {
			w.propose(next.files(), nil)
			plans := map[string]string{
				"the branch":  w.plannedForWorkers(w.start("plan", "--against", "main", "-o", "json")),
				"the cluster": w.plannedForWorkers(w.admin("plan", "--against", "main", "-o", "json")),
			}

			reboots, config := w.Daemon.Reboots(nodes...), w.node(nodes[0]).Annotations[currentConfigKey]
			w.Git.Push(next.files())
			w.sync("--wait").exits(0)
			rebooted, moved := w.Daemon.Reboots(nodes...) > reboots, w.node(nodes[0]).Annotations[currentConfigKey] != config
			for source, planned := range plans {
				mayReboot := planned == "reboot" || planned == "unknown"
				tooLittle := (rebooted && !mayReboot) || (moved && planned == "")
				// What a hold keeps back has not happened yet, and cannot be compared.
				tooMuch := next.hold == "" && ((mayReboot && !rebooted) || (planned != "" && !moved))
				revertCosts := step == 1 && planned != ""
				if tooLittle || tooMuch || revertCosts {
					t.Errorf("step %d, to %+v: the plan from %s said %q; the nodes moved: %t, and rebooted: %t", step, next, source, planned, moved, rebooted)
				}
			}
		}
	})
}
