package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/render/diff"
)

// section is the changes that reach one and the same set of pools.
type section struct {
	pools   []pool
	changes []sharedChange
}

// sharedChange is a change that several pools may have, from one declaration or several.
type sharedChange struct {
	diff.Change
	sources []string
	// pools are indexes into the plan's pools.
	pools []int
}

// sections arranges the changes so that each is shown once, however many pools it reaches.
func sections(pools []pool) []section {
	type likeness struct{ title, effect, details, diff string }
	var changes []*sharedChange
	alike := map[likeness]*sharedChange{}
	for i, p := range pools {
		for _, change := range p.Changes {
			key := likeness{string(change.Change) + change.Title(), effect(change), strings.Join(change.Details, "\n"), change.Diff}
			shared := alike[key]
			if shared == nil {
				shared = &sharedChange{Change: change}
				alike[key], changes = shared, append(changes, shared)
			}
			if len(shared.pools) == 0 || shared.pools[len(shared.pools)-1] != i {
				shared.pools = append(shared.pools, i)
			}
			if change.Source != "" && !slices.Contains(shared.sources, change.Source) {
				shared.sources = append(shared.sources, change.Source)
			}
		}
	}
	slices.SortStableFunc(changes, func(a, b *sharedChange) int { return byCost(a.Action, b.Action) })

	var all []section
	byPools := map[string]int{}
	for _, shared := range changes {
		key := fmt.Sprint(shared.pools)
		if _, seen := byPools[key]; !seen {
			var reached []pool
			for _, i := range shared.pools {
				reached = append(reached, pools[i])
			}
			byPools[key], all = len(all), append(all, section{pools: reached})
		}
		all[byPools[key]].changes = append(all[byPools[key]].changes, *shared)
	}
	return all
}

// byCost sorts the dearer action first.
func byCost(a, b diff.Action) int {
	return slices.Index(dearestFirst, a) - slices.Index(dearestFirst, b)
}

// rows gives the rows of the summary: each pool of one cluster, or, of many
// clusters, the pools whose rows would read the same.
func (p *Plan) rows() [][]pool {
	var rows [][]pool
	alike := map[[3]string]int{}
	for _, changed := range p.pools {
		key := [3]string{changed.Name, string(changed.Action), changed.cause(func(title string) string { return title })}
		if _, seen := alike[key]; !seen {
			alike[key], rows = len(rows), append(rows, nil)
		}
		rows[alike[key]] = append(rows[alike[key]], changed)
	}
	return rows
}
