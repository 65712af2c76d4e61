package record

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/render/diff"
)

// outcome is one thing that happened to a pool.
type outcome struct {
	pool, text string
	weight     weight
}

// weight orders outcomes: the heaviest makes the subject.
type weight int

const (
	bookkeeping weight = iota
	progress
	byPerson
	failure
)

// outcomeMessage gives the commit message for going from one status to the next, or "" if only counts and times differ.
func outcomeMessage(old, next *Status) string {
	var outcomes []outcome
	for _, pool := range next.Pools {
		outcomes = append(outcomes, poolOutcomes(old.Pool(pool.Name), pool)...)
	}
	if old != nil {
		for _, pool := range old.Pools {
			if next.Pool(pool.Name) == nil {
				outcomes = append(outcomes, outcome{pool.Name, "is gone", bookkeeping})
			}
		}
		if old.Release != next.Release {
			outcomes = append(outcomes, outcome{"cluster", "runs release " + inert(next.Release), progress})
		}
	}
	if len(outcomes) == 0 {
		return ""
	}
	slices.SortStableFunc(outcomes, func(a, b outcome) int { return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.pool, b.pool)) })
	var lines []string
	for _, o := range outcomes {
		lines = append(lines, oneLine(inert(o.pool)+": "+o.text, 4*longestSubject))
	}
	subject := oneLine(lines[0], longestSubject)
	switch {
	case old == nil && outcomes[0].weight == bookkeeping:
		subject = "Record what the nodes run"
	case len(lines) > 1:
		subject += fmt.Sprintf("; and %d more", len(lines)-1)
	case subject == lines[0]:
		return subject + "\n"
	}
	return subject + "\n\n" + strings.Join(lines, "\n") + "\n"
}

func poolOutcomes(old *PoolStatus, next PoolStatus) []outcome {
	if old == nil && next.State == Done {
		// Whatever brought the nodes here was not seen, so nothing is claimed of it.
		return []outcome{{next.Name, "runs " + inert(next.Target), bookkeeping}}
	}
	was := cmp.Or(old, &PoolStatus{})
	var outcomes []outcome
	for _, act := range []struct {
		text     string
		was, now Act
	}{
		{inert(next.Target) + " approved", was.Approved, next.Approved},
		{"windows and freezes overridden", was.Overridden, next.Overridden},
		{"paused", was.Paused, next.Paused},
	} {
		isNew := act.was.By != act.now.By || act.was.At.Unix() != act.now.At.Unix()
		if isNew && !act.now.IsZero() {
			outcomes = append(outcomes, outcome{next.Name, act.text + " by " + cmp.Or(inert(act.now.By), "someone unknown"), byPerson})
		}
	}
	if !was.Paused.IsZero() && next.Paused.IsZero() {
		outcomes = append(outcomes, outcome{next.Name, "no longer paused", byPerson})
	}
	if next.Breach.Nodes > 0 && next.Breach.At.Unix() != was.Breach.At.Unix() {
		outcomes = append(outcomes, outcome{next.Name, "the stock controller started " + counted(next.Breach.Nodes, "node") + " against the policy", failure})
	}
	if old != nil && old.Layered != next.Layered {
		outcomes = append(outcomes, outcome{next.Name, "changed its use of on-cluster layering", bookkeeping})
	}
	if text, w := transition(*was, next); text != "" {
		outcomes = append(outcomes, outcome{next.Name, text, w})
	}
	return outcomes
}

// underWay says whether nodes move with no further word in the record.
func (s State) underWay() bool { return s == Rolling || s == Soaking }

var (
	doing = map[diff.Action]string{diff.Reboot: "rebooting", diff.Drain: "draining", diff.Restart: "restarting services on", diff.Reload: "reloading services on"}
	did   = map[diff.Action]string{diff.Reboot: "rebooted", diff.Drain: "drained", diff.Restart: "restarted services on", diff.Reload: "reloaded services on"}
)

// transition words a pool's change of state. It gives "" for what happens to single nodes.
func transition(old, next PoolStatus) (string, weight) {
	sameTarget, sameRuns := old.Target == next.Target, slices.Equal(sorted(old.Runs), sorted(next.Runs))
	sameWait := old.State == next.State && old.Reason == next.Reason && sameRuns
	goesOn := (old.State.underWay() && next.State.underWay()) || (old.State == RollingBack && next.State == RollingBack)
	if sameTarget && (sameWait || goesOn) {
		return "", bookkeeping
	}
	reason := ""
	if next.Reason != "" {
		reason = " (" + inert(next.Reason) + ")"
	}
	reached := fmt.Sprintf("%d of %s updated", next.Updated, counted(next.Nodes, "node"))
	nodes := func(count int) string { return counted(count, "node") + next.Origin.phrase() }
	switch {
	case next.State.underWay():
		return "started " + cmp.Or(doing[next.Action], "updating") + " " + nodes(next.Nodes-movedBefore(old, next)), progress
	case next.State == RollingBack:
		return "rolling back" + reason + ", after a failure" + next.Origin.phrase(), failure
	case old.State == RollingBack:
		return "rolled back to " + inert(strings.Join(sorted(next.Runs), ",")), failure
	case next.State == Halted:
		return "halted" + reason + " with " + reached + next.Origin.phrase(), failure
	case next.State == Waiting && sameTarget && old.State.underWay():
		return "stopped" + reason + " with " + reached + next.Origin.phrase(), progress
	case next.State != Done:
		return "waits" + reason + " with " + reached + next.Origin.phrase(), progress
	case !sameTarget && slices.Equal(sorted(old.Runs), []string{next.Target}) && !old.State.underWay():
		return "stays as it is; what waited never ran", progress
	case sameTarget && old.State == Done:
		return "runs " + inert(next.Target), bookkeeping
	}
	return cmp.Or(did[next.Action], "updated") + " " + nodes(next.Nodes), progress
}

// movedBefore counts the nodes that had the target already when the pool last stood still.
func movedBefore(old, next PoolStatus) int {
	if old.Target != next.Target {
		return 0
	}
	return min(old.Updated, next.Updated)
}

// phrase gives " for commit 1a2b3c4 and an upgrade to 4.22.3", or "".
func (o Origin) phrase() string {
	var causes []string
	if o.Commit != "" {
		causes = append(causes, "commit "+inert(o.Commit[:min(len(o.Commit), 7)]))
	}
	if o.Upgrade != "" {
		causes = append(causes, "an upgrade to "+inert(o.Upgrade))
	}
	if len(o.Others) > 0 {
		causes = append(causes, "a change by others ("+andMore(sorted(o.Others))+")")
	}
	if len(causes) == 0 {
		return ""
	}
	return " for " + strings.Join(causes, " and ")
}
