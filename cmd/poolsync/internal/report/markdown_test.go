package report

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	east "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"

	"github.com/poolsync/poolsync/agent/plan/review"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/diff"
)

// planOf puts the text in every place that users' files can reach.
func planOf(user string, clusters, changes int) *Plan {
	start := time.Date(2027, 3, 6, 2, 0, 0, 0, time.UTC)
	var all []Cluster
	for i := range clusters {
		changed := review.PoolReview{Schedule: &review.Schedule{
			Start: start, Blocked: user, Waves: []review.Wave{{Span: review.Span{Start: start, End: start.Add(time.Hour)}, Nodes: 1}},
		}}
		changed.Name, changed.Change, changed.Action, changed.Nodes = user, diff.Changed, diff.Restart, new(1)
		for j := range changes {
			changed.Changes = append(changed.Changes, diff.Change{
				Kind: "file", Path: fmt.Sprint(user, i, j), Change: diff.Changed, Action: diff.Restart, Source: user, Steps: []string{user},
				Details: []string{"a " + user}, Diff: "+" + strings.ReplaceAll(user, "\n", "\n+") + "\n",
			})
		}
		all = append(all, Cluster{Dir: fmt.Sprint(user, i), Facts: "Facts " + user, Review: &review.Review{
			Pools: []review.PoolReview{changed}, Notes: []string{user},
			Findings: decl.Findings{{Severity: decl.Warning, Code: "a-code", Message: user, Fix: user, File: user, Line: i, Object: user}},
		}})
	}
	return NewPlan(all)
}

// outline gives a document's structure, and its text outside code.
func outline(markdown string) (structure, outsideCode string) {
	source := []byte(markdown)
	var shape, plain strings.Builder
	document := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.CodeSpan:
			return ast.WalkSkipChildren, nil
		case *ast.Text:
			plain.Write(node.Value(source))
			return ast.WalkContinue, nil
		case *ast.HTMLBlock:
			html := node.Lines().Value(source)
			plain.Write(bytes.ReplaceAll(html, []byte("&#"), nil))
			fmt.Fprint(&shape, bytes.Count(html, []byte("<")))
		case *east.TableRow:
			fmt.Fprint(&shape, node.LastChild().ChildCount() > 0)
		}
		fmt.Fprintln(&shape, node.Kind())
		return ast.WalkContinue, nil
	})
	return shape.String(), plain.String()
}

