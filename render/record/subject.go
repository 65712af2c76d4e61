package record

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/withhold"
)

const mostListed = 20

// event is what happens to one or more pools.
type event struct {
	pools []string
	// nodes is negative when it is not known.
	nodes int
	// some is set if part of the nodes have the render already.
	some bool
	// upgrade is the release that the new render brings, if another.
	upgrade string
	// what is set for an event that is not a change of render.
	what string
	diff.Difference
}

// Subject gives the commit message for going from one render to the next. It says what will
// happen to the nodes as the status last saw them; only an outcome says what did.
func Subject(previous fs.FS, next map[string][]byte, r *render.Result) (subject, body string) {
	var events []event
	var others []string
	if previous != nil {
		ours, _ := Is(previous)
		// A status may have been recorded before any render.
		_, noRender := fs.Stat(previous, path.Clean(clusterDir))
		if !ours || noRender != nil {
			previous = nil
		}
	}
	if previous == nil {
		for _, pool := range r.Pools {
			events = append(events, event{pools: []string{pool.Object.Name}, what: "record the first render"})
		}
	} else {
		events = poolEvents(previous, next, r)
		others = changedByOthers(previous, next, r, events)
	}
	redact := withhold.NewRedactor(r).Redact
	var lines []string
	for at := range events {
		e := &events[at]
		e.Changes = withArgumentsPaired(e.Changes)
		for i := range e.Changes {
			e.Changes[i].Path = inert(redact(e.Changes[i].Path))
		}
		lines = append(append(lines, e.details()...), "")
	}
	subject = headline(merged(events))
	if len(others) > 0 {
		var names []string
		for _, name := range others {
			names = append(names, othersName(name))
		}
		lines = append(lines, "Changed by others: "+strings.Join(names, ", "))
	}
	for i, line := range lines {
		lines[i] = oneLine(redact(line), 4*longestSubject)
	}
	subject = oneLine(redact(subject), longestSubject)
	if i := slices.IndexFunc(events, func(e event) bool { return e.upgrade != "" }); i >= 0 {
		subject += " (changed by others: an upgrade to " + oneLine(inert(events[i].upgrade), longestSubject/2) + ")"
	} else if len(others) > 0 {
		subject += " (changed by others: " + oneLine(redact(andMore(others)), longestSubject/2) + ")"
	}
	return subject, strings.TrimSpace(strings.Join(lines, "\n"))
}

func poolEvents(previous fs.FS, next map[string][]byte, r *render.Result) []event {
	var events []event
	status, _ := ReadStatus(previous) // without one, the nodes are taken to run the previous render
	for _, pool := range r.Pools {
		e := event{pools: []string{pool.Object.Name}, nodes: -1}
		if r.Facts != nil {
			if count, known := r.Facts.Nodes[pool.Object.Name]; known {
				e.nodes = count
			}
		}
		if e.compare(previous, next, r, status.Pool(pool.Object.Name)) || e.reloadEvent(previous, next) {
			events = append(events, e)
		}
	}
	entries, _ := fs.ReadDir(previous, path.Clean(poolsDir))
	for _, entry := range entries {
		if next[poolsDir+entry.Name()+configFile] == nil {
			events = append(events, event{pools: []string{inert(entry.Name())}, what: "remove the pool"})
		}
	}
	return events
}

// compare fills in the event of one pool, and says whether there is one.
func (e *event) compare(previous fs.FS, next map[string][]byte, r *render.Result, status *PoolStatus) bool {
	dir := poolsDir + escapeName(e.pools[0])
	was, err := fs.ReadFile(previous, dir+configFile)
	if err != nil {
		e.what = "add the pool"
		return true
	}
	var oldNode, nextNode struct{ NodeSelector string }
	if readYAML(previous, dir+nodeFile, &oldNode) == nil && yaml.Unmarshal(next[dir+nodeFile], &nextNode) == nil && oldNode != nextNode {
		e.what = "select other nodes"
	}
	if bytes.Equal(was, next[dir+configFile]) {
		return e.what != ""
	}
	var before, after mcfgv1.MachineConfig
	if yaml.Unmarshal(was, &before) == nil && yaml.Unmarshal(next[dir+configFile], &after) == nil {
		if before.Name == after.Name {
			return e.what != ""
		}
		if e.what != "" {
			e.what, e.nodes = "", -1
		}
		if release := after.Annotations[mco.ReleaseVersionAnnotation]; release != before.Annotations[mco.ReleaseVersionAnnotation] {
			e.upgrade = release
		}
		e.price(runningConfigs(previous, status, &before), &after, diff.DaemonOf(r))
		return true
	}
	e.what = "replace an unreadable record"
	return true
}

// runningConfigs gives the renders that a pool's nodes may be on. The newest stands for any that the tree lacks.
func runningConfigs(tree fs.FS, status *PoolStatus, newest *mcfgv1.MachineConfig) []*mcfgv1.MachineConfig {
	var configs []*mcfgv1.MachineConfig
	if status != nil {
		for _, name := range status.Configs() {
			config, _ := ReadRunning(tree, name)
			configs = append(configs, cmp.Or(config, newest))
		}
	}
	if len(configs) == 0 {
		return []*mcfgv1.MachineConfig{newest}
	}
	return configs
}

// price takes the dearest of the moves that the pool's nodes have ahead of them.
func (e *event) price(running []*mcfgv1.MachineConfig, target *mcfgv1.MachineConfig, daemon diff.Daemon) {
	for _, config := range running {
		if config.Name == target.Name {
			e.some = true
			continue
		}
		if move := diff.Price(config, target, daemon); e.Action == "" || move.Action.Exceeds(e.Action) {
			e.Difference = *move
		}
	}
	if e.Action == "" {
		e.what = "go back to what the nodes run, so none will move"
	}
}

