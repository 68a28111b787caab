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

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/sandbox"
)

// DefaultMaxProcesses limits the processes that one tenant can have of one server, unless Command.MaxProcesses is set.
const DefaultMaxProcesses = 64

// The values of Command.ProcessPer.
const (
	PerUser   = "user"
	PerTenant = "tenant"
)

// Command says how to start a stdio server. It is part of the settings and not of the policy, so that permission to
// edit the policy is not permission to run programs.
type Command struct {
	ServerID string `json:"server_id"`
	// Command is the program and its arguments. The arguments and Env may refer to the credentials of the server's entry
	// in the policy, as ${secret:NAME}.
	Command []string `json:"command"`
	Dir     string   `json:"dir,omitempty"`
	// Env is the server's whole environment. An entry is NAME=value, or NAME alone to pass on Remit's own value.
	Env []string `json:"env,omitempty"`
	// CredentialVariable is the environment variable in which the server receives the credential that the policy names.
	CredentialVariable string `json:"credential_variable,omitempty"`
	// Sandbox is nil for the default sandbox.
	Sandbox *Sandbox `json:"sandbox,omitzero"`
	// AllowMachineIdentity lets the server run with the network although the gateway uses its machine's cloud identity.
	AllowMachineIdentity bool `json:"allow_machine_identity,omitzero"`
	// KeepHome keeps what the server writes in its sandbox's home folder. Each owner of a process has its own.
	KeepHome bool `json:"keep_home,omitzero"`
	// ProcessPer says who shares a process. The default is PerUser.
	ProcessPer string `json:"process_per,omitempty"`
	// MaxProcesses limits the processes of one tenant. The default is DefaultMaxProcesses.
	MaxProcesses int `json:"max_processes,omitzero"`
}

// Sandbox is a server's confinement. The settings give it as an object of rules, or as the word "none".
type Sandbox struct {
	sandbox.Rules
	None bool
}

// UnmarshalJSONFrom reads either form. It uses the decoder's own options, so that an unknown field in the rules is
// rejected.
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

// MarshalJSONTo writes the form that UnmarshalJSONFrom reads.
func (s *Sandbox) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if s.None {
		return encoder.WriteToken(jsontext.String("none"))
	}
	return json.MarshalEncode(encoder, s.Rules)
}

// Credentials returns the names of the credentials that the command refers to.
func (c *Command) Credentials() (names []string) {
	for _, text := range slices.Concat(c.Command, c.Env) {
		names = append(names, policy.SecretsIn(text)...)
	}
	return names
}

// HasNetworkInSandbox reports whether the server runs in a sandbox that shares the machine's network.
func (c *Command) HasNetworkInSandbox() bool { return c.Sandbox == nil || c.Sandbox.Defaults }

// Check validates the settings. Its error reads as the rest of a sentence that starts with the entry's name.
func (c *Command) Check() error {
	isRelative := func(path string) bool { return !filepath.IsAbs(path) }
	switch {
	case c.ServerID == "" || len(c.Command) == 0:
		return errors.New("needs server_id, and command as a list: the program and then its arguments")
	case c.Sandbox != nil && slices.ContainsFunc(slices.Concat(c.Sandbox.ReadPaths, c.Sandbox.WritePaths), isRelative):
		return errors.New("has a path in its sandbox that does not start with /")
	case c.ProcessPer != "" && c.ProcessPer != PerUser && c.ProcessPer != PerTenant:
		return errors.New("has a process_per other than user or tenant")
	case policy.SecretsIn(c.Command[0]) != nil:
		return errors.New("has a secret in place of its program")
	case c.KeepHome && c.Sandbox != nil && !c.Sandbox.Defaults:
		return errors.New("has keep_home, which needs the default sandbox, or one with defaults: true")
	case c.MaxProcesses < 0:
		return errors.New("has a max_processes below zero")
	default:
		return nil
	}
}

// build returns the process to start, inside its sandbox if it has one.
func (c *Command) build(config *Config) (*exec.Cmd, error) {
	path, err := exec.LookPath(c.Command[0])
	if err != nil {
		return nil, err
	}
	path, err = filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	program := sandbox.Program{Path: path, Dir: c.Dir, Env: c.environment(config)}
	for _, argument := range c.Command[1:] {
		program.Args = append(program.Args, policy.FillSecrets(argument, config.Secrets))
	}
	if c.KeepHome {
		program.KeptHome = config.Home
	}
	switch {
	case c.Sandbox == nil:
		return sandbox.Command(program, sandbox.Rules{Defaults: true}, config.Protected)
	case !c.Sandbox.None:
		return sandbox.Command(program, c.Sandbox.Rules, config.Protected)
	}
	command := exec.Command(program.Path, program.Args...)
	command.Dir = program.Dir
	command.Env = program.Env
	return command, nil
}

// environment returns the server's variables. It never returns nil, which exec.Cmd takes to mean all of Remit's own.
func (c *Command) environment(config *Config) []string {
	variables := []string{}
	for _, entry := range c.Env {
		if strings.Contains(entry, "=") {
			variables = append(variables, policy.FillSecrets(entry, config.Secrets))
		} else if value, set := os.LookupEnv(entry); set {
			variables = append(variables, entry+"="+value)
		}
	}
	if c.CredentialVariable != "" && config.Secret != "" {
		variables = append(variables, c.CredentialVariable+"="+config.Secret)
	}
	return variables
}
