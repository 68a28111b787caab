package cli

import (
	"errors"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/remit-gateway/remit/internal/cli/codingagent"
)

var endingSignals = []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP}

// exitError ends the process with a code of its own. Nothing is printed unless it has a cause.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return ""
	}
	return e.cause.Error()
}

// runChild runs a command on this process's terminal, and passes signals on to it.
// Unless the command succeeds, it returns an *exitError with the code that a shell would give.
func runChild(launch *codingagent.Launch, signals <-chan os.Signal) error {
	if len(signals) > 0 {
		number, _ := (<-signals).(syscall.Signal)
		return &exitError{code: 128 + int(number)}
	}
	child := exec.Command(launch.Args[0], launch.Args[1:]...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	child.Env = launch.Environ()
	if err := child.Start(); err != nil {
		return &exitError{code: 126, cause: err}
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for {
		select {
		case received := <-signals:
			if !cameFromTerminal(received) {
				_ = child.Process.Signal(received) // it may have just ended
			}
		case err := <-ended:
			return exitOf(err)
		}
	}
}

// cameFromTerminal reports whether a signal is one that a key press has sent to the child too. Agents quit at a second Ctrl-C.
func cameFromTerminal(received os.Signal) bool {
	if received != syscall.SIGINT && received != syscall.SIGQUIT {
		return false
	}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == syscall.Getpgrp()
}

func exitOf(waitErr error) error {
	failure, ok := errors.AsType[*exec.ExitError](waitErr)
	if !ok {
		return waitErr
	}
	if status, ok := failure.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return &exitError{code: 128 + int(status.Signal())}
	}
	return &exitError{code: failure.ExitCode()}
}
