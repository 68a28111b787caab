package chengine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

const childArgument = "clickhouse-engine"

// The engine serves for as long as its query runs.
const serveForever = "SYSTEM START LISTEN HTTP; SELECT sum(sleepEachRow(1)) FROM numbers(1000000000000) SETTINGS max_block_size=1"

// BecomeChild turns this process into the engine, and never returns, if an Engine started it.
// A program that runs an Engine calls it first of all.
func BecomeChild() {
	const argumentCount = 5
	if len(os.Args) != argumentCount || os.Args[1] != childArgument {
		return
	}
	fmt.Fprintln(os.Stderr, serve(os.Args[2], os.Args[3], os.Args[4]))
	os.Exit(1)
}

// endWithParent kills this process when its standard input closes. It reads a copy of that, which useTerminal leaves alone.
func endWithParent() error {
	lifeline, err := unix.Dup(unix.Stdin)
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(uintptr(lifeline), "lifeline"))
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // inserts are synced, so nothing is lost
	}()
	return nil
}

// useTerminal makes standard input an unused terminal. Unless the engine takes itself for interactive, it aborts on a malformed
// HTTP request, which anyone on the machine could send. On a system without terminals it does, and is restarted.
func useTerminal() {
	if terminal, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY, 0); err == nil {
		_ = unix.Dup2(terminal, unix.Stdin)
	}
}

func serve(library, dir, port string) error {
	if err := endWithParent(); err != nil {
		return err
	}
	useTerminal()
	handle, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return err
	}
	var (
		setSignalHandlers func(enabled int32)
		runCommandLine    func(argc int32, argv **byte) uintptr
		errorOf           func(result uintptr) string
	)
	purego.RegisterLibFunc(&setSignalHandlers, handle, "chdb_set_signal_handlers_enabled")
	purego.RegisterLibFunc(&runCommandLine, handle, "chdb_query_cmdline")
	purego.RegisterLibFunc(&errorOf, handle, "chdb_result_error")
	setSignalHandlers(0)
	signal.Ignore(syscall.SIGPIPE)

	// No native port is opened: a failed sign-in there aborts the engine.
	var argv []*byte
	for _, argument := range []string{
		"clickhouse", "--interactive", "--progress=off", "--progress-table=off", "--path=" + filepath.Join(dir, "data"), "--config-file=" + filepath.Join(dir, "config.xml"),
		"--listen_host=127.0.0.1", "--http_port=" + port, "--query=" + serveForever,
	} {
		argv = append(argv, &append([]byte(argument), 0)[0])
	}
	defer runtime.KeepAlive(argv)
	return errors.New(errorOf(runCommandLine(int32(len(argv)), &argv[0])))
}
