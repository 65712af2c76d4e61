package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/klog/v2"
)

type outcome struct {
	code           int
	stdout, stderr string
}

// run has two commands: "show" prints its settings, and "do" calls body.
func run(ctx context.Context, body func(*Env) error, args ...string) outcome {
	var stdout, stderr bytes.Buffer
	code := Main(ctx, args, nil, &stdout, &stderr, func(env *Env) []*cobra.Command {
		show := &cobra.Command{Use: "show", Args: cobra.NoArgs}
		flags := show.Flags()
		branch, wait, keep := flags.String("branch", "main", ""), flags.Bool("wait", false, ""), flags.Int("keep", 3, "")
		timeout, keys := flags.Duration("timeout", time.Minute, ""), flags.StringSlice("trusted-key", nil, "")
		output := NewChoice("text", "text", "json")
		flags.VarP(output, "output", "o", "")
		show.RunE = func(*cobra.Command, []string) error {
			_, err := fmt.Fprint(env.Stdout, env.Namespace, " ", *branch, " ", *wait, *keep, *timeout, *keys, output)
			return err
		}
		do := &cobra.Command{Use: "do", RunE: func(*cobra.Command, []string) error { return body(env) }}
		do.Flags().String("repo", "", "")
		do.Flags().Var(NewChoice("text", "text", "markdown"), "output", "")
		if body == nil {
			cobra.CheckErr(do.MarkFlagRequired("repo"))
			body = func(*Env) error { return nil }
		}
		return []*cobra.Command{show, do}
	})
	return outcome{code, stdout.String(), stderr.String()}
}

func useConfig(t *testing.T, text string) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("c.toml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("POOLSYNC_CONFIG", "c.toml")
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	useConfig(t, `
namespace = "file"
branch = "file"
keep = 9
repo = "for another command"
output = "markdown"
trusted-key = ["a,b", "c"]
timeout = "90s"
[show]
output = "json"
wait = true
`)
	t.Setenv("POOLSYNC_NAMESPACE", "variable")
	t.Setenv("POOLSYNC_BRANCH", "variable")
	t.Setenv("POOLSYNC_KEEP", "")
	t.Setenv("POOLSYNC_HELP", "true")
	if got, want := run(t.Context(), nil, "show", "--branch", "flag"), (outcome{0, "variable flag true 9 1m30s [a,b c] json", ""}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := run(t.Context(), nil, "do"); got != (outcome{}) {
		t.Errorf("the file did not supply a required flag: %+v", got)
	}
}

func TestAFileIsReadHoweverSaved(t *testing.T) {
	const windows = "# é\r\nbranch = 'é'\r\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{windows, "\ufeff" + windows, utf16, `show.branch = "é"`, `show = {branch = "é"}`} {
		useConfig(t, text)
		if got := run(t.Context(), nil, "show"); !strings.HasPrefix(got.stdout, "poolsync é ") {
			t.Errorf("%q: %+v", text, got)
		}
	}
}

func TestABadFileIsWrongUsage(t *testing.T) {
	for text, want := range map[string]string{
		"\nbrnch = 'x'\nlog_level = 'x'": "c.toml:2: unknown key \"brnch\" (did you mean \"branch\"?)\nc.toml:3: unknown key \"log_level\" (did you mean \"log-level\"?)",
		"[do]\n\nbranch = 'x'":           `c.toml:3: unknown key "branch" under [do]`,
		"\n[shw]\nbranch = 'x'":          `c.toml:2: the heading [shw] is not a command (did you mean "show"?)`,
		"\nlog.level = 'x'":              "c.toml:2: the heading [log] is not a command",
		"\n[[show]]":                     `c.toml:2: unknown key "show"`,
		"\n\nbranch = 4.20":              "c.toml:3: branch: want text in quotes",
		"branch = ['a']":                 "c.toml:1: branch: want one value",
		"[show]\nwait = 'yes'":           `c.toml:2: wait: bad value "yes": want true or false`,
		"timeout = 90":                   "c.toml:1: timeout: want a duration",
		"keep = 1.5":                     "c.toml:1: keep: want a whole number",
		"output = 'yaml'":                `c.toml:1: output: bad value "yaml": want one of text, json`,
		"\nbranch: main":                 "c.toml:2: not valid TOML",
		"keep = 1\nkeep = 2":             "c.toml:2: not valid TOML",
		"config = 'other'":               "c.toml:1: a settings file cannot name another",
		strings.Repeat("#\n", 40000):     "larger than 64 KiB",
	} {
		useConfig(t, text)
		if got := run(t.Context(), nil, "show"); got.code != 2 || got.stdout != "" || !strings.Contains(got.stderr, want) {
			t.Errorf("%.40q: got %+v, want %q", text, got, want)
		}
	}
}

func TestWrongUsage(t *testing.T) {
	for args, want := range map[string]string{
		"shw":                   "Did you mean this?",
		"show extra":            "See 'poolsync show --help'",
		"show --nope":           "unknown flag",
		"show -o yaml":          "want one of text, json",
		"show --namespace Big":  "not a namespace",
		"show --log-level loud": "want one of debug",
		"do":                    `"repo" not set`,
		"completion":            "name one shell",
		"completion csh":        "name one shell",
		"show --config " + filepath.Join(t.TempDir(), "none"): "no such file",
	} {
		if got := run(t.Context(), nil, strings.Fields(args)...); got.code != 2 || got.stdout != "" || !strings.Contains(got.stderr, want) {
			t.Errorf("%s: got %+v, want %q", args, got, want)
		}
	}
	t.Setenv("POOLSYNC_KEEP", "many")
	if got := run(t.Context(), nil, "show"); got.code != 2 || !strings.Contains(got.stderr, `POOLSYNC_KEEP: bad value "many": want a whole number`) {
		t.Errorf("got %+v", got)
	}
}

