package agentcmd

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"

	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/report"
	"github.com/poolsync/poolsync/internal/decl"
)

// printer writes for people. Text from a cluster or a repository goes through cli.Safe.
type printer struct{ env *cli.Env }

func (p printer) line(format string, args ...any) {
	_, _ = fmt.Fprintf(p.env.Stdout, format+"\n", args...)
}

// toStderr gives a printer for what is no result.
func (p printer) toStderr() printer {
	env := *p.env
	env.Stdout, env.Styles = env.Stderr, cli.Styles{}
	return printer{&env}
}

func (p printer) findings(findings decl.Findings) {
	if len(findings) > 0 {
		report.Terminal{Out: p.env.Stderr}.Findings(findings)
	}
}

// table aligns rows under the first, which is the heading unless it is nil. style may be nil.
func (p printer) table(rows [][]string, style func(row, column int) lipgloss.Style) {
	for r, row := range rows[1:] {
		for i, cell := range row {
			row[i] = cli.SafeLine(cell)
			if style != nil && cell != "" {
				row[i] = style(r+1, i).Render(row[i])
			}
		}
	}
	report.Terminal{Out: p.env.Stdout, Styles: p.env.Styles}.Table("", rows[0], rows[1:])
}

func indent(text string) string {
	return "    " + strings.ReplaceAll(strings.TrimRight(cli.Safe(text), "\n"), "\n", "\n    ")
}

func short(commit string) string { return cmp.Or(cli.SafeLine(commit[:min(len(commit), 8)]), "-") }

// duration is only as exact as is of use.
func duration(d time.Duration) string {
	switch d = max(d, 0).Round(time.Second); {
	case d >= 48*time.Hour:
		return fmt.Sprintf("%dd%dh", d/(24*time.Hour), d/time.Hour%24)
	case d >= time.Hour:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d/time.Minute%60)
	case d >= 10*time.Minute || d >= time.Minute && d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return d.String()
}
