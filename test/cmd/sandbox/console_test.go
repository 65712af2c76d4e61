package main

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/poolsync/poolsync/test/cmd/internal/stage"
	"github.com/poolsync/poolsync/test/sandbox"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

// user types at a console, and reads its answers.
type user struct {
	t        *testing.T
	keyboard io.Writer
	screen   *bufio.Reader
	// seen is all that the console has answered.
	seen strings.Builder
}

// read gives what stands before the next prompt.
func (u *user) read() (answer string) {
	for !strings.HasSuffix(answer, "sandbox> ") {
		more, err := u.screen.ReadString(' ')
		if err != nil {
			u.t.Fatalf("%v, after:\n%s", err, &u.seen)
		}
		answer += more
	}
	u.seen.WriteString(answer)
	return answer
}

// until types a line until its answer matches.
func (u *user) until(line, pattern string) {
	u.t.Helper()
	answer := ""
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		fmt.Fprintln(u.keyboard, line)
		answer = u.read()
		if regexp.MustCompile(pattern).MatchString(answer) {
			return
		}
	}
	u.t.Fatalf("%q is answered by:\n%s\nwant %s", line, answer, pattern)
}

func (u *user) types(line, want string) {
	u.t.Helper()
	fmt.Fprintln(u.keyboard, line)
	if answer := u.read(); !strings.Contains(answer, want) {
		u.t.Fatalf("%q is answered by:\n%s\nwant %s", line, answer, want)
	}
}

func TestAUserFailsANodeAddsAChangeAndUpgrades(t *testing.T) {
	s := sandbox.New(t, sandbox.Options{Stock: true, StockDelay: time.Millisecond, Nodes: map[string]int{"master": 1, "worker": 1}})
	version, _ := stage.ParseVersion("4.22")
	in, keyboard := io.Pipe()
	screen, out := io.Pipe()
	go func() {
		(&console{out: out, sandbox: s, version: version}).serve(t.Context(), in)
		out.Close()
	}()
	u := &user{t: t, keyboard: keyboard, screen: bufio.NewReader(screen)}
	u.read()

	for line, want := range map[string]string{
		"help": "upgrade [VERSION]", "reboot": "no command", "fail": "fail NODE [HOW]", "fail worker-9": "use one of master-0, worker-0",
		"fail worker-0 badly": "no fault", "change nobody": "name of a pool", "self-heal nobody": "not found",
		"upgrade 4.21": "no upgrade leads from 4.22.0", "upgrade latest": "not a release",
	} {
		u.types(line, want)
	}
	u.types("fail worker-0 write", "half written")
	u.types("pull-secret", "rotated-1.example.com")
	u.until("nodes", `(?s)worker-0 +0 .* Degraded\n.*operator is Degraded: pool worker`)
	u.until("mend worker-0", "forced")
	u.until("nodes", `worker-0 +1 .* Done\n`)

	u.types("change", "hugepages=16")
	u.until("nodes", `worker-0 +2 .* Done\n`)
	u.types("self-heal worker", "now unpauses")
	u.types("self-heal worker", "Pauses lifted: 0")

	u.types("upgrade", "4.22.1 has begun")
	if answer := u.read(); !strings.Contains(answer, "4.22.1 is complete") {
		t.Fatalf("the upgrade ended with %s", answer)
	}
	u.until("nodes", `master-0 +1 .* 4.22.1 +Done\n.*worker-0 +3 .* 4.22.1 +Done\n`)

	fmt.Fprintln(keyboard, "quit")
	if rest, err := io.ReadAll(u.screen); err != nil || len(rest) > 0 {
		t.Errorf("after quit came %q, %v", rest, err)
	}
}
