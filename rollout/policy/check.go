package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolsync/poolsync/internal/decl"
)

// Problem is a fault in a policy. Annotation is the full key, or "" for a field of the spec.
type Problem struct {
	Pool, Annotation, Code, Message, Fix string
	Warning                              bool
}

// Check reports every problem in the policies of a cluster's pools, sorted by pool.
func Check(pools []*mcfgv1.MachineConfigPool) []Problem {
	var all []Problem
	after := make(map[string][]string, len(pools))
	for _, pool := range pools {
		p, problems := Parse(pool.Annotations)
		after[pool.Name] = p.After
		if _, err := MaxUnavailable(pool, 1); err != nil {
			problems = append(problems, Problem{Code: decl.CodePolicyInvalid, Message: err.Error(), Fix: `Write it like 2 or "10%".`})
		}
		for _, problem := range slices.Concat(problems, doubtfulWindows(&p), idleSettings(&p)) {
			problem.Pool = pool.Name
			all = append(all, problem)
		}
	}
	all = append(all, orderProblems(after)...)
	slices.SortStableFunc(all, func(a, b Problem) int { return strings.Compare(a.Pool, b.Pool) })
	return all
}

// MaxUnavailable gives a pool's budget: a percentage rounds down, and it is never below 1.
func MaxUnavailable(pool *mcfgv1.MachineConfigPool, nodes int) (int, error) {
	if pool.Spec.MaxUnavailable == nil {
		return 1, nil
	}
	budget, err := intstr.GetScaledValueFromIntOrPercent(pool.Spec.MaxUnavailable, nodes, false)
	if err != nil {
		return 1, fmt.Errorf("maxUnavailable is %.80q, which is no number and no percentage", pool.Spec.MaxUnavailable.String())
	}
	return max(1, budget), nil
}

func doubtfulWindows(p *Policy) []Problem {
	var problems []Problem
	// Check has no clock, and windows that touch do so in any year.
	someday := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, w := range p.Calendar.Windows {
		if w.DayOrWeekday() {
			problems = append(problems, Problem{
				Annotation: WindowKey, Code: decl.CodePolicyWindowDays, Warning: true,
				Message: fmt.Sprintf("the window %q opens on those days of the month and also on each of those weekdays, as in cron", w.Text),
				Fix:     `For the first Saturday of the month write "* * SAT#1". If both are meant, write two windows.`,
			})
		}
		if w.Length < AssumedNodeTime && !p.Calendar.Lasts(w, someday, AssumedNodeTime) {
			problems = append(problems, Problem{
				Annotation: WindowKey, Code: decl.CodePolicyWindowShort, Warning: true,
				Message: fmt.Sprintf("the window %q is too short for one node, which takes about 10 minutes to drain and reboot", w.Text),
				Fix:     "Make it longer.",
			})
		}
	}
	return problems
}

func idleSettings(p *Policy) []Problem {
	var problems []Problem
	idle := func(set bool, key string) {
		if set && p.Driver == DriverStock {
			problems = append(problems, Problem{
				Annotation: key, Code: decl.CodePolicyNoEffect, Warning: true,
				Message: key + ` has no effect with "driver: stock", where the stock controller moves the nodes`,
				Fix:     "Remove one of the two.",
			})
		}
	}
	idle(p.HasCanaries(), CanaryKey)
	idle(p.Soak > 0, SoakKey)
	idle(p.Rollback, Prefix+"on-failure")
	return problems
}

func orderProblems(after map[string][]string) []Problem {
	var problems []Problem
	names := slices.Sorted(maps.Keys(after))
	for _, pool := range names {
		for _, earlier := range after[pool] {
			if _, exists := after[earlier]; exists {
				continue
			}
			fix := "Name one of " + strings.Join(names, ", ") + "."
			if meant := nearest(earlier, names); meant != "" {
				fix = "Did you mean " + meant + "?"
			}
			problems = append(problems, Problem{
				Pool: pool, Annotation: AfterKey, Code: decl.CodePolicyAfterUnknown, Fix: fix,
				Message: fmt.Sprintf("%s names the pool %s, which does not exist, so %s would never roll", AfterKey, earlier, pool),
			})
		}
		// Each pool of a cycle finds it; the first by name reports it.
		if cycle := Cycle(pool, func(name string) []string { return after[name] }); cycle != nil && slices.Min(cycle) == pool {
			problems = append(problems, Problem{
				Pool: pool, Annotation: AfterKey, Code: decl.CodePolicyAfterCycle,
				Message: "these pools wait for each other, so none would roll: " + strings.Join(cycle, " after "),
				Fix:     "Remove " + AfterKey + " from the pool that should go first.",
			})
		}
	}
	return problems
}

// Cycle gives a chain of "after" that leads from pool back to it, or nil.
func Cycle(pool string, after func(string) []string) []string {
	seen := map[string]bool{}
	var walk func(path []string) []string
	walk = func(path []string) []string {
		for _, earlier := range after(path[len(path)-1]) {
			if earlier == pool {
				return append(path, earlier)
			}
			if !seen[earlier] {
				seen[earlier] = true
				if cycle := walk(append(path, earlier)); cycle != nil {
					return cycle
				}
			}
		}
		return nil
	}
	return walk([]string{pool})
}