// merged joins the pools to which the same happens, and puts the dearest first.
func merged(events []event) []event {
	var all []event
	for _, e := range events {
		i := slices.IndexFunc(all, func(m event) bool {
			return m.what == e.what && m.some == e.some && m.Action == e.Action && m.Summary() == e.Summary()
		})
		if i < 0 {
			all = append(all, e)
			continue
		}
		all[i].pools = slices.Concat(all[i].pools, e.pools)
		if e.nodes < 0 || all[i].nodes < 0 {
			all[i].nodes = -1
		} else {
			all[i].nodes += e.nodes
		}
	}
	slices.SortStableFunc(all, func(a, b event) int {
		switch {
		case a.Action.Exceeds(b.Action):
			return -1
		case b.Action.Exceeds(a.Action):
			return 1
		}
		return b.nodes - a.nodes
	})
	return all
}

func headline(events []event) string {
	if len(events) == 0 {
		return "Update the record; no node changes"
	}
	text, rest := events[0].String(), 0
	for _, e := range events[1:] {
		rest += len(e.pools)
	}
	if rest > 0 {
		text += "; " + counted(rest, "more pool")
	}
	return text
}

func (e event) String() string {
	pools := strings.Join(e.pools, ", ")
	if len(e.pools) > 3 {
		pools = counted(len(e.pools), "pool")
	}
	if e.what != "" {
		return pools + ": " + e.what
	}
	nodes := "all nodes"
	switch {
	case e.some:
		nodes = "some nodes"
	case e.nodes >= 0:
		nodes = counted(e.nodes, "node")
	}
	verb := map[diff.Action]string{
		diff.None: "will update", diff.Reload: "will reload services on", diff.Restart: "will restart services on",
		diff.Drain: "will drain", diff.Reboot: "will reboot", diff.Refused: "cannot update",
	}[e.Action]
	return fmt.Sprintf("%s: %s %s for %s", pools, verb, nodes, e.Summary())
}

func (e event) details() []string {
	if len(e.Changes) == 0 {
		return []string{e.pools[0] + ": " + cmp.Or(e.what, "same contents, new name")}
	}
	lines := []string{e.pools[0] + ":"}
	for _, change := range e.Changes[:min(len(e.Changes), mostListed)] {
		lines = append(lines, fmt.Sprintf("  %s %s (%s)", change.Change, change.Title(), change.Action))
	}
	if len(e.Changes) > mostListed {
		lines = append(lines, fmt.Sprintf("  and %d more", len(e.Changes)-mostListed))
	}
	return lines
}

// withArgumentsPaired makes one change of a kernel argument that goes with one value and comes with
// another. A message gives no values, so it would list the same thing as both removed and added.
func withArgumentsPaired(changes []diff.Change) []diff.Change {
	var paired []diff.Change
	for _, change := range changes {
		at := -1
		if change.Kind == diff.KernelArgument && change.Change == diff.Added {
			at = slices.IndexFunc(paired, func(earlier diff.Change) bool {
				return earlier.Kind == diff.KernelArgument && earlier.Change == diff.Removed && earlier.Path == change.Path
			})
		}
		if at >= 0 {
			paired[at].Change = diff.Changed
		} else {
			paired = append(paired, change)
		}
	}
	return paired
}

// changedByOthers names the facts that differ, other than by what Git declares.
func changedByOthers(previous fs.FS, next map[string][]byte, r *render.Result, events []event) []string {
	declared := map[string]bool{}
	for _, object := range r.Objects {
		declared[factPath(objectsDir, object.Ref)] = object.Origin.File != ""
	}
	same := bytes.Equal
	if len(events) == 0 {
		// A secret that changed would have changed a render. So other digests only mean another key.
		same = sameButForDigests
	}
	var names []string
	for _, name := range differingFiles(previous, next, clusterDir+objectsDir, same) {
		if !declared[name] {
			names = append(names, strings.TrimSuffix(strings.TrimPrefix(name, clusterDir+objectsDir+"/"), ".yaml"))
		}
	}
	if len(differingFiles(previous, next, clusterDir+baseDir, same)) == 0 {
		return names
	}
	for _, e := range events {
		if slices.ContainsFunc(e.Changes, func(c diff.Change) bool { return c.Path == withhold.PullSecretPath }) {
			return append([]string{pullSecret}, names...)
		}
	}
	ownBase := slices.ContainsFunc(r.Objects, func(o *decl.Object) bool { return o.Kind == decl.KindControllerConfig && o.Origin.File != "" })
	if len(names) == 0 && !ownBase {
		return []string{baseConfigs}
	}
	return names
}

// digest also finds one in a data URL, where its colon may be escaped.
var digest = regexp.MustCompile(decl.Withheld + `(:|%3A)[0-9a-f]{32}`)

func sameButForDigests(a, b []byte) bool {
	return bytes.Equal(a, b) || bytes.Equal(digest.ReplaceAll(a, nil), digest.ReplaceAll(b, nil))
}

func differingFiles(previous fs.FS, next map[string][]byte, dir string, same func(a, b []byte) bool) []string {
	differs := map[string]bool{}
	for name := range next {
		if strings.HasPrefix(name, dir+"/") {
			differs[name] = true
		}
	}
	// What cannot be read counts as changed.
	_ = fs.WalkDir(previous, dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			was, _ := fs.ReadFile(previous, name)
			differs[name] = !same(was, next[name])
		}
		return nil
	})
	maps.DeleteFunc(differs, func(_ string, changed bool) bool { return !changed })
	return slices.Sorted(maps.Keys(differs))
}
