// Package machine checks the machine that Remit runs on, for `remit doctor`: its disk, its key files and its sandbox. A
// running gateway makes these checks with its own settings. While none runs, the command makes them itself.
package machine

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/app/natsstore"
	"github.com/remit-gateway/remit/internal/secrets/secretfile"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/probe"
	"github.com/remit-gateway/remit/internal/transport/sandbox"
)

// lowSpaceBytes is the free space below which the disk is a warning.
const lowSpaceBytes = 1 << 30

// Checks returns the checks of a process with these settings. A separately run service gets its key files from
// `remit cluster setup`, which protects them by their folder on the host, so their own modes are not checked.
func Checks(settings *config.Settings, isOneService bool) []probe.Check {
	checks := []probe.Check{{Group: probe.Machine, Name: "disk", Run: func(context.Context) probe.Result { return checkDisk(settings.Data) }}}
	if !isOneService {
		checks = append(checks, probe.Check{Group: probe.Machine, Name: "key files", Run: func(context.Context) probe.Result {
			return checkKeyFiles(settings)
		}})
	}
	if files := settings.SecretFiles(); len(files) > 0 {
		checks = append(checks, probe.Known(probe.Machine, "secrets in files", checkSecretFiles(files)))
	}
	commands := settings.CommandSource()()
	for _, command := range commands {
		checks = append(checks, probe.Known(probe.Machine, "command of "+command.ServerID, checkCommand(&command)))
	}
	return append(checks, probe.Check{Group: probe.Machine, Name: "sandbox", Run: func(ctx context.Context) probe.Result {
		return checkSandbox(ctx, commands)
	}})
}

func checkDisk(folder string) probe.Result {
	var disk syscall.Statfs_t
	err := syscall.Statfs(folder, &disk)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return probe.Skipped("There is no data folder %s.", folder)
	case err != nil:
		return probe.Failure("%s cannot be read: %v.", folder, err).WithFix("Give the folder to the user who runs Remit.")
	case disk.Blocks == 0:
		return probe.Skipped("The file system of %s does not report its size.", folder)
	default:
		return judgeSpace(folder, disk.Bavail*uint64(disk.Bsize))
	}
}

func judgeSpace(folder string, free uint64) probe.Result {
	const fix = "Free some space, or move the data folder to a larger disk. Below %d MiB, Remit makes no decisions."
	found := probe.OK("%s has %d GiB free.", folder, free>>30)
	switch {
	case free < natsstore.MinFreeBytes:
		found = probe.Failure("%s has only %d MiB free.", folder, free>>20).WithFix(fix, natsstore.MinFreeBytes>>20)
	case free < lowSpaceBytes:
		found = probe.Warning("%s has only %d MiB free.", folder, free>>20).WithFix(fix, natsstore.MinFreeBytes>>20)
	}
	return found
}

// checkSecretFiles finds a file that has been lost since the start. The process still has its secret, and the next will not.
func checkSecretFiles(paths []string) probe.Result {
	for _, path := range paths {
		if _, err := secretfile.Read(path); err != nil {
			return probe.Failure("%s cannot be used: %v.", path, err).WithFix("Put it back. Remit does not start without it.")
		}
	}
	return probe.OK("Each can be read.")
}

// checkKeyFiles looks for files with secrets that others than their owner may use. That is only a warning if the
// file's folder keeps them out, or if they are a group, which may be meant.
func checkKeyFiles(settings *config.Settings) probe.Result {
	paths := append(settings.SecretFiles(), settings.RootKeyFile, settings.TLSKey, settings.NATSCredentials)
	if settings.SlackBotToken+settings.OIDCClientSecret != "" && holdsAny(settings.File, settings.SlackBotToken, settings.OIDCClientSecret) {
		paths = append(paths, settings.File)
	}
	entries, _ := os.ReadDir(settings.Keys) // a missing folder has no files to protect
	for _, entry := range entries {
		paths = append(paths, filepath.Join(settings.Keys, entry.Name()))
	}

	var open []string
	var checked int
	var isExposed bool
	for _, path := range paths {
		file, err := os.Stat(path)
		if err != nil || file.IsDir() {
			continue
		}
		checked++
		if file.Mode()&0o066 != 0 {
			open = append(open, path)
			isExposed = isExposed || (file.Mode()&0o006 != 0 && isOpenToAll(filepath.Dir(path)))
		}
	}
	const fix = "Run chmod 600 on %s. If someone else may have read a key, replace it."
	switch {
	case checked == 0:
		return probe.Skipped("There are none yet.")
	case isExposed:
		return probe.Failure("Every user of this machine has access to %s.", probe.List(open)).WithFix(fix, strings.Join(open, ", "))
	case open != nil:
		return probe.Warning("The mode of %s gives others than the owner access.", probe.List(open)).WithFix(fix, strings.Join(open, ", "))
	default:
		return probe.OK("Only their owner has access to them.")
	}
}

// holdsAny reports whether a file has one of the secrets that are not empty.
func holdsAny(path string, secrets ...string) bool {
	content, _ := os.ReadFile(path) // a file that cannot be read shows no secret
	return slices.ContainsFunc(secrets, func(secret string) bool { return secret != "" && bytes.Contains(content, []byte(secret)) })
}

// isOpenToAll reports whether every user may enter a folder and all the folders above it.
func isOpenToAll(folder string) bool {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return true
	}
	if info, err := os.Stat(folder); err == nil && info.Mode()&0o001 == 0 {
		return false
	}
	return folder == filepath.Dir(folder) || isOpenToAll(filepath.Dir(folder))
}

func checkCommand(command *mcpclient.Command) probe.Result {
	path, err := exec.LookPath(command.Command[0])
	if err != nil {
		return probe.Failure("There is no program %s.", command.Command[0]).
			WithFix("Install it, or give its full path in the setting mcp_commands.")
	}
	return probe.OK("It is %s.", path)
}

// checkSandbox runs the program true in a sandbox, if any stdio server needs one.
func checkSandbox(ctx context.Context, commands []mcpclient.Command) probe.Result {
	if !slices.ContainsFunc(commands, func(c mcpclient.Command) bool { return c.Sandbox == nil || !c.Sandbox.None }) {
		return probe.Skipped("No stdio MCP server needs one.")
	}
	const fix = "For each server in mcp_commands, " + sandbox.Advice + "."
	if _, err := exec.LookPath("bwrap"); err != nil {
		return probe.Failure("There is no bwrap, so stdio MCP servers cannot start.").WithFix(fix)
	}
	harmless, err := exec.LookPath("true")
	if err != nil {
		return probe.Skipped("There is no program true to try it with.")
	}
	trial, err := sandbox.Command(sandbox.Program{Path: harmless}, sandbox.Rules{Defaults: true}, sandbox.Protected{})
	if err != nil {
		return probe.Failure("A sandbox cannot be made: %v.", err).WithFix(fix)
	}
	limited := exec.CommandContext(ctx, trial.Path, trial.Args[1:]...)
	limited.Env = trial.Env
	if output, err := limited.CombinedOutput(); err != nil {
		return probe.Failure("A sandbox cannot be made (%v): %.300s", err, bytes.TrimSpace(output)).WithFix(fix)
	}
	return probe.OK("bubblewrap works.")
}
