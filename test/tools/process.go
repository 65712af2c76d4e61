package tools

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// watchdog kills its own process group when descriptor 3 closes, which it does
// however the test binary ends.
const watchdog = `(read _ <&3; kill -KILL 0) & exec "$@" 3<&-`

type process struct {
	exited  chan struct{}
	logFile string
	stop    func()
}

func start(t testing.TB, program string, args ...string) *process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	watched, lifeline, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer watched.Close()

	command := exec.Command("/bin/sh", append([]string{"-c", watchdog, "sh", program}, args...)...)
	command.Stdout, command.Stderr = log, log
	command.ExtraFiles = []*os.File{watched}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	p := &process{exited: make(chan struct{}), logFile: log.Name()}
	go func() {
		_ = command.Wait() // It is killed, so this always fails.
		close(p.exited)
	}()
	p.stop = func() {
		lifeline.Close()
		<-p.exited
	}
	t.Cleanup(p.stop)
	return p
}

// startOnFreePorts has launch start servers, and waits for them to be ready. It
// begins again if one exits, since another test may take a port before they do.
func startOnFreePorts(t testing.TB, ports int, launch func(addresses []string) []*process, ready func() error) {
	t.Helper()
	const attempts = 3
	for attempt := 1; ; attempt++ {
		processes := launch(freeAddresses(t, ports))
		var dead *process
		Eventually(t, func() error {
			for _, p := range processes {
				select {
				case <-p.exited:
					dead = p
					return nil
				default:
				}
			}
			return ready()
		})
		if dead == nil {
			return
		}
		for _, p := range processes {
			p.stop()
		}
		if attempt == attempts {
			log, _ := os.ReadFile(dead.logFile)
			t.Fatalf("the server exited:\n%s", log)
		}
	}
}

func freeAddresses(t testing.TB, count int) []string {
	t.Helper()
	addresses := make([]string, count)
	for i := range addresses {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		// All stay open until the last is chosen, so that they differ.
		defer listener.Close()
		addresses[i] = listener.Addr().String()
	}
	return addresses
}
