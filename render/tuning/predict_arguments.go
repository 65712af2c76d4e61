package tuning

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/generate"
)

// predictArguments gives a pool its MachineConfig of kernel arguments.
func (e *expander) predictArguments(pool *pool) {
	ref, tuned, was := argumentsRef(pool.Name), e.pools[pool.Name], e.before.pool(pool.Name)
	made := output{causes: pool.sources(), fields: map[string][][]Field{}}
	wasProfile := ""
	if was != nil {
		wasProfile = was.winner.Profile
	}
	tuned.KnowsArguments = true
	tuned.Deferred = pool.winner.isDeferred(wasProfile)
	switch {
	case len(pool.leading) == 0:
		e.dropped(pool.Name, ref)
	case pool.writes():
		tuned.ArgumentsConfig = ref.Name
		e.rewriteArguments(pool, was, made)
	default:
		e.keep(ref, made)
	}
	result := e.outputs[ref]
	if result != nil {
		tuned.Arguments = readConfig(result.object).Spec.KernelArguments
	}
	tuned.KnowsArguments = tuned.KnowsArguments && tuned.MayReboot == "" && (result == nil || result.guess == "")
}

// wasLedTo says whether a recommendation's labels led to the pool, or may have.
func (e *expander) wasLedTo(pool string) bool {
	was, standing := e.before.pool(pool), e.standing[argumentsRef(pool)]
	return (was != nil && len(was.leading) > 0) || (standing != nil && IsOutput(standing) && (e.isUnsettled(pool) || e.unsettled[decl.PoolRef(pool)]))
}

func (e *expander) argumentsOf(l *loading, machine hardware) []string {
	return textsOf(commandLine(l.scripts, machine, e.release.Tuning))
}

func (e *expander) rewriteArguments(pool, was *pool, made output) {
	ref, tuned, machine := argumentsRef(pool.Name), e.pools[pool.Name], e.hardwareOf(pool.Name)
	traced := commandLine(pool.loaded.scripts, machine.hardware, e.release.Tuning)
	for _, argument := range traced {
		made.fields[argument.text] = append(made.fields[argument.text], narrowed(argument))
	}
	traceRemovals(pool, &made)
	wanted, labels := textsOf(traced), pool.winner.MachineConfigLabels
	standing := cmp.Or(readConfig(e.standing[ref]), &config{MachineConfig: &mcfgv1.MachineConfig{}})
	live, stands := standing.Spec.KernelArguments, e.standing[ref] != nil
	why, hidden := e.hiddenIn(pool.loaded, machine.hardware)
	tuned.Hidden = digest(slices.Concat(hidden, pool.loaded.layout(), e.onEachVendor(pool.loaded, machine)))

	hasLabels := !stands || maps.Equal(standing.Labels, labels)
	isWritten := fits(wanted, live)
	if why != "" {
		isWritten = len(surplus(slices.DeleteFunc(slices.Clone(wanted), isUnknown), live)) == 0
	}
	tuned.KnowsArguments = why == "" && !slices.ContainsFunc(wanted, isUnknown)
	if !isWritten || !hasLabels {
		e.behind[pool.Name] = append(e.behind[pool.Name], ref)
	}
	resumes := e.before.stallOf(was) != "" && tuned.Stall == ""
	// An edit of the pool alone, as of its labels when it is adopted, leaves what was written for it in force.
	awaitsPool := e.unsettled[pool.Ref] && (!stands || !hasLabels)
	isSettled := was.writes() && !resumes && !awaitsPool && !e.isUnsettled(pool.Name)
	var old, oldHidden []string
	oldWhy := ""
	if isSettled {
		old = e.argumentsOf(was.loaded, machine.hardware)
		oldWhy, oldHidden = e.hiddenIn(was.loaded, machine.hardware)
	}
	if !slices.Equal(hidden, oldHidden) {
		tuned.MayReboot = cmp.Or(why, oldWhy)
	}
	tuned.SecondReboot = e.offlineReboot(pool, was)

	isUnchanged := isSettled && slices.Equal(old, wanted) && maps.Equal(was.winner.MachineConfigLabels, labels)
	if isUnchanged && !slices.Equal(e.onEachVendor(was.loaded, machine), e.onEachVendor(pool.loaded, machine)) {
		tuned.MayReboot = "the kernel arguments change on some processors, and " + lacksHardware(pool)
	}
	// The rules can call an edit idle only if they show the whole line.
	showsWholeLine := why == "" && isWritten
	if isUnchanged && !showsWholeLine && !slices.Equal(was.loaded.layout(), pool.loaded.layout()) {
		tuned.MayReboot = cmp.Or(tuned.MayReboot, why, "the options under [bootloader] change, and poolsync's rules do not give the live "+ref.String())
	}
	isCurrent := !isSettled && hasLabels && e.guessed[ref] == "" && fits(wanted, live)
	if isUnchanged || isCurrent || (!stands && len(wanted) == 0) {
		e.keep(ref, made)
		return
	}
	made.guess = cmp.Or(why, e.doubtArguments(pool, wanted, isSettled && fits(old, live)))
	if isSettled && e.liveArguments(pool.Name) != nil && !slices.Equal(old, live) {
		wanted = carryOver(live, old, wanted)
	}
	if tuned.Deferred && !slices.Equal(wanted, live) {
		tuned.SecondReboot = pool.winner.at.Object.String() + " is deferred, so each node works out the new kernel arguments only after a restart, and then reboots for them"
		made.guess = pool.winner.at.Object.String() + " is deferred, so the operator writes the arguments only after the nodes have restarted"
	}
	config := *standing.MachineConfig
	if !stands {
		config.TypeMeta = metav1.TypeMeta{APIVersion: mcfgv1.GroupVersion.String(), Kind: decl.KindMachineConfig}
		config.ObjectMeta = metav1.ObjectMeta{Name: ref.Name, Annotations: map[string]string{mco.TunedVersionAnnotation: e.release.Name}}
	}
	config.Labels, config.Spec.KernelArguments = labels, wanted
	made.object = generate.AsObject(&config)
	e.outputs[ref] = &made
}

