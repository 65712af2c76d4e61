package report

import "cmp"

// policyRow is one change of a setting, in all the pools that have it.
type policyRow struct {
	// pools have no name for the node disruption policy, which is the whole cluster's.
	pools []pool
	policySetting
}

type policySetting struct {
	setting, from, to, effect string
}

const absent = "not set"

func (p *Plan) policyRows() []policyRow {
	type likeness struct {
		pool string
		policySetting
	}
	var rows []policyRow
	alike := map[likeness]int{}
	add := func(in pool, setting policySetting) {
		key := likeness{in.Name, setting}
		if _, seen := alike[key]; !seen {
			alike[key], rows = len(rows), append(rows, policyRow{policySetting: setting})
		}
		rows[alike[key]].pools = append(rows[alike[key]].pools, in)
	}
	for _, cluster := range p.clusters {
		for _, change := range cluster.Policies {
			setting := policySetting{change.Setting, cmp.Or(change.From, absent), cmp.Or(change.To, absent), ""}
			if change.Loosens {
				setting.effect = "loosens"
			}
			add(p.poolNamed(cluster, change.Pool), setting)
		}
		for _, rule := range cluster.Disruption {
			setting := policySetting{"a change of " + rule.Subject, string(rule.From), string(rule.To), "costs less"}
			if rule.To.Exceeds(rule.From) {
				setting.effect = "costs more"
			}
			add(p.poolNamed(cluster, ""), setting)
		}
	}
	return rows
}

func (r policyRow) where(quote quoter) string {
	if r.pools[0].Name == "" {
		return "all" + where(r.pools, quote)
	}
	return where(r.pools, quote)
}
