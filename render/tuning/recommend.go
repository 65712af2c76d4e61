package tuning

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
)

// entry is one recommendation of a Tuned.
type entry struct {
	recommendation
	// owner is the Tuned's name, which breaks a tie.
	owner string
	// at has no Object for the operator's own.
	at Field
}

const (
	rolePrefix        = "node-role.kubernetes.io/"
	masterLabel       = rolePrefix + "master"
	controlPlaneLabel = rolePrefix + "control-plane"
	workerLabel       = rolePrefix + "worker"
	infraLabel        = rolePrefix + "infra"
)

func builtInEntries() []*entry {
	privileged := []labelMatch{{Label: new(masterLabel)}, {Label: new(infraLabel)}}
	return []*entry{
		{owner: "default", recommendation: recommendation{Profile: controlPlaneScript, Priority: new(int64(30)), Match: privileged}},
		{owner: "default", recommendation: recommendation{Profile: nodeScript, Priority: new(int64(40))}},
	}
}

// verdict says which of a pool's nodes something is true of.
type verdict int

const (
	never verdict = iota
	// perhaps is for what cannot be told from here, and partly for what is known to be true of some.
	perhaps
	partly
	always
)

// fit is how an entry suits a pool.
type fit struct {
	verdict  verdict
	byLabels bool
}

func (w *world) fitOf(r recommendation, target *pool) fit {
	if len(r.Match) == 0 && r.MachineConfigLabels == nil {
		return fit{verdict: always}
	}
	matched := w.matchPool(r.Match, target)
	if matched != always && r.MachineConfigLabels != nil && w.takesLabels(target, r.MachineConfigLabels) {
		return fit{verdict: always, byLabels: true}
	}
	return fit{verdict: matched}
}

// takesLabels says whether one of the pools of a pool's nodes selects the labels. A custom pool's nodes are workers too.
func (w *world) takesLabels(target *pool, set map[string]string) bool {
	worker := w.pool(mco.WorkerPool)
	isWorkerToo := worker != nil && !mco.IsBuiltIn(target.Name) && w.matchPool([]labelMatch{{Label: new(workerLabel)}}, target) != never
	return target.selects(set) || (isWorkerToo && worker.selects(set))
}

func (w *world) matchPool(matches []labelMatch, target *pool) verdict {
	machines := w.machines[target.Name]
	if len(machines) == 0 {
		return match(matches, func(m labelMatch) verdict { return w.assumeLabel(m, target) })
	}
	least, most := always, never
	for _, machine := range machines {
		one := match(matches, func(m labelMatch) verdict { return hasLabel(m, machine.Labels) })
		least, most = min(least, one), max(most, one)
	}
	if most == always && least != always {
		return partly
	}
	return most
}

// match is true if one of the alternatives holds together with those nested in it.
func match(alternatives []labelMatch, holds func(labelMatch) verdict) verdict {
	best := never
	for _, alternative := range alternatives {
		one := perhaps
		switch {
		case alternative.Label == nil:
			one = always
		case alternative.Type != "pod":
			one = holds(alternative)
		}
		if len(alternative.Match) > 0 {
			one = min(one, match(alternative.Match, holds))
		}
		best = max(best, one)
	}
	return best
}

func hasLabel(m labelMatch, set map[string]string) verdict {
	if value, has := set[*m.Label]; has && (m.Value == nil || *m.Value == value) {
		return always
	}
	return never
}

// assumeLabel judges a label of nodes that cannot be seen, by the pools' node selectors.
func (w *world) assumeLabel(m labelMatch, target *pool) verdict {
	given := labels.Merge(nodeLabels(target), nil)
	isControlPlane := mco.IsControlPlane(target.Name)
	if target.Name == mco.MasterPool {
		given[masterLabel], given[controlPlaneLabel] = "", ""
	} else if !isControlPlane {
		given[workerLabel] = ""
	}
	label := *m.Label
	if _, isGiven := given[label]; isGiven {
		return hasLabel(m, given)
	}
	choosesOtherPool := slices.ContainsFunc(w.pools, func(other *pool) bool { return labels.Set(nodeLabels(other)).Has(label) })
	isRole := strings.HasPrefix(label, rolePrefix)
	switch {
	case label == workerLabel:
		// The control plane of a small cluster runs workloads too.
		return perhaps
	case choosesOtherPool, label == masterLabel, label == controlPlaneLabel, label == infraLabel, isRole && isControlPlane:
		return never
	}
	return perhaps
}

func nodeLabels(p *pool) map[string]string {
	if p.spec.NodeSelector == nil {
		return nil
	}
	return p.spec.NodeSelector.MatchLabels
}

