package codingagent

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Session is one run of a command under Remit.
type Session struct {
	Remit
	// Key is the secret of the key that is bound to the run.
	Key, RunID string
	// APIs lists those of openai and anthropic in which the key can call a model.
	APIs []string
	// Folder is where the files of a Launch will be. Only the user may read it.
	Folder string
}

// Launch is how to start a command so that its calls go through Remit.
type Launch struct {
	// Args starts with the program. It holds no key.
	Args []string
	Env  map[string]string
	// Files must be written first. It gives each text by its path.
	Files map[string]string
}

// client is a coding agent that needs more than the SDKs' variables.
type client struct {
	// apis are those that it can speak.
	apis  []string
	setUp func(context.Context, *Session, *Launch) error
}

// clients has each by the name of its program.
var clients = map[string]client{
	"claude":   {[]string{"anthropic"}, launchClaude},
	"codex":    {[]string{"openai"}, launchCodex},
	"opencode": {[]string{"anthropic", "openai"}, launchOpencode},
}

// Name returns claude, codex or opencode if the program is that agent, and otherwise "".
func Name(program string) string {
	name := filepath.Base(program)
	if _, known := clients[name]; known {
		return name
	}
	return ""
}

// Launch prepares a command, given the environment that it would otherwise have.
func (s *Session) Launch(ctx context.Context, command, environment []string) (*Launch, error) {
	launch := &Launch{Args: command, Env: s.environment(environment), Files: map[string]string{}}
	agent, known := clients[Name(command[0])]
	if !known {
		return launch, nil
	}
	if !slices.ContainsFunc(agent.apis, func(api string) bool { return slices.Contains(s.APIs, api) }) {
		api := agent.apis[0]
		return nil, fmt.Errorf("%s needs a model of the API %s, and Remit can call none for this role; "+
			"list one in the policy, and set its credential, such as %s_API_KEY, where `remit up` runs",
			Name(command[0]), strings.Join(agent.apis, " or "), strings.ToUpper(api))
	}
	return launch, agent.setUp(ctx, s, launch)
}

// Environ gives Env as a process takes it.
func (l *Launch) Environ() (entries []string) {
	for name, value := range l.Env {
		entries = append(entries, name+"="+value)
	}
	return entries
}

// prepend puts flags before the user's own arguments, where they are valid for every subcommand.
func (l *Launch) prepend(flags ...string) { l.Args = slices.Concat(l.Args[:1], flags, l.Args[1:]) }

func (l *Launch) addFile(folder, name, text string) (path string) {
	path = filepath.Join(folder, name)
	l.Files[path] = text
	return path
}
