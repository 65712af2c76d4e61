package rollout_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/poolsync/poolsync/rollout"
)

func (w *world) fatalf(format string, args ...any) {
	w.t.Helper()
	var pools strings.Builder
	for _, r := range w.last.Pools {
		fmt.Fprintf(&pools, "\n%s: %s, settled %t, %s; %+v", r.Name, r.Phase, r.Settled, w.versions(r.Name), r.Wait)
	}
	for _, m := range w.nodes {
		if !m.Available() {
			fmt.Fprintf(&pools, "\n%s in %s: %+v", m.Name, m.pool, m.Traits)
		}
	}
	w.t.Fatalf("%s: %s%s", w.now.Format("Mon 2006-01-02 15:04:05"), fmt.Sprintf(format, args...), pools.String())
}

func expect[T comparable](w *world, what string, got, want T) {
	w.t.Helper()
	if got != want {
		w.fatalf("%s is %v, want %v", what, got, want)
	}
}

func (w *world) report(pool string) rollout.PoolReport {
	return w.last.Pools[slices.IndexFunc(w.last.Pools, func(r rollout.PoolReport) bool { return r.Name == pool })]
}

// versions sums up a pool's nodes as "2 a, 1 a>b": two run version a, and one is on its way to b.
func (w *world) versions(pool string) string {
	counts := map[string]int{}
	for _, m := range w.members(pool) {
		version := strings.TrimPrefix(m.CurrentConfig, config(pool, ""))
		if m.DesiredConfig != m.CurrentConfig {
			version += ">" + strings.TrimPrefix(m.DesiredConfig, config(pool, ""))
		}
		counts[version]++
	}
	var parts []string
	for _, version := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[version], " ", version))
	}
	return strings.Join(parts, ", ")
}

func (w *world) expectNodes(pool, want string) {
	w.t.Helper()
	expect(w, "the state of "+pool, w.versions(pool), want)
}

// expectWait checks a pool's reason, and that its message has each of the phrases.
func (w *world) expectWait(pool, reason string, phrases ...string) *rollout.Wait {
	w.t.Helper()
	wait := w.report(pool).Wait
	if wait == nil || wait.Reason != reason {
		w.fatalf("%s does not wait for %s", pool, reason)
	}
	for _, phrase := range phrases {
		if !strings.Contains(wait.Message, phrase) {
			w.fatalf("the message of %s lacks %q", pool, phrase)
		}
	}
	return wait
}

func (w *world) expectUntil(wait *rollout.Wait, want string) {
	w.t.Helper()
	expect(w, "the end of the wait", wait.Until.UTC().Format("2006-01-02 15:04"), want)
}

// expectDone checks that a pool runs a version, and that nothing of its rollout is left behind.
func (w *world) expectDone(pool, version string) {
	w.t.Helper()
	for _, m := range w.members(pool) {
		if m.CurrentConfig != config(pool, version) || !m.Done() || m.Tainted || m.OurCordon || m.Cordoned != m.personsCordon {
			w.fatalf("%s is not done on %s: %+v", m.Name, version, m.Traits)
		}
	}
	if r, p := w.report(pool), w.pool(pool); r.Phase != rollout.PhaseDone || !r.Settled || r.Failed || r.Wait != nil || p.held() != w.guarded(p) {
		w.fatalf("%s is not done; held: %t", pool, p.held())
	}
}

func (w *world) expectReboots(pool string, each int) {
	w.t.Helper()
	for _, m := range w.members(pool) {
		expect(w, "the number of reboots of "+m.Name, m.reboots, each)
	}
}

func (w *world) expectOrder(names string) {
	w.t.Helper()
	expect(w, "the order of starts", strings.Join(w.started, " "), names)
}

// expectEvents checks how often an event came, and gives the last.
func (w *world) expectEvents(reason string, want int) (last rollout.Event) {
	w.t.Helper()
	got := 0
	for _, e := range w.events {
		if e.Reason == reason {
			got, last = got+1, e
		}
	}
	expect(w, "the number of "+reason+" events", got, want)
	return last
}

func (w *world) expectNote(pool, phrase string) {
	w.t.Helper()
	if notes := w.report(pool).Notes; !strings.Contains(strings.Join(notes, "\n"), phrase) {
		w.fatalf("the notes of %s lack %q: %q", pool, phrase, notes)
	}
}

// expectQuiet checks that a new agent, a moment later, finds nothing to write or to say.
func (w *world) expectQuiet() {
	w.t.Helper()
	w.restart()
	w.now = w.now.Add(time.Second)
	if events := len(w.events); w.agentPass() || len(w.events) > events {
		w.fatalf("a decision with nothing to do is not quiet: %+v", w.last)
	}
}

func (w *world) tainted() int {
	return len(slices.DeleteFunc(slices.Clone(w.nodes), func(m *machine) bool { return !m.Tainted }))
}
