package agentcmd

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/lipgloss"
	"github.com/rs/zerolog"

	"github.com/poolsync/poolsync/agent/status"
	"github.com/poolsync/poolsync/cmd/poolsync/internal/cli"
	"github.com/poolsync/poolsync/rollout"
)

const redrawInterval = 100 * time.Millisecond

// progress shows a rollout: redrawn in place on a terminal, and as a line for each change elsewhere.
type progress struct {
	env *cli.Env

	mutex sync.Mutex
	// drawn counts the lines on the terminal that the next drawing replaces.
	drawn int
	last  map[string]string
}

func newProgress(env *cli.Env) *progress { return &progress{env: env, last: map[string]string{}} }

func (p *progress) show(current *status.Status) {
	changes := p.changes(current)
	switch {
	case len(changes) == 0:
	case p.env.IsTerminal:
		p.redraw(func(out printer) { out.line(""); out.pools(current, true) })
	default:
		printer{p.env}.line("%s", strings.Join(changes, "\n"))
	}
}

// changes gives a line for each pool that has got on since the last call.
func (p *progress) changes(current *status.Status) []string {
	var lines []string
	for _, pool := range current.Pools {
		key := fmt.Sprint(pool.Commit, pool.Phase, pool.Updated, pool.Nodes, pool.Reason, p.env.IsTerminal && pool.Updating > 0)
		before, known := p.last[pool.Name]
		p.last[pool.Name] = key
		doneFromTheStart := !known && pool.Phase == rollout.PhaseDone
		if key == before || doneFromTheStart {
			continue
		}
		line := fmt.Sprintf("%s: %d/%d updated, %s", pool.Name, pool.Updated, pool.Nodes, pool.Phase)
		if reason := why(pool); reason != "" {
			line += " (" + reason + ")"
		}
		lines = append(lines, cli.SafeLine(line))
	}
	return lines
}

func (p *progress) redraw(draw func(printer)) {
	var buffer bytes.Buffer
	env := *p.env
	env.Stdout = &buffer
	draw(printer{&env})

	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.erase()
	_, _ = p.env.Stdout.Write(buffer.Bytes())
	for line := range strings.Lines(buffer.String()) {
		// A line that wraps takes several rows.
		p.drawn += 1 + max(lipgloss.Width(strings.TrimSuffix(line, "\n"))-1, 0)/max(p.env.Width, 1)
	}
}

func (p *progress) clear() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.erase()
}

func (p *progress) erase() {
	if p.drawn > 0 {
		_, _ = fmt.Fprintf(p.env.Stdout, "\x1b[%dA\x1b[J", p.drawn)
		p.drawn = 0
	}
}

// logger keeps log lines from tearing the drawing, and drops those that say what it shows.
func (p *progress) logger(log zerolog.Logger) zerolog.Logger {
	if log.GetLevel() == zerolog.InfoLevel {
		log = log.Level(zerolog.WarnLevel)
	}
	return log.Hook(zerolog.HookFunc(func(*zerolog.Event, zerolog.Level, string) { p.clear() }))
}