// traceRemovals notes the options that take an argument away, and the recommendation that may take any.
func traceRemovals(pool *pool, made *output) {
	made.removals, made.recommended = map[string][]Field{}, pool.winner.at
	for _, script := range pool.loaded.scripts {
		for _, section := range script.sections {
			for _, option := range section.all() {
				if unwanted, removes := strings.CutPrefix(option.value, "-"); removes && section.isBootloader() {
					for _, word := range SplitArguments(unwanted) {
						made.removals[nameOf(word)] = option.from
					}
				}
			}
		}
	}
}

// narrowed gives an argument's fields, with the entry of additionalKernelArgs in place of the whole list.
func narrowed(a argument) []Field {
	fields := slices.Clone(a.from)
	for i, field := range fields {
		if !slices.Contains(field.Path, "additionalKernelArgs") {
			continue
		}
		entries, _ := field.valueIn(field.Object).([]any)
		at := slices.IndexFunc(entries, func(entry any) bool { return slices.Contains(SplitArguments(fmt.Sprint(entry)), a.text) })
		if at >= 0 {
			fields[i].Path = append(slices.Clone(field.Path), strconv.Itoa(at))
		}
	}
	return fields
}

func lacksHardware(p *pool) string {
	return "the hardware of pool " + p.Name + " is not known: it has no tuned node and no annotation " + HardwareAnnotation
}

// doubtArguments says why predicted arguments are not exact, or gives "". isProven says that the rules give the live ones.
func (e *expander) doubtArguments(pool *pool, wanted []string, isProven bool) string {
	ref, isGenerated := argumentsRef(pool.Name), pool.loaded.isGenerated()
	unknown := slices.IndexFunc(wanted, isUnknown)
	switch {
	case isGenerated && e.hardwareOf(pool.Name).isGuessed:
		return lacksHardware(pool) + ", so the kernel arguments are a guess"
	case unknown >= 0 && strings.HasSuffix(wanted[unknown], intelDefault):
		return "the processor generation of pool " + pool.Name + " is not known: give it as generation= in the annotation " + HardwareAnnotation
	case unknown >= 0:
		return "a kernel argument of pool " + pool.Name + " holds a function or a variable that only a node can work out"
	case !isProven && e.liveArguments(pool.Name) != nil:
		return "poolsync's rules for OpenShift " + e.release.Name + " do not give the live " + ref.String() + ", or the operator has yet to finish"
	case isGenerated && !slices.ContainsFunc(e.before.pools, e.provesArguments):
		return "no pool has arguments from a PerformanceProfile yet, to test poolsync's rules on"
	}
	return ""
}

func (e *expander) provesArguments(was *pool) bool {
	live := e.liveArguments(was.Name)
	return live != nil && was.writes() && was.loaded.isGenerated() && fits(e.argumentsOf(was.loaded, e.hardwareOf(was.Name).hardware), live)
}

// fits says whether live arguments are the predicted ones, as far as those are known.
func fits(predicted, live []string) bool {
	return slices.EqualFunc(predicted, live, func(ours, theirs string) bool {
		known, _, isPartial := strings.Cut(ours, "${")
		return ours == theirs || (isPartial && strings.HasPrefix(theirs, known))
	})
}

// carryOver makes the change from old to wanted in live arguments that the rules do not give word for word.
func carryOver(live, old, wanted []string) []string {
	if fits(old, live) {
		carried := slices.Clone(wanted)
		for i, argument := range carried {
			if at := slices.Index(old, argument); at >= 0 {
				carried[i] = live[at]
			}
		}
		return carried
	}
	carried, added := slices.Clone(live), surplus(wanted, old)
	for _, gone := range surplus(old, wanted) {
		at := slices.Index(carried, gone)
		if at < 0 {
			at = slices.IndexFunc(carried, func(argument string) bool { return nameOf(argument) == nameOf(gone) })
		}
		successor := slices.IndexFunc(added, func(argument string) bool { return nameOf(argument) == nameOf(gone) })
		switch {
		case at >= 0 && successor >= 0:
			carried[at] = added[successor]
			added = slices.Delete(added, successor, successor+1)
		case at >= 0:
			carried = slices.Delete(carried, at, at+1)
		}
	}
	for _, argument := range added {
		carried = slices.Insert(carried, placeFor(argument, wanted, carried), argument)
	}
	if slices.Equal(carried, live) && !slices.Equal(old, wanted) {
		// The change is one that cannot be placed, as of the order. It must not look like none.
		return wanted
	}
	return carried
}

