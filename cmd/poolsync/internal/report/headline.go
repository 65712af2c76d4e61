package report

import (
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/diff"
)

var verbs = map[diff.Action]string{
	diff.Reboot: "reboots", diff.Drain: "drains", diff.Restart: "restarts services on",
	diff.Reload: "reloads services on", diff.None: "updates",
}

// headline answers "what reboots?" in one line. It says "No reboot" only when that is certain.
func (p *Plan) headline(quote quoter) string {
	var clauses []string
	for _, action := range dearestFirst {
		pools := slices.DeleteFunc(slices.Clone(p.pools), func(changed pool) bool { return changed.Action != action })
		switch {
		case len(pools) == 0 || len(clauses) == 2:
		case action == diff.Refused:
			clauses = append(clauses, "refused for "+where(pools, quote)+": running nodes cannot take this change")
		default:
			clauses = append(clauses, verbs[action]+" "+nodePhrase(pools)+" in "+where(pools, quote))
		}
	}
	text := strings.Join(clauses, "; ")
	dearest, _ := p.Dearest()
	assumed := slices.ContainsFunc(p.clusters, func(c Cluster) bool { return c.Source == decl.FromDefaults && len(c.Pools) > 0 })
	switch {
	case dearest == diff.Refused:
		return capitalized(text)
	case p.Err() != nil:
		failures := slices.DeleteFunc(slices.Clone(p.findings), func(f decl.Finding) bool { return f.Severity != decl.Error })
		return "Cannot be applied: " + Counted(len(failures), "error")
	case p.unknown() && text == "":
		return "Cost unknown: no difference can be seen from here"
	case p.unknown():
		return "Cost uncertain: " + text
	case text == "":
		return "No node changes"
	case dearest == diff.Reboot:
		return capitalized(text)
	case assumed:
		return "No reboot on a cluster with default settings: " + text
	}
	return "No reboot: " + text
}

func nodePhrase(pools []pool) string {
	nodes, known := count(pools)
	switch {
	case known:
		return Counted(nodes, "node")
	case nodes > 0:
		return "at least " + Counted(nodes, "node")
	case slices.ContainsFunc(pools, func(p pool) bool { return p.Reselects() }):
		return "an unknown number of nodes"
	}
	return "every node"
}

func capitalized(text string) string { return strings.ToUpper(text[:1]) + text[1:] }
