// Package review joins rendering and rollout policy into the answers that a
// change needs before it is applied: what is wrong with it, what it does to the
// nodes, and when. The commands and the agent share it, so they cannot disagree.
package review

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/check"
	"github.com/poolsync/poolsync/rollout/policy"
)

// Evaluate renders the declarations and runs every check on them. The result is
// nil if they did not load or render. If there is an error among the findings,
// the declarations must not be applied, even though there may be a result.
func Evaluate(d *decl.Declarations, f *decl.Facts, o render.Options) (*render.Result, decl.Findings) {
	// What did load is rendered even if the rest did not, to find all at once.
	result, err := render.Render(d, f, o)
	findings := check.Run(d, f, result, err)
	findings = append(findings, d.WithoutIgnored(checkPolicies(d, f, result))...).Sorted()
	if d.Findings.Err() != nil {
		return nil, findings
	}
	return result, findings
}

// Render is Evaluate without the checks: it fails only where the operator would.
func Render(d *decl.Declarations, f *decl.Facts, o render.Options) (*render.Result, decl.Findings) {
	result, err := render.Render(d, f, o)
	findings := slices.Clone(d.Findings)
	var failures decl.Findings
	switch {
	case err == nil:
		findings = append(findings, result.Findings...)
	case errors.As(err, &failures):
		findings = append(findings, failures...)
	default:
		findings = check.Run(d, f, nil, err)
	}
	findings = d.WithoutIgnored(findings).Sorted()
	if findings.Err() != nil {
		return nil, findings
	}
	return result, findings
}

func checkPolicies(d *decl.Declarations, f *decl.Facts, r *render.Result) decl.Findings {
	var findings decl.Findings
	declared := map[string]*decl.Object{}
	for _, object := range d.Objects {
		if object.Kind != decl.KindPool {
			continue
		}
		declared[object.Name] = object
		if _, held := object.Annotations[policy.HoldKey]; held {
			findings = append(findings, object.Finding(decl.Error, decl.CodePolicyHoldDeclared,
				policy.HoldKey+" is the agent's own mark on a pool that it has paused, so in Git it would claim a person's pause",
				"remove the annotation", "metadata", "annotations", policy.HoldKey))
		}
	}
	for _, problem := range policy.Check(poolsOf(d, f, r)) {
		severity := decl.Error
		// The cluster may have more pools than the defaults do.
		if problem.Warning || problem.Code == decl.CodePolicyAfterUnknown && f.Source == decl.FromDefaults {
			severity = decl.Warning
		}
		object := declared[problem.Pool]
		if object == nil {
			object = &decl.Object{Ref: decl.Ref{Kind: decl.KindPool, Name: problem.Pool}}
		}
		field := []string{"metadata", "annotations", problem.Annotation}
		_, inGit := object.Annotations[problem.Annotation]
		if problem.Annotation == "" {
			field, inGit = []string{"spec", "maxUnavailable"}, declared[problem.Pool] != nil
		}
		if !inGit {
			// It was set on the cluster. No commit should fail for that.
			severity = decl.Warning
		}
		findings = append(findings, object.Finding(severity, problem.Code, problem.Message, problem.Fix, field...))
	}
	return findings
}

// poolsOf gives the rendered pools, or as near to them as a failed render allows.
func poolsOf(d *decl.Declarations, f *decl.Facts, r *render.Result) []*mcfgv1.MachineConfigPool {
	byName := map[string]*mcfgv1.MachineConfigPool{}
	if r != nil {
		for _, pool := range r.Pools {
			byName[pool.Object.Name] = pool.Object
		}
	} else {
		for _, object := range slices.Concat(f.Objects, d.Objects) {
			if object.Kind != decl.KindPool {
				continue
			}
			if byName[object.Name] == nil {
				byName[object.Name] = &mcfgv1.MachineConfigPool{}
			}
			// The schema check reports a pool that does not decode.
			_ = json.Unmarshal(object.JSON, byName[object.Name])
		}
	}
	var pools []*mcfgv1.MachineConfigPool
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		pools = append(pools, byName[name])
	}
	return pools
}
