package mcpclient

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/internal/transport/sandbox"
)

// DefaultMaxProcesses bounds the processes that one tenant has of one server.
const DefaultMaxProcesses = 64

// The values of Command.ProcessPer.
const (
	PerUser   = "user"
	PerTenant = "tenant"
)

// Command is how a stdio server is started. It is a setting, so that the right to edit policy is not the right to run programs.
type Command struct {
	ServerID string   `json:"server_id"`
	Command  []string `json:"command"`
	Dir      string   `json:"dir"`
	// Env is all that the server is given: NAME=value, or NAME for the value that Remit has.
	Env []string `json:"env"`
	// CredentialVariable is the variable in which it is given the credential that the policy names.
	CredentialVariable string `json:"credential_variable"`
	// Sandbox is nil for the default one.
	Sandbox *Sandbox `json:"sandbox"`
	// ProcessPer is PerUser if it is empty.
	ProcessPer string `json:"process_per"`
	// MaxProcesses is DefaultMaxProcesses if it is zero.
	MaxProcesses int `json:"max_processes"`
}

// Sandbox is written as its rules, or as the word none.
type Sandbox struct {
	sandbox.Rules
	None bool
}

// UnmarshalJSONFrom keeps the decoder's options, so that an unknown field among the rules is refused.
func (s *Sandbox) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '"' {
		return json.UnmarshalDecode(decoder, &s.Rules)
	}
	word, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	s.None = word.String() == "none"
	if !s.None {
		return errors.New("it is neither none nor an object")
	}
	return nil
}

// Check says what is wrong with the settings.
func (c *Command) Check() error {
	isRelative := func(path string) bool { return !filepath.IsAbs(path) }
	switch {
	case c.ServerID == "" || len(c.Command) == 0:
		return errors.New("needs server_id, and command as a list: the program and then its arguments")
	case c.Sandbox != nil && slices.ContainsFunc(slices.Concat(c.Sandbox.ReadPaths, c.Sandbox.WritePaths), isRelative):
		return errors.New("has a path in its sandbox that does not start with /")
	case c.ProcessPer != "" && c.ProcessPer != PerUser && c.ProcessPer != PerTenant:
		return errors.New("has a process_per other than user or tenant")
	case c.MaxProcesses < 0:
		return errors.New("has a max_processes below zero")
	default:
		return nil
	}
}

func (c *Command) build(secret string, protected sandbox.Protected) (*exec.Cmd, error) {
	path, err := exec.LookPath(c.Command[0])
	if err != nil {
		return nil, err
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	program := sandbox.Program{Path: path, Args: c.Command[1:], Dir: c.Dir, Env: c.environment(secret)}
	switch {
	case c.Sandbox == nil:
		return sandbox.Command(program, sandbox.Rules{Defaults: true}, protected)
	case !c.Sandbox.None:
		return sandbox.Command(program, c.Sandbox.Rules, protected)
	}
	command := exec.Command(program.Path, program.Args...)
	command.Dir, command.Env = program.Dir, program.Env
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
