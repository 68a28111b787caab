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

const startPatience = 2 * time.Minute

// Process is a program that can be stopped and started again. One goroutine controls it, and any may read its output.
type Process struct {
	// Patience, if set, is how long a start may take.
	Patience time.Duration
	// Dir, if set, is its working directory.
	Dir string

	command *exec.Cmd
	exited  chan error
	output  transcript
	earlier atomic.Int64 // the length of the output before this start
}

// launch starts a command, which sees no REMIT_ variable but those given.
func (p *Process) launch(command []string, env []string) error {
	p.earlier.Store(int64(len(p.Output())))
	started := exec.Command(command[0], command[1:]...)
	started.Dir, started.Env, started.Stdout, started.Stderr = p.Dir, Environment(env...), &p.output, &p.output
	if err := started.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	p.command, p.exited = started, exited
	go func() { exited <- started.Wait() }()
	return nil
}

// said returns the groups of what it has printed since its last start, or nil.
func (p *Process) said(line *regexp.Regexp) []string {
	return line.FindStringSubmatch(p.SinceStart())
}

// await returns the groups of a line, once it is printed. If the process exits first, the error has its output.
func (p *Process) await(line *regexp.Regexp) ([]string, error) {
	for deadline := time.After(max(p.Patience, startPatience)); ; {
		if groups := p.said(line); groups != nil {
			return groups, nil
		}
		select {
		case err := <-p.exited:
			p.exited <- err
			if groups := p.said(line); groups != nil {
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

// Failed reports whether it has ended without being told to.
func (p *Process) Failed() bool { return p.Running() && len(p.exited) > 0 }

// PID is that of the running process.
func (p *Process) PID() int { return p.command.Process.Pid }

// Signal returns at once.
func (p *Process) Signal(signal syscall.Signal) {
	_ = p.command.Process.Signal(signal) // if it has already ended, its status says how
}

// Stop asks the process to stop, and returns an error unless it exits with 0.
func (p *Process) Stop() error { return p.end(syscall.SIGTERM) }

// Kill is kill -9.
func (p *Process) Kill() { _ = p.end(syscall.SIGKILL) }

func (p *Process) end(signal syscall.Signal) error {
	if p.command == nil {
		return nil
	}
	p.Signal(signal)
	return p.Wait()
}

// Wait returns how the process ends.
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
	return string(p.output.text.Bytes()[p.earlier.Load():])
}

type transcript struct {
	sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(data []byte) (int, error) {
	t.Lock()
	defer t.Unlock()
	return t.text.Write(data)
}