func TestExitCodes(t *testing.T) {
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for err, want := range map[error]outcome{
		nil:                                     {0, "", ""},
		errors.New("bad \x1b[2Jname"):           {1, "", "poolsync: bad \\x1b[2Jname\n"},
		fmt.Errorf("x: %w", ErrReported):        {1, "", ""},
		fmt.Errorf("x: %w", context.Canceled):   {1, "", "poolsync: interrupted\n"},
		fmt.Errorf("x: %w", Usagef("no %d", 1)): {2, "", "poolsync: x: no 1\nSee 'poolsync do --help'.\n"},
		ErrDifferences:                          {3, "", ""},
	} {
		if got := run(stopped, func(*Env) error { return err }, "do"); got != want {
			t.Errorf("%v: got %+v, want %+v", err, got, want)
		}
	}
	got := run(t.Context(), func(*Env) error { panic("oops") }, "do")
	if got.code != 1 || !strings.Contains(got.stderr, "internal error: oops") || strings.Contains(got.stderr, "goroutine") {
		t.Errorf("a panic gave %+v", got)
	}
}

func TestAllLogsTakeOneFormat(t *testing.T) {
	body := func(env *Env) error {
		env.Log.Debug().Msg("hidden")
		klog.Info("hidden")
		env.Log.Info().Msg("ours\x1b[2J\nforged")
		klog.ErrorS(errors.New("refused"), "from klog", "kind", "Node")
		log.Print("from log")
		return errors.New("the end")
	}
	var messages []string
	for line := range strings.Lines(run(t.Context(), body, "do", "--log-format", "json").stderr) {
		var entry struct{ Level, Message string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		messages = append(messages, entry.Level+" "+entry.Message)
	}
	if got, want := strings.Join(messages, "|"), "info ours\x1b[2J\nforged|warn from klog|warn from log|error the end"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if text := run(t.Context(), body, "do", "--log-format", "text").stderr; !strings.Contains(text, `INF ours\x1b[2J\nforged`) || strings.Contains(text, "\x1b") {
		t.Errorf("text logs: %q", text)
	}
	if text := run(t.Context(), body, "do").stderr; !strings.HasPrefix(text, "{") || !strings.HasSuffix(text, "\npoolsync: the end\n") {
		t.Errorf("off a terminal: %q", text)
	}
}

func TestColourOnlyOnATerminal(t *testing.T) {
	t.Setenv("CLICOLOR_FORCE", "1")
	got := run(t.Context(), func(env *Env) error {
		_, err := fmt.Fprint(env.Stdout, env.Styles.Bad.Render("a\tb"), env.Styles.Bold.Render("c"))
		return err
	}, "do")
	if got.stdout != "a\tbc" {
		t.Errorf("got %q", got.stdout)
	}
	if got := newStyles(nil, true).Bad.Render("a"); got != "\x1b[31ma\x1b[0m" {
		t.Errorf("in colour: %q", got)
	}
}

func TestSafe(t *testing.T) {
	const text = "é日本\\\t\n\r\x1b\x7f\u009b\u202e\u2028\xff"
	const tail = `\r\x1b\x7f\u009b\u202e\u2028\xff`
	if got := Safe(text); got != "é日本\\\t\n"+tail {
		t.Errorf("Safe gives %q", got)
	}
	if got := SafeLine(text); got != `é日本\\t\n`+tail {
		t.Errorf("SafeLine gives %q", got)
	}
}

func TestCompletion(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		if got := run(t.Context(), nil, "completion", shell); got.code != 0 || !strings.Contains(got.stdout, "__complete") {
			t.Errorf("%s: exit %d, %s", shell, got.code, got.stderr)
		}
	}
	if got := run(t.Context(), nil, "__complete", "show", "-o", ""); !strings.HasPrefix(got.stdout, "text\njson\n") {
		t.Errorf("got %+v", got)
	}
}

func TestVersionFindsTheCommit(t *testing.T) {
	checkout := []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}}
	for _, c := range []struct {
		version  string
		settings []debug.BuildSetting
		commit   string
	}{
		{"v0.0.0-20261225082200-55684c8aa6aa", nil, "55684c8aa6aa"},
		{"v1.2.4-0.20261225082200-55684c8aa6aa", nil, "55684c8aa6aa"},
		{"v1.2.3", checkout, "abc"},
		{"(devel)", nil, "unknown"},
	} {
		if got := describeBuild(&debug.BuildInfo{Main: debug.Module{Version: c.version}, Settings: c.settings}); got.Commit != c.commit {
			t.Errorf("%s: commit %q, want %q", c.version, got.Commit, c.commit)
		}
	}
	var build Build
	if err := json.Unmarshal([]byte(run(t.Context(), nil, "version", "-o", "json").stdout), &build); err != nil || build.OpenShift != "4.22" {
		t.Errorf("got %+v, %v", build, err)
	}
	if got := run(t.Context(), nil, "version").stdout; !strings.Contains(got, "OpenShift 4.22") || !strings.Contains(got, "4.18, 4.19, 4.20, 4.21, 4.22, 4.23\n") {
		t.Errorf("got %q", got)
	}
}
