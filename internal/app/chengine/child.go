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

// childArgument is the first argument with which an Engine starts its own executable as the child.
const childArgument = "clickhouse-engine"

// serveForever is the query that the child runs. chDB serves HTTP only for as long as its query runs, so this one never
// ends.
const serveForever = "SYSTEM START LISTEN HTTP; SELECT sum(sleepEachRow(1)) FROM numbers(1000000000000) SETTINGS max_block_size=1"

// BecomeChild runs ClickHouse in this process, and never returns, if an Engine started the process as its child.
// Otherwise it returns at once. Any program that runs an Engine, including a test binary, must call it before doing
// anything else.
func BecomeChild() {
	const argumentCount = 5
	if len(os.Args) != argumentCount || os.Args[1] != childArgument {
		return
	}
	library, dir, port := os.Args[2], os.Args[3], os.Args[4]
	fmt.Fprintln(os.Stderr, serve(library, dir, port))
	os.Exit(1)
}

// exitWithParent kills this process when the pipe on its standard input closes, which means that the parent has gone.
// It reads from a duplicate of the descriptor, because useTerminal replaces standard input.
func exitWithParent() error {
	pipe, err := unix.Dup(unix.Stdin)
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(uintptr(pipe), "parent"))
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // Inserts are synced to disk, so nothing is lost.
	}()
	return nil
}

// useTerminal replaces standard input with an unused terminal, so that the engine considers itself interactive.
// Otherwise it aborts on a malformed HTTP request, which anyone on the machine could send. On a system without
// terminals it still does, and the parent restarts it.
func useTerminal() {
	if terminal, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY, 0); err == nil {
		_ = unix.Dup2(terminal, unix.Stdin)
	}
}

// serve loads the library and runs ClickHouse. It returns only if that fails.
func serve(library, dir, port string) error {
	if err := exitWithParent(); err != nil {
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

	// The native protocol's port is not opened, because a failed login there aborts the engine.
	arguments := []string{
		"clickhouse", "--interactive", "--progress=off", "--progress-table=off",
		"--path=" + filepath.Join(dir, dataFolder),
		"--config-file=" + filepath.Join(dir, configFile),
		"--listen_host=127.0.0.1", "--http_port=" + port,
		"--query=" + serveForever,
	}
	var argv []*byte
	for _, argument := range arguments {
		cString := append([]byte(argument), 0)
		argv = append(argv, &cString[0])
	}
	defer runtime.KeepAlive(argv)
	result := runCommandLine(int32(len(argv)), &argv[0])
	return errors.New(errorOf(result))
}
