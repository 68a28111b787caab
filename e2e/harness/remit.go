// Package harness runs the built binary as a user would, for the tests and the benchmark.
package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"
)

const startPatience = 2 * time.Minute

// Remit is one `remit up`, on free loopback ports. It can be stopped, and started again on the same data.
type Remit struct {
	Binary, Data string
	// Dir, if set, is its working directory.
	Dir string
	// Env holds its settings. It sees no other REMIT_ variable.
	Env []string
	// Patience, if set, is how long a start may take.
	Patience time.Duration

	// These are set by Start.
	URL, NATSURL, ClickHouseURL, RootKey string

	process *exec.Cmd
	exited  chan error
	output  transcript
}

var readyLine = regexp.MustCompile(`msg="Remit is ready" http=(\S+) nats=(\S+)(?: clickhouse=(\S+))?.*\n`)

// Start returns once decisions can be made. If the process exits first, the error has its output.
func (r *Remit) Start() error {
	const free = "127.0.0.1:0"
	earlier := len(r.Output())
	r.process = exec.Command(r.Binary, "up", "--data", r.Data, "--listen", free, "--nats-listen", free, "--clickhouse-listen", free)
	r.process.Env, r.process.Stdout, r.process.Stderr = Environment(r.Env...), &r.output, &r.output
	r.process.Dir = r.Dir
	if err := r.process.Start(); err != nil {
		return err
	}
	r.exited = make(chan error, 1)
	go func(process *exec.Cmd, exited chan<- error) { exited <- process.Wait() }(r.process, r.exited)

	for deadline := time.After(max(r.Patience, startPatience)); ; {
		if ready := readyLine.FindStringSubmatch(r.Output()[earlier:]); ready != nil {
			key, err := os.ReadFile(filepath.Join(r.Data, "admin.key"))
			r.URL, r.NATSURL, r.ClickHouseURL, r.RootKey = ready[1], ready[2], ready[3], strings.TrimSpace(string(key))
			return err
		}
		select {
		case err := <-r.exited:
			r.process = nil
			return fmt.Errorf("remit up ended (%w): %s", err, r.Output()[earlier:])
		case <-deadline:
			r.Kill()
			return errors.New("remit up did not become ready: " + r.Output()[earlier:])
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Running reports whether it has been started, and not stopped since.
func (r *Remit) Running() bool { return r.process != nil }

// PID is that of the running process.
func (r *Remit) PID() int { return r.process.Process.Pid }

// Stop asks the process to stop, and returns an error unless it exits with 0.
func (r *Remit) Stop() error { return r.signal(syscall.SIGTERM) }

// Kill is kill -9.
func (r *Remit) Kill() { _ = r.signal(syscall.SIGKILL) }

func (r *Remit) signal(signal syscall.Signal) error {
	if r.process == nil {
		return nil
	}
	_ = r.process.Process.Signal(signal) // if it has already ended, its status says how
	r.process = nil
	return <-r.exited
}

// Output is all that the process has printed, over all its starts.
func (r *Remit) Output() string {
	r.output.Lock()
	defer r.output.Unlock()
	return r.output.text.String()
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

// Environment is this process's, with these variables in place of any that Remit reads.
func Environment(variables ...string) (environment []string) {
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "REMIT_") {
			environment = append(environment, variable)
		}
	}
	return append(environment, variables...)
}
