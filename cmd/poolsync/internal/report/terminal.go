package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
)

// Terminal prints for people.
type Terminal struct {
	Out    io.Writer
	Styles cli.Styles
	// Width is where prose wraps. At 0 it does not, as suits a log or a pipe.
	Width int
}

func (t Terminal) line(format string, args ...any) {
	fmt.Fprintln(t.Out, strings.TrimRight(fmt.Sprintf(format, args...), " "))
}

// prose prints users' text after a lead, wrapped under itself.
func (t Terminal) prose(lead, text string) {
	indent := lipgloss.Width(lead)
	text = cli.SafeLine(text)
	if t.Width-indent < 40 {
		t.line("%s%s", lead, text)
		return
	}
	current := ""
	for word := range strings.SplitSeq(text, " ") {
		if current != "" && indent+lipgloss.Width(current)+1+lipgloss.Width(word) > t.Width {
			t.line("%s%s", lead, current)
			lead, current = strings.Repeat(" ", indent), ""
		}
		if current != "" {
			current += " "
		}
		current += word
	}
	t.line("%s%s", lead, current)
}

// Table prints cells, which may be styled, in columns under a heading.
func (t Terminal) Table(indent string, heading []string, rows [][]string) {
	for i, title := range heading {
		heading[i] = t.Styles.Faint.Render(title)
	}
	if heading != nil {
		rows = append([][]string{heading}, rows...)
	}
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], lipgloss.Width(cell))
		}
	}
	for _, row := range rows {
		var text strings.Builder
		for i, cell := range row {
			text.WriteString(cell + strings.Repeat(" ", widths[i]-lipgloss.Width(cell)+2))
		}
		t.line("%s%s", indent, text.String())
	}
}

func (t Terminal) actionStyle(action diff.Action) lipgloss.Style {
	switch {
	case action.Exceeds(diff.Drain):
		return t.Styles.Bad
	case action.Exceeds(diff.Reload):
		return t.Styles.Warn
	}
	return t.Styles.Good
}

// Findings prints each finding with its place, its message and its mend.
func (t Terminal) Findings(findings decl.Findings) {
	styles := map[decl.Severity]lipgloss.Style{decl.Error: t.Styles.Bad, decl.Warning: t.Styles.Warn, decl.Note: t.Styles.Accent}
	for _, f := range findings {
		head := styles[f.Severity].Render(string(f.Severity) + ":")
		if at := (decl.Origin{File: f.File, Line: f.Line}).String(); at != "" {
			head = t.Styles.Bold.Render(cli.SafeLine(at)+":") + " " + head
		}
		if f.Object != "" {
			head += " " + cli.SafeLine(f.Object)
		}
		t.line("%s %s", head, t.Styles.Faint.Render("["+f.Code+"]"))
		t.prose("  ", f.Message)
		if f.Fix != "" {
			t.prose("  "+t.Styles.Good.Render("fix:")+" ", f.Fix)
		}
		t.line("")
	}
}

// Aside prints a sentence that is not the result.
func (t Terminal) Aside(text string) {
	var plain strings.Builder
	Terminal{Out: &plain, Width: t.Width}.prose("", text)
	for line := range strings.Lines(plain.String()) {
		t.line("%s", t.Styles.Faint.Render(strings.TrimSuffix(line, "\n")))
	}
}

// Explanation prints who set a thing, the winner first.
func (t Terminal) Explanation(e *diff.Explanation) {
	t.line("%s on %s: %s", t.Styles.Bold.Render(cli.SafeLine(e.Name)), cli.SafeLine(e.Pool), cli.SafeLine(e.Value))
	for _, claim := range e.Claims {
		style := t.Styles.Good
		if claim.Outcome == diff.Loses {
			style = t.Styles.Warn
		}
		at := decl.Origin{File: claim.File, Line: claim.Line}
		t.line("\n  %s  %s  %s", style.Render(fmt.Sprintf("%-5s", claim.Outcome)), cli.SafeLine(claim.Object), t.Styles.Accent.Render(cli.SafeLine(at.String())))
		for _, text := range []string{claim.Value, claim.Why} {
			if text != "" {
				t.prose("         ", text)
			}
		}
	}
}

// Rendered prints each pool's rendered name, and where the render went.
func (t Terminal) Rendered(r *render.Result, out string) {
	var rows [][]string
	for _, pool := range r.Pools {
		rows = append(rows, []string{
			cli.SafeLine(pool.Object.Name), cli.SafeLine(pool.Rendered.Name),
			strconv.Itoa(len(pool.Ignition.Storage.Files)), strconv.Itoa(len(pool.Ignition.Systemd.Units)),
		})
	}
	t.Table("", []string{"POOL", "CONFIG", "FILES", "UNITS"}, rows)
	t.line("\nWrote %s to %s.", Counted(len(r.Pools), "pool"), cli.SafeLine(out))
}

// Skipped gives a sentence and a space about the objects of other kinds, if there are any.
func Skipped(kinds map[string]int) string {
	total := 0
	for _, n := range kinds {
		total += n
	}
	if total == 0 {
		return ""
	}
	return fmt.Sprintf("Skipped %s of other kinds (%s). ", Counted(total, "object"), list(slices.Sorted(maps.Keys(kinds)), 5, cli.SafeLine))
}