// choice is the TuneD profile that a pool's nodes get.
type choice struct {
	winner *entry
	loaded *loading
	// rivals outrank the winner on some nodes, or may.
	rivals []rival
	// byLabels is set if the winner fits by machineConfigLabels, and sharing lists the pools that select those.
	byLabels bool
	sharing  []*pool
	// leading are the entries whose labels lead to the pool. While there is one, its MachineConfig of arguments stays.
	leading []*entry
}

type rival struct {
	*entry
	loaded  *loading
	verdict verdict
}

// lostRival gives a rival that may have won on the pool's nodes, and whose match the next version of the pool lacks. The pool may be nil.
func (p *pool) lostRival(next *pool) *entry {
	if p == nil {
		return nil
	}
	for _, old := range p.rivals {
		stays := slices.ContainsFunc(next.rivals, func(other rival) bool { return reflect.DeepEqual(other.Match, old.Match) })
		if old.verdict == perhaps && !stays {
			return old.entry
		}
	}
	return nil
}

// writes says whether the operator writes the pool's arguments. The pool may be nil.
func (p *pool) writes() bool {
	return p != nil && p.byLabels && len(p.sharing) == 1 && p.sharing[0] == p
}

func (w *world) choose(target *pool) choice {
	var c choice
	for _, e := range w.entries {
		if e.MachineConfigLabels != nil && target.selects(e.MachineConfigLabels) {
			c.leading = append(c.leading, e)
		}
		if c.winner != nil {
			continue
		}
		fit := w.fitOf(e.recommendation, target)
		isBuiltIn := e.at.Object == nil
		switch {
		case fit.verdict == always:
			c.winner, c.loaded, c.byLabels = e, w.load(e), fit.byLabels
		case fit.verdict != never && !isBuiltIn:
			c.rivals = append(c.rivals, rival{e, w.load(e), fit.verdict})
		}
	}
	for _, other := range w.pools {
		if c.byLabels && other.selects(c.winner.MachineConfigLabels) {
			c.sharing = append(c.sharing, other)
		}
	}
	return c
}

func (w *world) load(e *entry) *loading {
	return load(w.library, option{value: e.Profile, from: []Field{e.at}})
}

// settings lists what TuneD sets at run time on a pool's nodes, as far as objects have a part in it. The pool may be nil.
func (p *pool) settings() []Setting {
	if p == nil {
		return nil
	}
	var settings []Setting
	listed := map[string]bool{}
	add := func(setting Setting) {
		if setting.From.Object != nil && !listed[setting.Name] {
			listed[setting.Name], settings = true, append(settings, setting)
		}
	}
	addScripts := func(l *loading, isCertain bool) {
		for i, s := range slices.Concat(l.scripts, l.perhaps) {
			add(Setting{Name: s.name, Text: s.text, From: s.at, Perhaps: !isCertain || i >= len(l.scripts)})
		}
	}
	add(Setting{Name: "recommend", Text: p.winner.describe(nil), From: p.winner.at})
	addScripts(p.loaded, true)
	for i, rival := range p.rivals {
		add(Setting{Name: fmt.Sprintf("recommend %d, by match", i+1), Text: rival.describe(rival.Match), From: rival.at, Perhaps: true})
		addScripts(rival.loaded, false)
	}
	return settings
}

func (e *entry) describe(matches []labelMatch) string {
	text := "profile: " + e.Profile + "\n"
	// Both hold only strings, numbers and booleans.
	if operand, _ := json.Marshal(e.Operand); string(operand) != "{}" {
		text += "operand: " + string(operand) + "\n"
	}
	if described, _ := json.Marshal(matches); len(matches) > 0 {
		text += "match: " + string(described) + "\n"
	}
	return text
}

// placed gives the profiles and Tuned objects that are meant for a pool of this world, whether they win there or not.
func (w *world) placed() map[decl.Ref]bool {
	placed := map[decl.Ref]bool{}
	for _, pool := range w.pools {
		for _, source := range pool.sources() {
			placed[source.Ref] = true
		}
		for _, e := range w.entries {
			if e.at.Object != nil && w.fitOf(e.recommendation, pool).verdict == always {
				placed[e.at.Object.Ref] = true
			}
		}
	}
	for _, p := range w.profiles {
		placed[p.Ref] = p.pool != nil
	}
	return placed
}

// sources lists the objects that have a say in how the pool is tuned. The pool may be nil.
func (p *pool) sources() []*decl.Object {
	if p == nil {
		return nil
	}
	var objects []*decl.Object
	for _, setting := range p.settings() {
		objects = append(objects, setting.From.Object)
	}
	for _, e := range p.leading {
		objects = append(objects, e.at.Object)
	}
	return decl.IndexOf(objects).Sorted()
}
