// Package check finds what an API server would refuse, what would break a node
// although the Machine Config Operator lets it through, and what is legal but
// probably not meant.
//
// A check is one file, which registers itself with onObject, onPool, onNode or onCluster.
// Its codes are rows of the table in package decl. It blames only declared objects.
package check

import (
	"errors"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/withhold"
)

// Run gives all findings: those of the load, of the render, and of every check.
// The result is nil if the render failed or was not run.
func Run(declared *decl.Declarations, facts *decl.Facts, result *render.Result, renderErr error) decl.Findings {
	if facts == nil {
		facts = &decl.Facts{Source: decl.FromDefaults}
	}
	reported := slices.Clone(declared.Findings)
	if result != nil {
		reported = append(reported, result.Findings...)
	}
	if findings, ok := errors.AsType[decl.Findings](renderErr); ok {
		reported = append(reported, findings...)
	} else if renderErr != nil {
		reported = append(reported, decl.Finding{Severity: decl.Error, Code: decl.CodeRenderFailed, Message: renderErr.Error()})
	}

	c := newCluster(declared, facts, result)
	c.checkObjects()
	c.findPools()
	c.checkNodes()
	// What did not load would make the rest look wrong.
	if declared.Findings.Err() == nil {
		for _, check := range wholeChecks {
			check(c)
		}
		for _, pool := range c.pools {
			for _, check := range poolChecks {
				check(c, pool)
			}
		}
	}
	return withhold.FromFindings(declared.WithoutIgnored(c.join(reported)), declared.Objects).Sorted()
}

// problem is a finding that has yet to be given its line.
type problem struct {
	code         string
	field        field
	message, fix string
}

// blamed is a problem of a declared object.
type blamed struct {
	object *decl.Object
	problem
}

func (c *cluster) checkObjects() {
	results := make([][]problem, len(c.declared))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, o := range c.declared {
		server := c.apiServer(o.Kind)
		group.Go(func() error {
			results[i] = problemsOf(o, server)
			return nil
		})
	}
	_ = group.Wait() // no check fails
	for i, problems := range results {
		for _, p := range problems {
			c.problems = append(c.problems, blamed{c.declared[i], p})
		}
	}
}

// join gives the problems their lines, and adds them to what the render has
// reported. Of two findings about one fault, the more helpful stays.
func (c *cluster) join(reported decl.Findings) decl.Findings {
	errorsOf := map[string][]int{}
	for i, finding := range reported {
		if finding.Severity == decl.Error {
			errorsOf[finding.Object] = append(errorsOf[finding.Object], i)
		}
	}
	for _, p := range c.problems {
		finding := p.object.Finding(severityOf(p.code), p.code, p.message, p.fix, p.field...)
		earlier := errorsOf[finding.Object]
		i := slices.IndexFunc(earlier, func(i int) bool { return sameFault(reported[i], finding, p) })
		switch {
		case i < 0:
			reported = append(reported, finding)
		case reported[earlier[i]].Code == decl.CodeUndecodableField:
			reported[earlier[i]] = finding
			errorsOf[finding.Object] = slices.Delete(earlier, i, i+1)
		}
	}
	for _, refusal := range c.refusals {
		reported = append(reported, refusal.Finding)
	}
	return reported
}

// sameFault reports whether an error of the render is about a problem's field.
func sameFault(earlier, finding decl.Finding, p blamed) bool {
	if !slices.Contains([]string{decl.CodeSchema, decl.CodeInvalidSelector, decl.CodeContentsUndecodable, decl.CodeContentsRemote}, p.code) || len(p.field) == 0 {
		return false
	}
	if len(p.field) > 1 && (strings.Contains(earlier.Message, document.FieldName(p.field)) || strings.Contains(earlier.Message, strings.Join(p.field, "."))) {
		return true
	}
	if earlier.Code == decl.CodeInvalidSelector && len(p.field) > 1 && strings.Contains(earlier.Message, "spec."+p.field[1]) {
		return true
	}
	// In JSON on one line, every field is at the object's start.
	return earlier.File == finding.File && earlier.Line == finding.Line && finding.Line != p.object.Origin.Line
}
