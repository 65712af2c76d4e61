// Package process runs programs that must not outlive this one.
package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// watchdog waits for its input to close, which happens however the parent
// ends. It leads the process group, so "kill 0" reaches that group alone.
const watchdog = `read -r _; rm -rf -- "$1"; kill -s KILL 0`

// Group is a scratch folder and some processes. All of them go when it is
// closed or when this process ends, even by SIGKILL.
type Group struct {
	// Dir is the scratch folder.
	Dir string

	leader   *exec.Cmd
	lifeline io.Closer
}

// NewGroup makes an empty group.
func NewGroup() (*Group, error) {
	dir, err := os.MkdirTemp("", "poolsync-sandbox-")
	if err != nil {
		return nil, err
	}
	leader := exec.Command("/bin/sh", "-c", watchdog, "poolsync-sandbox-watchdog", dir)
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := leader.StdinPipe()
	if err == nil {
		err = leader.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the watchdog: %w", err), os.Remove(dir))
	}
	return &Group{Dir: dir, leader: leader, lifeline: lifeline}, nil
}

// Process is a running member of a group.
type Process struct {
	// Exited is closed when the process has ended. Err then says how.
	Exited chan struct{}
	Err    error

	cmd *exec.Cmd
}

// Start runs a command in the group.
func (g *Group) Start(cmd *exec.Cmd) (*Process, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.leader.Process.Pid}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{Exited: make(chan struct{}), cmd: cmd}
	go func() {
		p.Err = cmd.Wait()
		close(p.Exited)
	}()
	return p, nil
}

// Kill ends the process and waits for it. A nil Process is fine.
func (p *Process) Kill() {
	if p != nil {
		_ = p.cmd.Process.Kill()
		<-p.Exited
	}
}

// Close ends every process and removes the folder.
func (g *Group) Close() {
	_ = g.lifeline.Close()
	_ = g.leader.Wait() // It always dies of its own signal.
}
