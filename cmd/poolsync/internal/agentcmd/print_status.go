package agentcmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"

	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
	"github.com/poolsync/poolsync/rollout"
)

const barWidth = 20

func (p printer) status(current *status.Status, bars bool) {
	if current.Mode == "" {
		p.line("poolsync has not synced this cluster.")
	} else {
		p.line("%s", headline(current))
	}
	if current.Problem != nil {
		p.problem(current.Problem)
	}
	// Our holds outlast the state.
	if current.Mode != "" || slices.ContainsFunc(current.Pools, func(pool status.PoolStatus) bool { return !pool.HeldSince.IsZero() }) {
		p.line("")
		p.pools(current, bars)
		p.details(current)
	}
}

func headline(current *status.Status) string {
	parts := []string{"Commit " + short(current.Commit), cli.SafeLine(current.Mode) + " mode", "no agent is running"}
	if current.Commit == "" {
		parts[0] = "No commit is known yet"
	}
	if current.Agent != "" {
		parts[2] = "led by " + cli.SafeLine(current.Agent)
	}
	if current.Applying != "" {
		parts = append(parts, "applying "+short(current.Applying))
	}
	if matches := current.MatchesGit; matches != nil && *matches {
		parts = append(parts, "the cluster matches Git")
	} else if matches != nil {
		parts = append(parts, "the cluster does not match Git")
	}
	if current.Released {
		parts = append(parts, "released")
	}
	return strings.Join(parts, ", ") + "."
}

func (p printer) problem(problem *status.Problem) {
	opening, style := "Commit "+short(problem.Commit)+" is not applied", p.env.Styles.Bad
	switch {
	case problem.Waiting:
		opening, style = "Commit "+short(problem.Commit)+" waits", p.env.Styles.Warn
	case problem.Commit == "":
		opening = "The sync failed"
	}
	separator := " "
	if strings.HasPrefix(problem.Message, " ") {
		separator = "\n"
	}
	p.line("%s (%s):%s%s", style.Render(opening), cli.SafeLine(problem.Reason), separator, cli.Safe(problem.Message))
}

func (p printer) pools(current *status.Status, bars bool) {
	rows := [][]string{strings.Fields("POOL COMMIT UPDATED STATE WHY")}
	for _, pool := range current.Pools {
		progress := fmt.Sprintf("%d/%d", pool.Updated, pool.Nodes)
		if bars {
			progress = bar(pool) + " " + progress
		}
		phase := string(pool.Phase)
		stockRolls := pool.HeldSince.IsZero() && pool.Control != rollout.Steered
		nobodyRolls := current.Agent == "" && !bars && !stockRolls
		if pool.Phase == rollout.PhaseRolling && pool.Updating == 0 && nobodyRolls {
			phase = "pending"
		}
		rows = append(rows, []string{pool.Name, short(pool.Commit), progress, phase, why(pool)})
	}
	p.table(rows, func(row, column int) lipgloss.Style {
		styles := p.env.Styles
		switch pool := current.Pools[row-1]; {
		case column != 2 && column != 3:
			return lipgloss.Style{}
		case pool.Failed:
			return styles.Bad
		case pool.Phase == rollout.PhaseDone:
			return styles.Good
		case pool.Phase == rollout.PhaseWaiting:
			return styles.Warn
		}
		return styles.Accent
	})
}

func bar(pool status.PoolStatus) string {
	if pool.Nodes == 0 {
		return strings.Repeat("█", barWidth)
	}
	done := barWidth * pool.Updated / pool.Nodes
	underWay := min((barWidth*pool.Updating+pool.Nodes-1)/pool.Nodes, barWidth-done)
	return strings.Repeat("█", done) + strings.Repeat("▒", underWay) + strings.Repeat("·", barWidth-done-underWay)
}

// why answers in one line why a pool waits, or how it gets on.
func why(pool status.PoolStatus) string {
	var parts []string
	// That is how nodes move as a rule, and no news.
	usual := pool.Reason == rollout.ReasonStockRolling && pool.Control == rollout.Open
	hasReason := pool.Reason != "" && !usual
	if hasReason {
		parts = append(parts, pool.Reason+": "+pool.Message)
	} else if pool.Updating > 0 {
		parts = append(parts, fmt.Sprintf("%d under way", pool.Updating))
	}
	if pool.EstimateSeconds > 0 && !pool.Settled {
		parts = append(parts, "about "+duration(time.Duration(pool.EstimateSeconds)*time.Second)+" left")
	}
	if hasReason && len(parts) > 1 {
		// A message may end in anything, such as a server's error, of which the estimate is no part.
		return parts[0] + " [rollout: " + parts[1] + "]"
	}
	return strings.Join(parts, ", ")
}

// details prints what does not fit a pool's line.
func (p printer) details(current *status.Status) {
	var lines []string
	for _, pool := range current.Pools {
		add := func(text string) { lines = append(lines, cli.SafeLine(pool.Name+": "+text)) }
		if pool.Updated < pool.Nodes && !pool.Origin.IsZero() {
			add("its target comes from " + pool.Origin.String())
		}
		if !pool.HeldSince.IsZero() {
			add("held by poolsync for " + duration(time.Since(pool.HeldSince)) + ", so that the stock controller moves no node")
		}
		if len(pool.Drifted) > 0 {
			add("files were changed on the disk of " + strings.Join(pool.Drifted, ", "))
		}
		for _, note := range pool.Notes {
			add(note)
		}
		if mismatch := pool.Mismatch; mismatch != nil {
			add(fmt.Sprintf("expected %s, but the stock controller has %s", mismatch.Expected, cmp.Or(mismatch.Stock, "no target")))
			lines = append(lines, indent("Likely cause: "+mismatch.Cause+"\n"+mismatch.Diff))
		}
	}
	for _, note := range current.Notes {
		lines = append(lines, cli.Safe(note))
	}
	if len(lines) > 0 {
		p.line("\n%s", strings.Join(lines, "\n"))
	}
}
