package record

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/withhold"
)

const (
	longestSubject = 120
	mostListed     = 20
)

// event is what happens to one or more pools.
type event struct {
	pools []string
	// nodes is negative when it is not known.
	nodes int
	// what is set for an event that is not a change of render.
	what string
	diff.Difference
}

// Subject gives the commit message for going from one tree to the next.
func Subject(previous fs.FS, next map[string][]byte, r *render.Result) (subject, body string) {
	var events []event
	var others []string
	if previous != nil {
		if ours, _ := Is(previous); !ours {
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
	for _, e := range events {
		lines = append(append(lines, e.details()...), "")
	}
	subject = headline(merged(events))
	if len(others) > 0 {
		lines = append(lines, "Changed by others: "+strings.Join(others, ", "))
	}
	for i, line := range lines {
		lines[i] = oneLine(redact(line), 4*longestSubject)
	}
	subject = oneLine(redact(subject), longestSubject)
	if len(others) > 0 {
		subject += " (changed by others: " + oneLine(redact(andMore(others)), longestSubject/2) + ")"
	}
	return subject, strings.TrimSpace(strings.Join(lines, "\n"))
}

func poolEvents(previous fs.FS, next map[string][]byte, r *render.Result) []event {
	var events []event
	for _, pool := range r.Pools {
		e := event{pools: []string{pool.Object.Name}, nodes: -1}
		if r.Facts != nil {
			if count, known := r.Facts.Nodes[pool.Object.Name]; known {
				e.nodes = count
			}
		}
		if e.compare(previous, next, r) {
			events = append(events, e)
		}
	}
	entries, _ := fs.ReadDir(previous, path.Clean(poolsDir))
	for _, entry := range entries {
		if next[poolsDir+entry.Name()+configFile] == nil {
			events = append(events, event{pools: []string{entry.Name()}, what: "remove the pool"})
		}
	}
	return events
}

// compare fills in the event of one pool, and says whether there is one.
func (e *event) compare(previous fs.FS, next map[string][]byte, r *render.Result) bool {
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
		e.Difference = *diff.Price(&before, &after, diff.DaemonOf(r))
		return true
	}
	e.what = "replace an unreadable record"
	return true
}

// merged joins the pools to which the same happens, and puts the dearest first.
func merged(events []event) []event {
	var all []event
	for _, e := range events {
		i := slices.IndexFunc(all, func(m event) bool { return m.what == e.what && m.Action == e.Action && m.Summary() == e.Summary() })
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
	if e.nodes >= 0 {
		nodes = counted(e.nodes, "node")
	}
	verb := map[diff.Action]string{
		diff.None: "update", diff.Reload: "reload services on", diff.Restart: "restart services on",
		diff.Drain: "drain", diff.Reboot: "reboot", diff.Refused: "cannot update",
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

// changedByOthers names the facts that differ, other than by what Git declares.
func changedByOthers(previous fs.FS, next map[string][]byte, r *render.Result, events []event) []string {
	declared := map[string]bool{}
	for _, object := range r.Objects {
		declared[factPath(objectsDir, object.Ref)] = object.Origin.File != ""
	}
	var names []string
	for _, name := range differingFiles(previous, next, clusterDir+objectsDir) {
		if !declared[name] {
			names = append(names, strings.TrimSuffix(strings.TrimPrefix(name, clusterDir+objectsDir+"/"), ".yaml"))
		}
	}
	if len(differingFiles(previous, next, clusterDir+baseDir)) == 0 {
		return names
	}
	for _, e := range events {
		if slices.ContainsFunc(e.Changes, func(c diff.Change) bool { return c.Path == withhold.PullSecretPath }) {
			return append([]string{"pull secret"}, names...)
		}
	}
	ownBase := slices.ContainsFunc(r.Objects, func(o *decl.Object) bool { return o.Kind == decl.KindControllerConfig && o.Origin.File != "" })
	if len(names) == 0 && !ownBase {
		return []string{"the base MachineConfigs"}
	}
	return names
}

func differingFiles(previous fs.FS, next map[string][]byte, dir string) []string {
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
			differs[name] = !bytes.Equal(was, next[name])
		}
		return nil
	})
	maps.DeleteFunc(differs, func(_ string, changed bool) bool { return !changed })
	return slices.Sorted(maps.Keys(differs))
}

func andMore(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return fmt.Sprintf("%s and %d more", names[0], len(names)-1)
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// oneLine escapes what does not print, and cuts what is too long.
func oneLine(text string, longest int) string {
	var line strings.Builder
	for _, r := range text {
		switch {
		case line.Len() >= longest:
			return line.String() + "…"
		case unicode.IsPrint(r):
			line.WriteRune(r)
		default:
			line.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return line.String()
}
