package harness

import (
	"bytes"
	"fmt"
	"os/exec"
	"regexp"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// defaultStartTimeout limits how long a process may take to become ready.
const defaultStartTimeout = 2 * time.Minute

// Process is a program that can be stopped and started again. One goroutine controls it, and any may read its output.
type Process struct {
	// StartTimeout extends the time that a start may take beyond the default.
	StartTimeout time.Duration
	// Dir, if set, is its working directory.
	Dir string

	command      *exec.Cmd
	exited       chan error
	output       outputBuffer
	outputOffset atomic.Int64 // the length of the output before this start
}

// launch starts a command in the Environment that env gives.
func (p *Process) launch(command []string, env []string) error {
	p.outputOffset.Store(int64(len(p.Output())))
	started := exec.Command(command[0], command[1:]...)
	started.Dir = p.Dir
	started.Env = Environment(env...)
	started.Stdout = &p.output
	started.Stderr = &p.output
	if err := started.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	p.command = started
	p.exited = exited
	go func() { exited <- started.Wait() }()
	return nil
}

// match returns the groups of a line that the process has printed since its last start, or nil.
func (p *Process) match(line *regexp.Regexp) []string {
	return line.FindStringSubmatch(p.SinceStart())
}

// await waits until the process prints a line, and returns the line's groups. If the process exits first, the error has
// its output.
func (p *Process) await(line *regexp.Regexp) ([]string, error) {
	deadline := time.After(max(p.StartTimeout, defaultStartTimeout))
	for {
		if groups := p.match(line); groups != nil {
			return groups, nil
		}
		select {
		case err := <-p.exited:
			p.exited <- err
			if groups := p.match(line); groups != nil {
				return groups, nil
			}
			p.command = nil
			return nil, fmt.Errorf("it ended (%w): %s", err, p.SinceStart())
		case <-deadline:
			p.Kill()
			return nil, fmt.Errorf("it did not become ready: %s", p.SinceStart())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Running reports whether it has been started, and not stopped since.
func (p *Process) Running() bool { return p.command != nil }

// Failed reports whether the process has exited without being stopped.
func (p *Process) Failed() bool { return p.Running() && len(p.exited) > 0 }

// PID returns the id of the running process.
func (p *Process) PID() int { return p.command.Process.Pid }

// Signal sends a signal, and does not wait for its effect.
func (p *Process) Signal(signal syscall.Signal) {
	_ = p.command.Process.Signal(signal) // if it has already ended, its status says how
}

// Stop asks the process to stop, and returns an error unless it exits with 0.
func (p *Process) Stop() error { return p.end(syscall.SIGTERM) }

// Kill sends SIGKILL, and waits for the process to exit.
func (p *Process) Kill() { _ = p.end(syscall.SIGKILL) }

func (p *Process) end(signal syscall.Signal) error {
	if p.command == nil {
		return nil
	}
	p.Signal(signal)
	return p.Wait()
}

// Wait waits for the process to exit, and returns an error unless its status is 0.
func (p *Process) Wait() error {
	p.command = nil
	return <-p.exited
}

// Output is all that the process has printed, over all its starts.
func (p *Process) Output() string {
	p.output.Lock()
	defer p.output.Unlock()
	return p.output.text.String()
}

// SinceStart is what it has printed since it was last started.
func (p *Process) SinceStart() string {
	p.output.Lock()
	defer p.output.Unlock()
	return string(p.output.text.Bytes()[p.outputOffset.Load():])
}

// outputBuffer collects a process's output. It is safe for concurrent use.
type outputBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (t *outputBuffer) Write(data []byte) (int, error) {
	t.Lock()
	defer t.Unlock()
	return t.text.Write(data)
}
