package chengine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v4"
)

const (
	// startTimeout limits how long the child may take to load its files and answer.
	startTimeout = 5 * time.Minute
	// toleratedStartFailures is how many starts in a row may fail before that is acted on. A few can fail while the
	// child of a parent that was killed still has the files locked.
	toleratedStartFailures = 2
	// minRestartInterval and maxRestartInterval bound the backoff between starts.
	minRestartInterval = 100 * time.Millisecond
	maxRestartInterval = 2 * time.Second
	// maxStderrBytes limits how much of the child's standard error is kept to explain its exit.
	maxStderrBytes = 400
)

// Run keeps the child running until the context ends. If the library is not installed, the child starts once it is.
//
// If the child keeps failing to start in a way that damaged files could explain, Run discards the data, once. If it still
// fails after that, or fails for another reason, Err reports why while Run goes on trying.
func (e *Engine) Run(ctx context.Context) {
	var (
		failedStarts int
		discarded    bool
	)
	restarts := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(minRestartInterval), backoff.WithMaxInterval(maxRestartInterval), backoff.WithMaxElapsedTime(0))
	_ = backoff.Retry(func() error {
		if _, err := os.Stat(e.library); err != nil {
			return err
		}
		childCtx, stop := context.WithCancel(ctx)
		defer stop()
		e.stopChild.Store(&stop)
		answered, err := e.runChild(childCtx)
		stoppedOnPurpose := childCtx.Err() != nil
		if answered && !stoppedOnPurpose {
			slog.Warn("restarting ClickHouse", "cause", err)
		}
		if answered || stoppedOnPurpose {
			failedStarts = 0
			discarded = false
			restarts.Reset()
			return err
		}
		failedStarts++
		if failedStarts <= toleratedStartFailures {
			return err
		}
		if !discarded && e.mayBeDamage(err) {
			slog.Warn("ClickHouse does not start on its files, and is being rebuilt from the log", "cause", err)
			e.discardPending.Store(true)
			discarded = true
			return err
		}
		e.startErr.Store(&err)
		return err
	}, backoff.WithContext(restarts, ctx))
}

// mayBeDamage reports whether damaged data could explain a failed start. It could not if the failure names the library,
// the port, or another engine's lock.
func (e *Engine) mayBeDamage(failure error) bool {
	for _, otherCause := range []string{e.library, "Address already in use", "Cannot lock file"} {
		if strings.Contains(failure.Error(), otherCause) {
			return false
		}
	}
	return true
}

// runChild starts a child, waits for it to exit, and reports whether it ever answered a query. The error is never nil,
// because the child does not exit unless it fails or is killed.
func (e *Engine) runChild(ctx context.Context) (answered bool, err error) {
	e.starts.Add(1)
	self, err := os.Executable()
	if err := errors.Join(err, e.removeDiscardedData(), e.writeConfig()); err != nil {
		return false, err
	}
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	_, port, _ := net.SplitHostPort(e.address)
	child := exec.CommandContext(ctx, self, childArgument, e.library, e.dir, port)
	child.Dir = e.dir
	// The child inherits no environment, since Remit's holds secrets.
	child.Env = []string{"HOME=" + e.dir, "TZ=UTC", "AWS_EC2_METADATA_DISABLED=true"}
	// Its own session keeps Ctrl-C from reaching the child while the parent still has rows to write.
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stderr := &childStderr{onQueryFailure: kill}
	child.Stderr = stderr
	// The child exits when this pipe closes, which happens however the parent dies. See exitWithParent.
	stdin, err := child.StdinPipe()
	if err != nil {
		return false, err
	}
	defer stdin.Close()

	var watcher sync.WaitGroup
	watcher.Go(func() {
		startCtx, cancel := context.WithTimeout(ctx, startTimeout)
		defer cancel()
		answered = e.awaitUser(startCtx, AnalystUser)
		if answered {
			e.startErr.Store(nil)
		} else {
			kill()
		}
	})
	exitErr := child.Run()
	kill()
	watcher.Wait()
	return answered, fmt.Errorf("its engine stopped (%w) %s", exitErr, stderr.cause())
}

// removeDiscardedData removes the data if a discard is pending. It renames the folder first, so that a crash cannot leave
// half of the data in use. It also finishes a removal that a crash interrupted.
func (e *Engine) removeDiscardedData() error {
	discarded := filepath.Join(e.dir, "discarded")
	if err := os.RemoveAll(discarded); err != nil {
		return err
	}
	if !e.discardPending.Load() {
		return nil
	}
	if err := os.Rename(filepath.Join(e.dir, dataFolder), discarded); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	e.discardPending.Store(false)
	return os.RemoveAll(discarded)
}

// queryFailureHeader is what the child prints before the error if its own query fails, as it does when its port is in use.
const queryFailureHeader = "Received exception:\n"

// childStderr keeps the first maxStderrBytes of the child's standard error, and drops the rest.
type childStderr struct {
	text string
	// onQueryFailure is called once the child has reported that its own query failed. The child is interactive, so it
	// would then wait at a prompt and never exit.
	onQueryFailure func()
}

func (s *childStderr) Write(data []byte) (int, error) {
	room := maxStderrBytes - len(s.text)
	s.text += string(data[:min(len(data), room)])
	_, message, failed := strings.Cut(s.text, queryFailureHeader)
	if failed && (strings.Contains(message, "\n") || len(s.text) == maxStderrBytes) {
		s.onQueryFailure()
	}
	return len(data), nil
}

// cause returns the first line of the child's error message.
func (s *childStderr) cause() string {
	message := strings.TrimPrefix(strings.TrimSpace(s.text), queryFailureHeader)
	firstLine, _, _ := strings.Cut(message, "\n")
	return firstLine
}
