package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// maxOthers bounds the objects that an Origin names.
const maxOthers = 8

// Origin says who brought a target about. Several of its fields may be set.
type Origin struct {
	// Commit is the latest that changed the pool's render.
	Commit string `json:"commit,omitempty"`
	// Others names what others changed.
	Others []string `json:"others,omitempty"`
	// Upgrade is the OpenShift version that the target brings.
	Upgrade string `json:"upgrade,omitempty"`
}

// IsZero reports whether nothing is known of the origin.
func (o Origin) IsZero() bool { return o.equal(Origin{}) }

func (o Origin) equal(other Origin) bool {
	return o.Commit == other.Commit && o.Upgrade == other.Upgrade && slices.Equal(o.Others, other.Others)
}

func (o Origin) and(newer Origin) Origin {
	others := slices.Clone(o.Others)
	for _, name := range newer.Others {
		if len(others) < maxOthers && !slices.Contains(others, name) {
			others = append(others, name)
		}
	}
	return Origin{Commit: cmp.Or(newer.Commit, o.Commit), Others: others, Upgrade: cmp.Or(newer.Upgrade, o.Upgrade)}
}

// String gives words that can follow "from".
func (o Origin) String() string {
	var parts []string
	if o.Commit != "" {
		parts = append(parts, fmt.Sprintf("commit %.8s", o.Commit))
	}
	if len(o.Others) > 0 {
		parts = append(parts, "others ("+strings.Join(o.Others, ", ")+")")
	}
	if o.Upgrade != "" {
		parts = append(parts, "the upgrade to "+o.Upgrade)
	}
	return strings.Join(parts, " and ")
}

// Kinds names the sorts of origin, for a label: "commit", "others" or "upgrade", joined by commas.
func (o Origin) Kinds() string {
	var kinds []string
	for kind, has := range map[string]bool{"commit": o.Commit != "", "others": len(o.Others) > 0, "upgrade": o.Upgrade != ""} {
		if has {
			kinds = append(kinds, kind)
		}
	}
	slices.Sort(kinds)
	return strings.Join(kinds, ",")
}

// fromOrigin is the end of a sentence about the target.
func (p *pool) fromOrigin() string {
	if p.state.Origin.IsZero() {
		return ""
	}
	return ", from " + p.state.Origin.String()
}

func (p *pool) originAside() string {
	if p.state.Origin.IsZero() {
		return ""
	}
	return p.fromOrigin() + ","
}
