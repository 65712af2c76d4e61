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
	// by is who did it, if its weight is byPerson.
	by string
}

func (o outcome) line() string { return oneLine(inert(o.pool)+": "+o.text, 4*longestSubject) }

// weight orders outcomes: the heaviest makes the subject.
type weight int

const (
	bookkeeping weight = iota
	progress
	byPerson
	failure
)

// outcomesBetween gives what happened from one status to the next, heaviest first. Counts and times alone give none.
func outcomesBetween(old, next *Status) []outcome {
	var outcomes []outcome
	for _, pool := range next.Pools {
		outcomes = append(outcomes, poolOutcomes(old.Pool(pool.Name), pool)...)
	}
	if old != nil {
		for _, pool := range old.Pools {
			if next.Pool(pool.Name) == nil {
				outcomes = append(outcomes, outcome{pool: pool.Name, text: "is gone", weight: bookkeeping})
			}
		}
		if old.Release != next.Release {
			outcomes = append(outcomes, outcome{pool: "cluster", text: "runs release " + inert(next.Release), weight: progress})
		}
	}
	slices.SortStableFunc(outcomes, func(a, b outcome) int { return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.pool, b.pool)) })
	return outcomes
}

// outcomeMessage gives the commit message. First says that there was no status before.
func outcomeMessage(outcomes []outcome, first bool) string {
	var lines []string
	for _, o := range outcomes {
		if o.by != "" {
			o.text += " by " + inert(o.by)
		}
		lines = append(lines, o.line())
	}
	subject := oneLine(lines[0], longestSubject)
	switch {
	case first && outcomes[0].weight == bookkeeping:
		subject = "Record what the nodes run"
	case len(lines) > 1:
		subject += fmt.Sprintf("; and %d more", len(lines)-1)
	case subject == lines[0]:
		return subject + "\n"
	}
	return subject + "\n\n" + strings.Join(lines, "\n") + "\n"
}

func poolOutcomes(old *PoolStatus, next PoolStatus) []outcome {
	hadNoTarget := old == nil || old.Target == ""
	if hadNoTarget && next.State == Done {
		// Whatever brought the nodes here was not seen, so nothing is claimed of it.
		return []outcome{{pool: next.Name, text: "runs " + inert(next.Target), weight: bookkeeping}}
	}
	was := cmp.Or(old, &PoolStatus{})
	var outcomes []outcome
	setAside := "windows and freezes"
	if len(next.AfterClusters) > 0 {
		setAside = "windows, freezes and after-cluster"
	}
	for _, act := range []struct {
		text     string
		was, now Act
	}{
		{inert(next.Target) + " approved", was.Approved, next.Approved},
		{setAside + " overridden", was.Overridden, next.Overridden},
		{"paused", was.Paused, next.Paused},
	} {
		isNew := act.was.By != act.now.By || act.was.At.Unix() != act.now.At.Unix()
		if isNew && !act.now.IsZero() {
			if act.now.By == "" {
				act.text += " by someone unknown"
			}
			outcomes = append(outcomes, outcome{pool: next.Name, text: act.text, weight: byPerson, by: act.now.By})
		}
	}
	if !was.Paused.IsZero() && next.Paused.IsZero() {
		outcomes = append(outcomes, outcome{pool: next.Name, text: "no longer paused", weight: byPerson})
	}
	if next.Breach.Nodes > 0 && next.Breach.At.Unix() != was.Breach.At.Unix() {
		outcomes = append(outcomes, outcome{pool: next.Name, text: "the stock controller started " + counted(next.Breach.Nodes, "node") + " against the policy", weight: failure})
	}
	if old != nil && old.Layered != next.Layered {
		outcomes = append(outcomes, outcome{pool: next.Name, text: "changed its use of on-cluster layering", weight: bookkeeping})
	}
	if text, w := transition(*was, next); text != "" {
		outcomes = append(outcomes, outcome{pool: next.Name, text: text, weight: w})
	}
	return outcomes
}

// underWay says whether nodes move with no further word in the record.
func (s State) underWay() bool { return s == Rolling || s == Soaking }

