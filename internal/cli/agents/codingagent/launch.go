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
	Key   string
	RunID string
	// APIs lists the model APIs, of "openai" and "anthropic", in which the key can call at least one model.
	APIs []string
	// Folder is where the files of a Launch will be written. They hold the key, so only the user may read it.
	Folder string
}

// Launch is how to start a command so that its calls go through Remit.
type Launch struct {
	// Args is the command line, starting with the program. It never holds a key, because other users can see it.
	Args []string
	Env  map[string]string
	// Files has the text of each file that must be written before the command starts, by its path.
	Files map[string]string
}

// knownAgent is a coding agent that needs more set-up than the SDKs' variables.
type knownAgent struct {
	// apis are the model APIs that the agent can use.
	apis  []string
	setUp func(context.Context, *Session, *Launch) error
}

// knownAgents has each agent under the name of its program.
var knownAgents = map[string]knownAgent{
	"claude":   {[]string{"anthropic"}, launchClaude},
	"codex":    {[]string{"openai"}, launchCodex},
	"opencode": {[]string{"anthropic", "openai"}, launchOpencode},
}

// Name returns claude, codex or opencode if the program is that agent, and otherwise "".
func Name(program string) string {
	name := filepath.Base(program)
	if _, known := knownAgents[name]; known {
		return name
	}
	return ""
}

// Launch prepares a command line to run under Remit, given the environment that it would otherwise inherit. It fails if
// a known agent could call no model, or if its own tools would not be judged.
func (s *Session) Launch(ctx context.Context, command, environment []string) (*Launch, error) {
	launch := &Launch{Args: command, Env: s.environment(environment), Files: map[string]string{}}
	agent, known := knownAgents[Name(command[0])]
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

// Environ returns Env in the form that exec.Cmd takes.
func (l *Launch) Environ() (entries []string) {
	for name, value := range l.Env {
		entries = append(entries, name+"="+value)
	}
	return entries
}

// prepend puts flags before the user's own arguments, where they are valid for every subcommand.
func (l *Launch) prepend(flags ...string) { l.Args = slices.Concat(l.Args[:1], flags, l.Args[1:]) }

// addFile adds a file to Files, and returns the path that it will have.
func (l *Launch) addFile(folder, name, text string) (path string) {
	path = filepath.Join(folder, name)
	l.Files[path] = text
	return path
}
