// Package sandbox runs a program under bubblewrap, where it can see neither Remit's files nor any other process.
package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Rules say what a program may reach. The zero value gives it no network, and no file but its executable.
type Rules struct {
	// Defaults adds the network, the system's files, the program's code, and the paths in its arguments and variables.
	Defaults   bool     `json:"defaults"`
	ReadPaths  []string `json:"read_paths"`
	WritePaths []string `json:"write_paths"`
}

// Program is what to run.
type Program struct {
	// Path is absolute.
	Path string
	Args []string
	// Dir is the working directory, or "" for Remit's.
	Dir string
	// Env has entries of the form NAME=value.
	Env []string
}

// Protected is what no Rules can give a program.
type Protected struct {
	// Private paths cannot be read or written.
	Private []string
	// Code cannot be written, since Remit runs it outside the sandbox.
	Code []string
}

// Advice is for an operator whose machine cannot make a sandbox.
const Advice = "install bubblewrap and allow user namespaces, or write sandbox: none in its entry to let it read all that Remit can"

// Command returns a command that runs the program in a sandbox. Whatever it writes outside its writable paths is its own,
// and is gone when it exits.
func Command(program Program, rules Rules, protected Protected) (*exec.Cmd, error) {
	bubblewrap, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, fmt.Errorf("there is no bwrap to make its sandbox; %s", Advice)
	}
	workingDir, flags := cmp.Or(program.Dir, "/"), strings.Fields("--unshare-all --cap-drop ALL --die-with-parent --new-session")
	wanted := []grant{{path: program.Path, access: read}}
	if rules.Defaults {
		workingDir = program.Dir
	}
	if workingDir, err = filepath.Abs(workingDir); err != nil {
		return nil, err
	}
	if rules.Defaults {
		program.Env = withDefaultVariables(program)
		wanted, flags = append(wanted, defaultGrants(program, workingDir)...), append(flags, "--share-net")
	}
	for _, path := range rules.WritePaths {
		wanted = append(wanted, grant{path: path, access: write, listed: true})
	}
	for _, path := range rules.ReadPaths {
		wanted = append(wanted, grant{path: path, access: read, listed: true})
	}
	protected.Code = append(slices.Clone(protected.Code), bubblewrap, program.Path)
	root, err := plan(wanted, protected)
	if err != nil {
		return nil, err
	}
	mounts, err := mountFlags(root)
	if err != nil {
		return nil, err
	}
	flags = append(flags, mounts...)
	if rules.Defaults {
		// A write to any other path fails, where it would otherwise be lost without notice.
		flags = slices.Concat(flags, homeFlags(program), []string{"--dir", workingDir, "--remount-ro", "/"})
	}
	command := exec.Command(bubblewrap, slices.Concat(flags, []string{"--chdir", workingDir, "--", program.Path}, program.Args)...)
	command.Env = append([]string{}, program.Env...) // nil would mean all of Remit's
	return command, nil
}

// Failed reports whether a command's output says that its sandbox could not be made.
func Failed(output string) bool {
	return strings.HasPrefix(output, "bwrap: ") && !strings.HasPrefix(output, "bwrap: execvp")
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// within reports whether a clean, absolute path is a folder or is inside it.
func within(path, folder string) bool {
	return path == folder || folder == "/" || strings.HasPrefix(path, folder+"/")
}