var (
	doing = map[diff.Action]string{diff.Reboot: "rebooting", diff.Drain: "draining", diff.Restart: "restarting services on", diff.Reload: "reloading services on"}
	did   = map[diff.Action]string{diff.Reboot: "rebooted", diff.Drain: "drained", diff.Restart: "restarted services on", diff.Reload: "reloaded services on"}
)

// reasonRolledBack tells of a rollback that began and ended between two records.
const reasonRolledBack = "rolled-back"

// transition words a pool's change of state. It gives "" for what happens to single nodes.
func transition(old, next PoolStatus) (string, weight) {
	sameTarget, sameRuns := old.Target == next.Target, slices.Equal(sorted(old.Runs), sorted(next.Runs))
	sameWait := old.State == next.State && old.Reason == next.Reason && sameRuns
	goesOn := (old.State.underWay() && next.State.underWay()) || (old.State == RollingBack && next.State == RollingBack)
	if sameTarget && (sameWait || goesOn) {
		return "", bookkeeping
	}
	reason := ""
	if next.Reason != "" && next.Reason != string(next.State) {
		reason = " (" + inert(next.Reason) + ")"
	}
	reached := fmt.Sprintf("%d of %s updated", next.Updated, counted(next.Nodes, "node"))
	hadArrived := old.StandsStill() && old.Updated == old.Nodes && slices.Equal(old.Runs, []string{next.Target})
	nodes := func(count int) string { return counted(count, "node") + next.Origin.phrase() }
	switch {
	case next.State.underWay():
		return "started " + cmp.Or(doing[next.Action], "updating") + " " + nodes(next.Nodes-movedBefore(old, next)), progress
	case next.State == RollingBack:
		return "rolling back" + reason + ", after a failure" + next.Origin.phrase(), failure
	case old.State == RollingBack, next.Reason == reasonRolledBack:
		return "rolled back to " + inert(strings.Join(sorted(next.Runs), ",")), failure
	case next.State == Halted:
		return "halted" + reason + " with " + reached + next.Origin.phrase(), failure
	case next.State == Waiting && sameTarget && old.State.underWay():
		return "stopped" + reason + " with " + reached + next.Origin.phrase(), progress
	case next.State == Waiting && old.State.underWay() && slices.Equal(next.Runs, []string{old.Target}):
		// A part of a commit has gone ahead, and the rest is the next target.
		return cmp.Or(did[old.Action], "updated") + " " + counted(next.Nodes-old.Unmoved, "node") + old.Origin.phrase() + ", and waits" + reason + " for more", progress
	case next.State != Done:
		return "waits" + reason + " with " + reached + next.Origin.phrase(), progress
	case !sameTarget && slices.Equal(sorted(old.Runs), []string{next.Target}) && !old.State.underWay():
		return "stays as it is; what waited never ran", progress
	case sameTarget && (old.State == Done || hadArrived):
		return "runs " + inert(next.Target), bookkeeping
	case sameTarget:
		return cmp.Or(did[next.Action], "updated") + " " + nodes(next.Nodes-old.Unmoved), progress
	case slices.Contains(old.Runs, next.Target):
		// The pool went back between two records, and neither counts the nodes that had left.
		return cmp.Or(did[next.Action], "updated") + " some nodes" + next.Origin.phrase(), progress
	}
	return cmp.Or(did[next.Action], "updated") + " " + nodes(next.Nodes), progress
}

// movedBefore counts the nodes that had the target already when the pool last stood still.
func movedBefore(old, next PoolStatus) int {
	if old.Target != next.Target {
		return next.Unmoved
	}
	return min(old.Updated, next.Updated)
}

func commitPhrase(commit string) string { return "commit " + inert(commit[:min(len(commit), 7)]) }

// phrase gives " for commit 1a2b3c4 and an upgrade to 4.22.3", or "".
func (o Origin) phrase() string {
	var causes []string
	if o.Commit != "" {
		causes = append(causes, commitPhrase(o.Commit))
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
