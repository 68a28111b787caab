package agents

import (
	"errors"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/remit-gateway/remit/internal/cli/agents/codingagent"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

// These are the exit codes that a shell gives.
const (
	exitCannotStart = 126
	exitNotFound    = 127
	// exitSignalBase is added to the number of the signal that ended a child.
	exitSignalBase = 128
)

// forwardedSignals would end this process. `remit exec` passes them on to its child instead.
var forwardedSignals = []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP}

// runChild runs a command on this process's terminal, and forwards signals to it. Unless the command succeeds, it
// returns a *cmdutil.ExitError with the code that a shell would give.
func runChild(launch *codingagent.Launch, signals <-chan os.Signal) error {
	// A signal that came while the launch was being prepared cancels it.
	if len(signals) > 0 {
		number, _ := (<-signals).(syscall.Signal)
		return &cmdutil.ExitError{Code: exitSignalBase + int(number)}
	}
	child := exec.Command(launch.Args[0], launch.Args[1:]...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	child.Env = launch.Environ()
	if err := child.Start(); err != nil {
		return &cmdutil.ExitError{Code: exitCannotStart, Cause: err}
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for {
		select {
		case received := <-signals:
			if !cameFromTerminal(received) {
				_ = child.Process.Signal(received) // fails only if the child has just ended
			}
		case err := <-ended:
			return asExitError(err)
		}
	}
}

// cameFromTerminal reports whether a signal seems to come from a key press. The terminal has then sent it to the child
// too, and it must not be forwarded, because agents quit at a second Ctrl-C.
func cameFromTerminal(received os.Signal) bool {
	if received != syscall.SIGINT && received != syscall.SIGQUIT {
		return false
	}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	foregroundGroup, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && foregroundGroup == syscall.Getpgrp()
}

// asExitError turns a child's exit status into this process's. It returns nil and any other error unchanged.
func asExitError(waitErr error) error {
	failure, ok := errors.AsType[*exec.ExitError](waitErr)
	if !ok {
		return waitErr
	}
	if status, ok := failure.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return &cmdutil.ExitError{Code: exitSignalBase + int(status.Signal())}
	}
	return &cmdutil.ExitError{Code: failure.ExitCode()}
}
