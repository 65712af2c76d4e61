// Package fieldcases runs the built command over small repositories as people keep them.
package fieldcases

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/test/tools"
)

type expectation struct {
	Why      string
	Verdict  string
	Mentions []string
	// Files holds, by pool and path, a part of the file.
	Files map[string]map[string]string
}

func TestFieldCases(t *testing.T) {
	binary := tools.Program(t)
	cases, _ := filepath.Glob("testdata/*/expect.json")
	if len(cases) < 76 {
		t.Fatalf("found %d cases, want at least 76", len(cases))
	}
	for _, file := range cases {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			var want expectation
			data, err := os.ReadFile(file)
			if err == nil {
				err = json.Unmarshal(data, &want)
			}
			if err != nil {
				t.Fatal(err)
			}
			// A copy, so that no rendered branch of this checkout gives the facts.
			w := workspace{t: t, binary: binary, dir: t.TempDir()}
			if err := os.CopyFS(filepath.Join(w.dir, "input"), os.DirFS(filepath.Join(filepath.Dir(file), "input"))); err != nil {
				t.Fatal(err)
			}
			w.check(want)
			if want.Verdict != "refuse" {
				w.render(want)
			}
		})
	}
}

type workspace struct {
	t           *testing.T
	binary, dir string
}

func (w workspace) run(args ...string) (stdout, stderr string, exit int) {
	var out, errs bytes.Buffer
	command := exec.CommandContext(w.t.Context(), w.binary, args...)
	command.Dir, command.Stdout, command.Stderr = w.dir, &out, &errs
	if err := command.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		w.t.Fatal(err)
	}
	return out.String(), errs.String(), command.ProcessState.ExitCode()
}

func (w workspace) check(want expectation) {
	stdout, stderr, exit := w.run("check", "input", "-o", "json")
	var report struct{ Findings decl.Findings }
	if err := json.Unmarshal([]byte(stdout), &report); err != nil {
		w.t.Fatalf("check printed no JSON: %v\n%s%s", err, stdout, stderr)
	}
	verdict, wantExit := "accept", 0
	for _, finding := range report.Findings {
		if finding.Severity == decl.Error {
			verdict, wantExit = "refuse", 1
		} else if finding.Severity == decl.Warning && verdict == "accept" {
			verdict = "warn"
		}
		if finding.File == "" || finding.Line == 0 || finding.Fix == "" {
			w.t.Errorf("a finding lacks its file, line or mend: %s", finding)
		}
	}
	if verdict != want.Verdict || exit != wantExit {
		w.t.Errorf("verdict %s with exit code %d, want %s: %s\n%s", verdict, exit, want.Verdict, want.Why, report.Findings)
	}
	if want.Verdict != "accept" && len(report.Findings) != 1 {
		w.t.Errorf("one fault gave %d findings:\n%s", len(report.Findings), report.Findings)
	}
	text, _, _ := w.run("check", "input")
	for _, mention := range want.Mentions {
		if !strings.Contains(report.Findings.Error(), mention) || !strings.Contains(text, mention) {
			w.t.Errorf("no mention of %q in:\n%s", mention, text)
		}
	}
}

func (w workspace) render(want expectation) {
	if stdout, stderr, exit := w.run("render", "input", "--out", "out"); exit != 0 {
		w.t.Fatalf("render failed:\n%s%s", stdout, stderr)
	}
	for pool, files := range want.Files {
		for path, part := range files {
			data, err := os.ReadFile(filepath.Join(w.dir, "out", "pools", pool, "files", path))
			if err != nil || !strings.Contains(string(data), part) {
				w.t.Errorf("%s of pool %s lacks %q (%v):\n%s", path, pool, part, err, data)
			}
		}
	}
}