// placeFor gives the index in a line that follows the argument's nearest predecessor among those wanted.
func placeFor(argument string, wanted, line []string) int {
	for _, earlier := range slices.Backward(wanted[:slices.Index(wanted, argument)]) {
		if at := slices.Index(line, earlier); at >= 0 && !slices.Contains(line[at+1:], earlier) {
			return at + 1
		}
	}
	return len(line)
}

func nameOf(argument string) string {
	name, _, _ := strings.Cut(argument, "=")
	return name
}

// surplus gives the arguments that are left once each of the others has cancelled one.
func surplus(arguments, others []string) []string {
	count := map[string]int{}
	for _, other := range others {
		count[other]++
	}
	return slices.DeleteFunc(slices.Clone(arguments), func(argument string) bool {
		count[argument]--
		return count[argument] >= 0
	})
}

// onEachVendor gives the command lines of all vendors if the vendor is a guess.
func (e *expander) onEachVendor(l *loading, machine *knownHardware) []string {
	if !machine.isGuessed || !l.isGenerated() {
		return nil
	}
	var lines []string
	for _, vendor := range vendors {
		candidate := machine.hardware
		candidate.vendor = vendor
		lines = append(lines, strings.Join(e.argumentsOf(l, candidate), " "))
	}
	return lines
}

// hiddenIn says why some of the arguments cannot be seen, and lists all that those may depend on.
func (e *expander) hiddenIn(l *loading, machine hardware) (why string, texts []string) {
	hide := func(reason, text string) { why, texts = cmp.Or(why, reason), append(texts, text) }
	for _, include := range l.computed {
		hide("an include holds a function, which poolsync never runs", include.value)
	}
	for _, include := range l.missing {
		hide(fmt.Sprintf("the TuneD profile %.80q is not known here", include.value), include.value)
	}
	for _, name := range l.replaced {
		hide("a Tuned replaces TuneD's own profile "+name+", on which that of a PerformanceProfile is built", name)
	}
	for _, s := range l.scripts {
		switch {
		case slices.ContainsFunc(s.sections, func(part *section) bool { return part.isBootloader() && part.asksMachine() }):
			hide(fmt.Sprintf("the TuneD profile %.80q sets kernel arguments only on machines that fit a pattern", s.name), "a pattern")
		case s.hasHiddenArguments:
			hide("TuneD's own profile "+s.name+" adds kernel arguments that poolsync does not model", s.name)
		case s.broken != nil:
			hide(fmt.Sprintf("the TuneD profile %.80q does not parse", s.name), s.text)
		case s.generatedBy != nil && e.release.Tuning.MayHaveMoreFields:
			for _, text := range unknownFields(s.generatedBy) {
				hide(s.generatedBy.String()+" has a field that poolsync does not know", text)
			}
		}
	}
	if why == "" {
		return "", nil
	}
	for i, s := range slices.Concat(l.scripts, l.perhaps) {
		for _, section := range s.sectionsOn(machine, e.release.Tuning) {
			for _, option := range section.all() {
				// What only adds words to the line is seen.
				isSeen := i < len(l.scripts) && (option.onlyAdds() || s.generatedBy != nil)
				if section.name == variablesSection || (section.isBootloader() && !isSeen) {
					texts = append(texts, option.name+"="+option.value)
				}
			}
		}
	}
	return why, texts
}

func unknownFields(p *profile) []string {
	var whole any
	_ = json.Unmarshal(p.JSON, &whole) // An Object's JSON is valid.
	var texts []string
	for _, unknown := range document.ShapeOf[profileSpec]().Unknown(document.Get[any](whole, "spec")) {
		texts = append(texts, fmt.Sprint(unknown.Field, unknown.Value))
	}
	for _, key := range slices.Sorted(maps.Keys(p.Annotations)) {
		if strings.HasPrefix(key, profilePrefix) && !slices.Contains(knownAnnotations, key) {
			texts = append(texts, key+"="+p.Annotations[key])
		}
	}
	return texts
}

// offlineReboot announces the reboot that follows a change of the offlined CPUs.
func (e *expander) offlineReboot(pool, was *pool) string {
	p, old := e.next.profileOf(pool), cmp.Or(e.before.profileOf(was), &profile{})
	if p == nil || p.idle != "" || !pool.loaded.isGenerated() || p.offlined.String() == old.offlined.String() {
		return ""
	}
	return "cpu.offlined of " + p.String() + " takes effect only after the reboot, and the kernel arguments then change again"
}
