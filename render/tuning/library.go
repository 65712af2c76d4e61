package tuning

import (
	"maps"
	"slices"
	"strings"
	"unicode"
)

// script is a TuneD profile. The word profile alone means a PerformanceProfile here.
type script struct {
	name string
	// at is where it comes from. Its Object is nil for one of TuneD's own.
	at Field
	// text is what TuneD reloads for. That of a generated one only lists what goes into it.
	text     string
	sections []*section
	broken   *syntaxError
	// generatedBy has the bootloader's options, which depend on the hardware.
	generatedBy *profile
	// hasHiddenArguments is set for one of TuneD's own whose arguments are not modelled.
	hasHiddenArguments bool
}

func (s *script) includes() option {
	for _, section := range s.sections {
		if section.name == mainSection {
			return section.byName["include"]
		}
	}
	return option{}
}

// TuneD's own profiles, by what they add to the kernel's command line.
var (
	shippedWithoutArguments = strings.Fields(`accelerator-performance atomic-guest atomic-host balanced balanced-battery default desktop
		desktop-powersave enterprise-storage hpc-compute laptop-ac-powersave laptop-battery-powersave latency-performance mssql
		network-throughput optimize-serial-console oracle postgresql powersave sap-hana sap-netweaver server-powersave
		spectrumscale-ece spindown-disk throughput-performance virtual-guest virtual-host`)
	shippedWithArguments = strings.Fields(`aws cpu-partitioning cpu-partitioning-powersave intel-sst network-latency realtime
		realtime-virtual-guest realtime-virtual-host sap-hana-kvm-guest`)
)

const (
	nodeScript         = "openshift-node"
	controlPlaneScript = "openshift-control-plane"
)

// shipped gives a profile that every node has, or nil.
func shipped(name string) *script {
	switch {
	case name == nodeScript, name == controlPlaneScript:
		return including(name, "openshift")
	case name == "openshift":
		// A Tuned may supply a profile for the cloud provider, which then reaches every node.
		return including(name, "-provider-${f:provider}")
	case slices.Contains(shippedWithoutArguments, name):
		return &script{name: name}
	case slices.Contains(shippedWithArguments, name):
		return &script{name: name, hasHiddenArguments: true}
	}
	return nil
}

func including(name, parents string) *script {
	main := &section{name: mainSection}
	main.set(option{name: "include", value: parents})
	return &script{name: name, sections: []*section{main}}
}

// loading is the profiles that TuneD reads for one recommendation.
type loading struct {
	library map[string]*script
	visited map[string]bool
	// scripts have parents before their children.
	scripts []*script
	// perhaps are those that a function in an include may name.
	perhaps []*script
	// computed are the includes that hold a function, and missing those that name nothing.
	computed, missing []option
	// replaced names those of underGenerated for which a Tuned has a text of its own.
	replaced []string
	// sequence has all of these in the order of loading, with a stand-in for each include that names no known text.
	sequence []*script
}

// underGenerated are TuneD's own profiles from which a generated one takes its first arguments and its variables.
var underGenerated = []string{"latency-performance", "network-latency", "cpu-partitioning"}

func load(library map[string]*script, recommended option) *loading {
	l := &loading{library: library, visited: map[string]bool{}}
	for name := range strings.FieldsSeq(recommended.value) {
		l.visit(name, recommended.from, &l.scripts)
	}
	// What is certain comes first, so that no guess takes its place.
	for _, name := range underGenerated {
		if library[name] != nil && l.isGenerated() {
			l.replaced = append(l.replaced, name)
			l.visit(name, recommended.from, &l.perhaps)
		}
	}
	for i := 0; i < len(l.computed); i++ {
		for _, name := range l.candidates(l.computed[i].value) {
			l.visit(name, l.computed[i].from, &l.perhaps)
		}
	}
	return l
}

func (l *loading) visit(name string, from []Field, into *[]*script) {
	name, isOptional := strings.CutPrefix(name, "-")
	if isUnknown(name) {
		if !isOptional || len(l.candidates(name)) > 0 {
			l.computed = append(l.computed, option{value: name, from: from})
			l.sequence = append(l.sequence, &script{name: name, hasHiddenArguments: true})
		}
		return
	}
	// A Tuned's profile hides its namesake among TuneD's own, and can include it.
	found, key := l.library[name], name
	if found == nil || l.visited[key] {
		found, key = shipped(name), "/"+name
	}
	if found == nil || l.visited[key] {
		if found == nil && l.library[name] == nil && !isOptional {
			l.missing = append(l.missing, option{value: name, from: from})
			l.sequence = append(l.sequence, &script{name: name, hasHiddenArguments: true})
		}
		return
	}
	l.visited[key] = true
	parents := found.includes()
	for _, parent := range splitOutside(parents.value, func(r rune) bool { return r == ',' || r == ';' }) {
		l.visit(strings.TrimSpace(parent), parents.from, into)
	}
	*into, l.sequence = append(*into, found), append(l.sequence, found)
}

// layout lists the bootloader's options as they are written, among the profiles that have options of their own.
// An option's name and place decide which of those it overrides or removes, even if its own words stay.
func (l *loading) layout() []string {
	var texts []string
	for _, s := range l.sequence {
		if s.hasHiddenArguments || s.generatedBy != nil {
			texts = append(texts, s.name)
		}
		for _, section := range s.sections {
			if !section.isBootloader() {
				continue
			}
			for _, option := range section.all() {
				texts = append(texts, "["+section.name+"] "+option.name+"="+unseenPart(option))
			}
		}
	}
	return texts
}

// unseenPart leaves out the words that an option adds, since the command line shows those.
func unseenPart(o option) string {
	if o.onlyAdds() {
		return ""
	}
	return strings.Join(strings.Fields(o.value), " ")
}

// candidates names the Tuned objects' profiles that an include with a function may turn out to mean.
func (l *loading) candidates(include string) []string {
	prefix, _, _ := strings.Cut(include, "${")
	all := slices.Sorted(maps.Keys(l.library))
	// A function mostly picks among names that it spells out.
	spelled := strings.FieldsFunc(include, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.", r)
	})
	named := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		return !slices.Contains(spelled, name) && (prefix == "" || !strings.HasPrefix(name, prefix))
	})
	if len(named) == 0 && prefix == "" {
		return all
	}
	return named
}

func (l *loading) has(name string) bool {
	return slices.ContainsFunc(slices.Concat(l.scripts, l.perhaps), func(s *script) bool { return s.name == name })
}

// isUnknown says whether a text holds a function, or a variable that has no known value.
func isUnknown(text string) bool { return strings.Contains(text, "${") }

// splitOutside splits at separators that stand neither in double quotes nor in ${…}, and gives no empty part.
func splitOutside(text string, isSeparator func(rune) bool) []string {
	var parts []string
	start, depth, isQuoted := 0, 0, false
	for i, r := range text {
		switch {
		case strings.HasPrefix(text[i:], "${"):
			depth++
		case r == '}' && depth > 0:
			depth--
		case r == '"' && depth == 0:
			isQuoted = !isQuoted
		case isSeparator(r) && depth == 0 && !isQuoted:
			parts, start = append(parts, text[start:i]), i+len(string(r))
		}
	}
	return slices.DeleteFunc(append(parts, text[start:]), func(part string) bool { return strings.TrimSpace(part) == "" })
}
