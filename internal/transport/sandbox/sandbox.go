// Package sandbox runs a program under bubblewrap, where it can see neither Remit's files nor any other process. Package
// mcpclient uses it to confine stdio servers.
//
// Command works in three steps. It collects grants, each of which gives one kind of access to one path: those that the
// Rules list, and those inferred from the program (defaults.go, code.go, arguments.go). It arranges them in a tree and
// removes what is Protected (plan.go, resolve.go). Then it turns the tree into bubblewrap's flags (mounts.go).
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

// Rules say what a program may access. The zero value gives it no network, and no file except its executable.
type Rules struct {
	// Defaults adds the network, the system's files, the program's code, and the paths in its arguments and
	// environment.
	Defaults   bool     `json:"defaults"`
	ReadPaths  []string `json:"read_paths,omitempty"`
	WritePaths []string `json:"write_paths,omitempty"`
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
	// KeptHome, if it is set, is the folder that the default sandbox shows at Home. It is created if it is missing.
	KeptHome string
}

// Protected lists the paths that stay protected whatever the Rules say.
type Protected struct {
	// Private paths cannot be read or written.
	Private []string
	// Reserved files are private, and cannot be created while they are missing, because Remit would obey them.
	Reserved []string
	// Code paths cannot be written, because Remit runs them outside the sandbox.
	Code []string
}

// Advice tells an operator what to do if the machine cannot create a sandbox.
const Advice = "install bubblewrap and allow user namespaces, or write sandbox: none in its entry to let it read all that Remit can"

// Command returns a command that runs the program in a sandbox. Whatever the program writes outside its writable paths
// is private to it, and is gone when it exits.
func Command(program Program, rules Rules, protected Protected) (*exec.Cmd, error) {
	bubblewrap, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, fmt.Errorf("there is no bwrap to make its sandbox; %s", Advice)
	}
	workingDir := program.Dir
	if !rules.Defaults {
		workingDir = cmp.Or(workingDir, "/") // Without the defaults, Remit's own working directory does not exist in the sandbox.
	}
	workingDir, err = filepath.Abs(workingDir)
	if err != nil {
		return nil, err
	}
	flags := []string{"--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"}
	wanted := []grant{{path: program.Path, access: read}}
	if rules.Defaults {
		program.Env = withDefaultVariables(program)
		wanted = append(wanted, defaultGrants(program, workingDir)...)
		flags = append(flags, "--share-net")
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
		home, err := homeFlags(program)
		if err != nil {
			return nil, err
		}
		// The root is made read-only, so that a write to any other path fails and is not silently lost.
		flags = slices.Concat(flags, home, []string{"--dir", workingDir, "--remount-ro", "/"})
	}
	command := exec.Command(bubblewrap, slices.Concat(flags, []string{"--chdir", workingDir, "--", program.Path}, program.Args)...)
	command.Env = append([]string{}, program.Env...) // A nil Env would pass on all of Remit's variables.
	return command, nil
}

// Failed reports whether a command's output says that bubblewrap could not create the sandbox.
func Failed(output string) bool {
	return strings.HasPrefix(output, "bwrap: ") && !strings.HasPrefix(output, "bwrap: execvp")
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// within reports whether path is folder, or is inside it. Both must be clean and absolute.
func within(path, folder string) bool {
	return path == folder || folder == "/" || strings.HasPrefix(path, folder+"/")
}
