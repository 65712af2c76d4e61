package tuning

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/generate"
)

// expander is one expansion under way.
type expander struct {
	run           *generate.Run
	release       *mco.Release
	declared      decl.Index
	machines      map[string][]decl.Machine
	isPartitioned bool

	// standing are the operator's objects as they are, and guessed says which of them an earlier render only guessed.
	standing decl.Index
	guessed  map[decl.Ref]string
	// configs are those that are a profile's MachineConfig, read.
	configs []*config
	// unsettled are the inputs of which the operator's objects may show another version.
	unsettled map[decl.Ref]bool
	// names holds all that the operator's objects are or were called.
	names map[decl.Ref]bool

	before, next *world
	hardware     map[string]*knownHardware
	// selectors spares each pool the reading of every KubeletConfig.
	selectors map[*decl.Object]map[string]string
	outputs   map[decl.Ref]*output
	// behind holds, by pool, the objects that are not as the rules give them.
	behind map[string][]decl.Ref
	pools  map[string]*Pool
}

func newExpander(run *generate.Run, objects, declared []*decl.Object) *expander {
	facts := cmp.Or(run.Facts.Tuning, &decl.Tuning{})
	e := &expander{
		run: run, release: run.Release, declared: decl.IndexOf(declared), machines: facts.Machines,
		standing: decl.Index{}, guessed: map[decl.Ref]string{}, unsettled: map[decl.Ref]bool{}, names: map[decl.Ref]bool{},
		selectors: map[*decl.Object]map[string]string{},
		hardware:  map[string]*knownHardware{}, outputs: map[decl.Ref]*output{}, behind: map[string][]decl.Ref{}, pools: map[string]*Pool{},
	}
	maps.Copy(e.guessed, facts.Guessed)
	for _, ref := range facts.Changing {
		e.unsettled[ref] = true
	}
	seen := decl.IndexOf(facts.Seen).Sorted()
	e.findStanding(objects, seen, facts)
	if run.Facts.Tuning == nil && len(e.standing) > 0 {
		seen = e.assumeSeen(objects)
	}
	for _, object := range e.standing.Sorted() {
		if read := readConfig(object); read != nil && read.ignition != nil {
			e.configs = append(e.configs, read)
			e.isPartitioned = e.isPartitioned || read.has(pinningPath)
		}
	}
	if controller := run.Controller; controller != nil && controller.Value.Spec.Infra != nil {
		e.isPartitioned = e.isPartitioned || controller.Value.Spec.Infra.Status.CPUPartitioning == configv1.CPUPartitioningAllNodes
	}
	e.before = e.newWorld(seen, nil)
	e.next = e.newWorld(objects, e.before)
	for _, pool := range slices.Concat(e.before.pools, e.next.pools) {
		ref := argumentsRef(pool.Name)
		if next := e.next.pool(pool.Name); (next == nil || len(next.leading) == 0) && !e.wasLedTo(pool.Name) {
			// It is no concern of the operator's, whatever its name.
			delete(e.names, ref)
			delete(e.standing, ref)
		}
	}
	return e
}

func (e *expander) isDeclared(ref decl.Ref) bool { return e.declared[ref] != nil }

// findStanding goes by name, as the operator does: an export and an older record have no owner references.
func (e *expander) findStanding(objects, seen []*decl.Object, facts *decl.Tuning) {
	inputs := slices.Clone(facts.Changing)
	for _, object := range slices.Concat(objects, seen) {
		inputs = append(inputs, object.Ref)
	}
	for _, ref := range inputs {
		switch p := (profile{Object: &decl.Object{Ref: ref}}); ref.Kind {
		case decl.KindPerformanceProfile:
			e.names[p.configRef()], e.names[p.kubeletRef()] = true, true
			e.names[decl.Ref{Kind: decl.KindTuned, Namespace: mco.TuningNamespace, Name: p.tunedName()}] = true
		case decl.KindPool:
			e.names[argumentsRef(ref.Name)] = true
		}
	}
	for _, object := range slices.Concat(objects, facts.Made) {
		if e.names[object.Ref] && object.Kind != decl.KindTuned {
			e.standing[object.Ref] = object
		}
	}
}

// assumeSeen is for facts that hold the operator's objects, but not what it made them of.
func (e *expander) assumeSeen(objects []*decl.Object) []*decl.Object {
	if e.run.Facts.Source != decl.FromBranch {
		// In an export, the profile may be the edit under review.
		for _, object := range objects {
			e.unsettled[object.Ref] = isInput(object)
		}
		return nil
	}
	// An earlier release's record withholds their text, so they can only be taken to be those of the declarations.
	for ref := range e.standing {
		e.guessed[ref] = "the rendered branch does not yet record what " + ref.String() + " was made of"
	}
	return slices.DeleteFunc(slices.Clone(objects), func(object *decl.Object) bool {
		return object.Kind == decl.KindPerformanceProfile && e.standing[(&profile{Object: object}).configRef()] == nil
	})
}

func (e *expander) predict() {
	for _, pool := range e.next.pools {
		e.pools[pool.Name] = &Pool{Profile: pool.winner.Profile, Stall: e.next.stallOf(pool)}
		e.predictArguments(pool)
	}
	for _, p := range e.next.profiles {
		e.predictConfig(p)
		e.predictKubelet(p)
	}
	// What is left of the operator's objects has lost its profile or its pool.
	for _, was := range e.before.profiles {
		if e.next.profile(was.Name) == nil && was.pool != nil {
			e.dropped(was.pool.Name, was.configRef(), was.kubeletRef())
		}
	}
	for _, object := range e.standing.Sorted() {
		owner := generate.Owner(object)
		if e.outputs[object.Ref] != nil || !e.unsettled[owner] || e.before.profile(owner.Name) != nil {
			continue
		}
		for _, pool := range e.next.pools {
			if e.next.reaches(object, pool) {
				e.dropped(pool.Name, object.Ref)
			}
		}
	}
}

