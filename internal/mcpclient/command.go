package mcpclient

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Command is how a stdio server is started. It is a setting, so that the right to edit policy is not the right to run programs.
type Command struct {
	ServerID string   `json:"server_id"`
	Command  []string `json:"command"`
	Dir      string   `json:"dir"`
	// Env is all that the server is given: NAME=value, or NAME for the value that Remit has.
	Env []string `json:"env"`
	// CredentialVariable is the variable in which it is given the credential that the policy names.
	CredentialVariable string   `json:"credential_variable"`
	Sandbox            *Sandbox `json:"sandbox"`
}

// Sandbox runs a server under bubblewrap, with no network and no files but these.
type Sandbox struct {
	ReadPaths  []string `json:"read_paths"`
	WritePaths []string `json:"write_paths"`
}

// Check says what is wrong with the settings.
func (c *Command) Check() error {
	isRelative := func(path string) bool { return !filepath.IsAbs(path) }
	switch {
	case c.ServerID == "" || len(c.Command) == 0:
		return errors.New("needs server_id, and command as a list: the program and then its arguments")
	case c.Sandbox != nil && slices.ContainsFunc(slices.Concat(c.Sandbox.ReadPaths, c.Sandbox.WritePaths), isRelative):
		return errors.New("has a path in its sandbox that does not start with /")
	default:
		return nil
	}
}

func (c *Command) build(secret string) (*exec.Cmd, error) {
	program, err := exec.LookPath(c.Command[0])
	if err != nil {
		return nil, err
	}
	if program, err = filepath.Abs(program); err != nil {
		return nil, err
	}
	command := exec.Command(program, c.Command[1:]...)
	if c.Sandbox != nil {
		bubblewrap, err := exec.LookPath("bwrap")
		if err != nil {
			return nil, fmt.Errorf("it was not started, because its sandbox needs bubblewrap: %w", err)
		}
		command = exec.Command(bubblewrap, slices.Concat(c.Sandbox.flags(program), []string{"--chdir", cmp.Or(c.Dir, "/"), "--"}, command.Args)...)
	}
	command.Dir, command.Env = c.Dir, c.environment(secret)
	return command, nil
}

// environment is never nil, which would mean all of Remit's.
func (c *Command) environment(secret string) []string {
	variables := []string{}
	for _, entry := range c.Env {
		if strings.Contains(entry, "=") {
			variables = append(variables, entry)
		} else if value, set := os.LookupEnv(entry); set {
			variables = append(variables, entry+"="+value)
		}
	}
	if c.CredentialVariable != "" && secret != "" {
		variables = append(variables, c.CredentialVariable+"="+secret)
	}
	return variables
}

// flags mounts shorter paths first, so that a path inside another keeps its own rights.
func (s *Sandbox) flags(program string) []string {
	mounts := [][]string{{"--ro-bind", program, program}}
	for _, path := range s.WritePaths {
		mounts = append(mounts, []string{"--bind", path, path})
	}
	for _, path := range s.ReadPaths {
		mounts = append(mounts, []string{"--ro-bind", path, path})
	}
	slices.SortStableFunc(mounts, func(a, b []string) int { return len(filepath.Clean(a[1])) - len(filepath.Clean(b[1])) })
	return append(strings.Fields("--unshare-all --cap-drop ALL --die-with-parent --new-session --proc /proc --dev /dev --tmpfs /tmp"), slices.Concat(mounts...)...)
}