var hostile = []string{
	"@admin", "@org/team", "#1", "!2", "`", "``", "```", "~~~", "\n```\n", "\n", "\r", "\n\n", " ", "|", `\|`, `\`, "*", "**x**", "_x_",
	"</details>", "</code>", "</summary>", "<!--", "-->", "<img src=x>", "[x](https://example.com)", "![x](y)", "https://example.com",
	"www.example.com", "a@example.com", "\n/merge\n", "\n# ", "- [ ] ", ":tada:", "$x$", "&#64;admin", "(", ")", ".", ":", "\x1b[31m", "\u202e", "\xff", "%%{init}%%",
}

func TestUsersTextStaysText(t *testing.T) {
	want, _ := outline(planOf("word", 2, 1).Markdown(1 << 20))
	check := func(user string) {
		markdown := planOf(user, 2, 1).Markdown(1 << 20)
		structure, plain := outline(markdown)
		if structure != want {
			t.Fatalf("%q changes the structure of:\n%s", user, markdown)
		}
		if i := strings.IndexAny(plain, "@#!$[\\"); i >= 0 || strings.Contains(plain, ":tada:") {
			t.Fatalf("%q stands outside code in:\n%s", user, markdown)
		}
		if strings.Contains(markdown, "\n/") || strings.ContainsAny(markdown, "\r\x1b\u202e") || strings.Contains(markdown, "section x%") {
			t.Fatalf("%q starts a quick action, or holds a control character:\n%s", user, markdown)
		}
		var terminal bytes.Buffer
		Terminal{Out: &terminal}.Plan(planOf(user, 2, 1))
		if strings.ContainsAny(terminal.String(), "\r\x1b\u202e") {
			t.Fatalf("%q steers the terminal", user)
		}
	}
	for _, piece := range hostile {
		for _, user := range []string{piece + "x", "x" + piece, "x " + piece + " x"} {
			check(user)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var user strings.Builder
		for range 1 + random.IntN(6) {
			user.WriteString(hostile[random.IntN(len(hostile))])
		}
		check(user.String() + "x")
	}
}

func TestALargePlanFitsAndSaysWhatWasCut(t *testing.T) {
	const most = 29500
	for name, plan := range map[string]*Plan{
		"a long diff":       planOf(strings.Repeat("line\n", 20_000), 1, 1),
		"a long line":       planOf(strings.Repeat("é", 100_000), 1, 1),
		"many changes":      planOf("word", 1, 3000),
		"many clusters":     planOf("word", 1000, 2),
		"all of it, quoted": planOf(strings.Repeat("`` \x1b @ ", 200)+strings.Repeat("`", 500), 60, 20),
	} {
		markdown := plan.Markdown(most)
		if len(markdown) > most || !strings.HasPrefix(markdown, "### ") || !strings.Contains(markdown, "Cut to fit a comment: ") {
			t.Errorf("%s: %d bytes, ending in %q", name, len(markdown), markdown[max(0, len(markdown)-300):])
		}
		if strings.Count(markdown, "\n<details>") != strings.Count(markdown, "\n</details>") {
			t.Errorf("%s: a fold is left open", name)
		}
	}
	if markdown := planOf("word", 2, 5).Markdown(most); strings.Contains(markdown, "Cut") {
		t.Errorf("a small plan is cut:\n%s", markdown)
	}
}

func TestAnnotationsCannotStartAnotherCommand(t *testing.T) {
	var out bytes.Buffer
	Annotations(&out, decl.Findings{{Severity: decl.Note, Code: "c", File: "a,line=9::b\n", Message: "100%\n::add-mask::x\r##[error]"}})
	want := "::notice file=a%2Cline=9%3A%3Ab%0A,title=c::100%25%0A::add-mask::x\\r## [error]\n"
	if out.String() != want {
		t.Errorf("got  %q\nwant %q", &out, want)
	}
}

func TestACommentForThirtyClustersCutsNoPool(t *testing.T) {
	start := time.Date(2027, 3, 6, 2, 0, 0, 0, time.UTC)
	var clusters []Cluster
	for i := range 30 {
		cluster := Cluster{Dir: fmt.Sprint("site-", i), Review: &review.Review{}, Source: decl.FromBranch, Facts: "Recorded."}
		if i >= 28 {
			cluster.Source, cluster.Facts = decl.FromDefaults, "Assumed."
		}
		// Every cluster has the workers' schedule, and a pool of its own with a long diff and a time of its own.
		for name, begins := range map[string]time.Time{"worker": start, fmt.Sprint("own-", i): start.Add(time.Duration(i) * time.Hour)} {
			changed := review.PoolReview{Schedule: &review.Schedule{Start: begins, End: begins.Add(time.Hour)}}
			changed.Name, changed.Change, changed.Action, changed.Nodes = name, diff.Changed, diff.Reboot, new(2)
			changed.Changes = []diff.Change{{Kind: diff.File, Path: "/etc/" + name, Change: diff.Changed, Action: diff.Reboot, Diff: strings.Repeat("+a line of "+name+"\n", 500)}}
			cluster.Pools = append(cluster.Pools, changed)
		}
		clusters = append(clusters, cluster)
	}
	comment := NewPlan(clusters).Markdown(29_500)
	for row, want := range map[string]int{"| `worker` of 30 clusters |": 2, "| `own-": 60, "Without facts: `site-28` and `site-29`.": 1, " row": 0} {
		if got := strings.Count(comment, row); got != want {
			t.Errorf("%q stands %d times, want %d:\n%s", row, got, want, comment)
		}
	}
}
