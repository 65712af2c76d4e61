package cli

import (
	"encoding/json"
	"io"
	"os"

	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"
	"github.com/rs/zerolog"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/validation"
)

const defaultWidth = 100

// Env is what a command has of its surroundings.
type Env struct {
	Stdin io.Reader
	// Stdout takes results and nothing else.
	Stdout io.Writer
	Stderr io.Writer

	// Kubeconfig is empty unless the flag, its variable or the file set it.
	Kubeconfig string
	Namespace  string

	// Log writes to Stderr, and is safe to share between goroutines.
	Log zerolog.Logger

	// Styles, IsTerminal and Width describe Stdout.
	Styles     Styles
	IsTerminal bool
	Width      int

	logFormat *Choice
}

// Styles colour text by its meaning. They add nothing off a terminal or under NO_COLOR.
type Styles struct {
	Bold, Faint, Good, Warn, Bad, Accent lipgloss.Style
}

func newEnv(stdin io.Reader, stdout, stderr io.Writer) *Env {
	env := &Env{
		Stdin: stdin, Stdout: stdout, Stderr: stderr,
		Log:       zerolog.Nop(),
		Styles:    newStyles(stdout, wantsColour(stdout)),
		Width:     defaultWidth,
		logFormat: NewChoice("auto", "auto", "json", "text"),
	}
	if fd, ok := terminal(stdout); ok {
		env.IsTerminal = true
		if width, _, err := term.GetSize(fd); err == nil && width > 0 {
			env.Width = width
		}
	}
	return env
}

// CanAsk says whether a person can answer a question on Stdin.
func (e *Env) CanAsk() bool {
	_, ok := terminal(e.Stdin)
	return ok
}

// PrintJSON writes a result to Stdout as indented JSON.
func (e *Env) PrintJSON(value any) error {
	encoder := json.NewEncoder(e.Stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func newStyles(out io.Writer, colour bool) Styles {
	// The profile is set, not detected: lipgloss would obey CLICOLOR_FORCE and CI.
	renderer := lipgloss.NewRenderer(out)
	renderer.SetColorProfile(termenv.Ascii)
	if colour {
		renderer.SetColorProfile(termenv.ANSI)
	}
	plain := renderer.NewStyle().TabWidth(lipgloss.NoTabConversion)
	return Styles{
		Bold:   plain.Bold(true),
		Faint:  plain.Faint(true),
		Bad:    plain.Foreground(lipgloss.Color("1")),
		Good:   plain.Foreground(lipgloss.Color("2")),
		Warn:   plain.Foreground(lipgloss.Color("3")),
		Accent: plain.Foreground(lipgloss.Color("6")),
	}
}

func terminal(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	fd = int(file.Fd())
	return fd, term.IsTerminal(fd)
}

func wantsColour(out io.Writer) bool {
	_, ok := terminal(out)
	return ok && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

func checkNamespace(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return Usagef("%q is not a namespace: use at most 63 lower-case letters, digits and hyphens", name)
	}
	return nil
}