func (e *expander) dropped(pool string, refs ...decl.Ref) {
	for _, ref := range refs {
		if e.standing[ref] != nil {
			e.behind[pool] = append(e.behind[pool], ref)
		}
	}
}

// keep lets one of the operator's objects stand as it is, if it is there.
func (e *expander) keep(ref decl.Ref, made output) {
	if made.object, made.guess = e.standing[ref], cmp.Or(made.guess, e.guessed[ref]); made.object != nil {
		e.outputs[ref] = &made
	}
}

func (e *expander) result(objects []*decl.Object) *Expansion {
	x := &Expansion{Pools: map[string]*Pool{}, outputs: e.outputs, declared: e.declared, placed: e.next.placed(), After: &decl.Tuning{Machines: e.machines}}
	for _, object := range objects {
		switch {
		case e.names[object.Ref], object.Kind == decl.KindTuned && IsOutput(object):
			x.Replaced = append(x.Replaced, object)
			continue
		case object.Kind == decl.KindPool, isInput(object):
			x.After.Seen = append(x.After.Seen, object)
		}
		x.Objects = append(x.Objects, object)
	}
	for _, ref := range slices.SortedFunc(maps.Keys(e.outputs), decl.CompareRefs) {
		made := e.outputs[ref]
		x.After.Made = append(x.After.Made, made.object)
		if made.guess != "" {
			if x.After.Guessed == nil {
				x.After.Guessed = map[decl.Ref]string{}
			}
			x.After.Guessed[ref] = made.guess
		}
	}
	x.Objects = decl.IndexOf(slices.Concat(x.Objects, x.After.Made)).Sorted()
	for _, pool := range e.next.pools {
		if tuned := e.describe(pool, x.After.Made); len(tuned.Sources)+len(tuned.Behind) > 0 {
			x.Pools[pool.Name] = tuned
		}
	}
	return x
}

// describe completes what is said of a pool, given all of the operator's objects.
func (e *expander) describe(pool *pool, made []*decl.Object) *Pool {
	tuned, was := e.pools[pool.Name], e.before.pool(pool.Name)
	sources := slices.Concat(pool.sources(), was.sources())
	for _, object := range made {
		if output := e.outputs[object.Ref]; e.next.reaches(object, pool) {
			tuned.Made = append(tuned.Made, object)
			sources = append(sources, output.causes...)
		}
	}
	for _, p := range e.before.profiles {
		for _, ref := range []decl.Ref{p.configRef(), p.kubeletRef()} {
			if object := e.standing[ref]; object != nil && e.next.reaches(object, pool) {
				sources = append(sources, p.Object)
			}
		}
	}
	if p := e.next.profileOf(pool); p != nil {
		sources = append(sources, p.Object)
	}
	for _, source := range decl.IndexOf(sources).Sorted() {
		if isInput(source) {
			tuned.Sources = append(tuned.Sources, source.Ref)
		}
	}
	// Without the nodes' labels, nothing tells whether that rival is why the operator is behind.
	if gone := was.lostRival(pool); gone != nil && len(e.behind[pool.Name]) > 0 {
		tuned.MayReboot = cmp.Or(tuned.MayReboot, fmt.Sprintf("the TuneD profile %.80q no longer wins by match, so the operator may write what it has held back", gone.Profile))
		tuned.Hidden += " unblocked"
	}
	tuned.Behind, tuned.Provisional = e.behind[pool.Name], e.missingFacts(tuned)
	tuned.Settings = pool.settings()
	for i, setting := range tuned.Settings {
		tuned.Settings[i].IsDeclared = e.isDeclared(setting.From.Object.Ref)
	}
	tuned.Runtime = digestOfSettings(tuned.Settings)
	tuned.Reloads = tuned.Runtime != digestOfSettings(was.settings())
	return tuned
}

// missingFacts joins the reasons for which a pool's objects are guesses.
func (e *expander) missingFacts(tuned *Pool) string {
	var reasons []string
	ofKubelet := ""
	for _, object := range tuned.Made {
		switch guess := e.outputs[object.Ref].guess; {
		case object.Kind == decl.KindKubeletConfig:
			ofKubelet = cmp.Or(ofKubelet, guess)
		case guess != "" && !slices.Contains(reasons, guess):
			reasons = append(reasons, guess)
		}
	}
	// What leaves a KubeletConfig in doubt mostly does so with the rest, and adds nothing then.
	return cmp.Or(strings.Join(reasons, "; "), ofKubelet, tuned.MayReboot)
}

// reaches says whether one of the operator's objects is in a pool's render.
func (w *world) reaches(object *decl.Object, target *pool) bool {
	if object.Kind == decl.KindKubeletConfig {
		if w.selectors[object] == nil {
			w.selectors[object] = readKubelet(object).selector
		}
		return w.kubeletReaches(w.selectors[object], target)
	}
	return target.selects(object.Labels)
}

func digestOfSettings(settings []Setting) string {
	var texts []string
	for _, setting := range settings {
		texts = append(texts, setting.Name, setting.Text)
	}
	return digest(texts)
}

// digest gives "" for nothing.
func digest(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return fmt.Sprintf("%x", sum[:16])
}
