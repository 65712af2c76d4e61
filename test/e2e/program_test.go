package e2e

import (
	"bytes"
	"context"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/tools"
)

var program tools.SharedProgram

type suite struct{ *testing.M }

func (s suite) Run() int {
	defer program.Remove()
	return s.M.Run()
}

func TestMain(m *testing.M) { sandbox.Main(suite{m}) }

// lockedBuffer is output that a test reads while the program still writes.
type lockedBuffer struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.buffer.String()
}

// process is one run of the program.
type process struct {
	w              *world
	command        *exec.Cmd
	stdout, stderr lockedBuffer
	exited         chan struct{}
}

// start runs the program until it exits or the test ends. Arguments of the form NAME=value go into its environment.
func (w *world) start(args ...string) *process {
	w.t.Helper()
	ctx, cancel := context.WithCancel(w.ctx)
	p := &process{w: w, exited: make(chan struct{})}
	environment := []string{"HOME=" + w.t.TempDir(), "TMPDIR=" + w.t.TempDir(), "GORACE=halt_on_error=1"}
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		variable := strings.HasPrefix(arg, "POOLSYNC_") || strings.HasPrefix(arg, "POD_NAME=")
		if variable {
			environment = append(environment, arg)
		}
		return variable
	})
	p.command = exec.CommandContext(ctx, program.Path(w.t), args...)
	// With no PATH, nothing can lean on a git program.
	p.command.Env, p.command.Dir, p.command.Stdout, p.command.Stderr = environment, w.workDir, &p.stdout, &p.stderr
	w.must(p.command.Start())
	go func() {
		_ = p.command.Wait()
		close(p.exited)
	}()
	w.t.Cleanup(func() {
		cancel()
		<-p.exited
		w.wantNoSecret("the output of "+args[0], []byte(p.output()))
		if strings.Contains(p.output(), "goroutine ") {
			w.t.Errorf("%s printed a stack trace", args[0])
		}
		if w.t.Failed() {
			w.t.Logf("poolsync %s\n%s", strings.Join(args, " "), p.output())
		}
	})
	return p
}

func (p *process) output() string { return p.stdout.String() + p.stderr.String() }

// exits waits for the end of the program, and checks its exit code and what it said.
func (p *process) exits(code int, mentions ...string) *process {
	p.w.t.Helper()
	<-p.exited
	if got := p.command.ProcessState.ExitCode(); got != code {
		p.w.t.Fatalf("%s exited %d, want %d", p.command.Args[1], got, code)
	}
	p.w.wantIn("the output of "+p.command.Args[1], p.output(), mentions...)
	return p
}

func (p *process) says(text string) {
	p.w.t.Helper()
	p.w.eventually("the agent says "+text, func() bool { return strings.Contains(p.output(), text) })
}

func (p *process) kill() {
	_ = p.command.Process.Kill()
	<-p.exited
}

func (p *process) signal(signal syscall.Signal) { p.w.must(p.command.Process.Signal(signal)) }

var listening = regexp.MustCompile(`"address":"([^"]+)"`)

// url gives the address of an agent's route.
func (p *process) url(route string) string {
	p.w.t.Helper()
	p.says(`"listening"`)
	return "http://" + listening.FindStringSubmatch(p.output())[1] + route
}
