package mcpconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"
)

// networkVariables say how to reach the network and the package registries. A client passes them on by itself.
var networkVariables = strings.Fields(`HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy NODE_EXTRA_CA_CERTS SSL_CERT_FILE
	NPM_CONFIG_REGISTRY npm_config_registry UV_DEFAULT_INDEX UV_INDEX_URL PIP_INDEX_URL`)

var windowsPath = regexp.MustCompile(`^[A-Za-z]:[\\/]`)

// IsContainer reports whether the server is started by Docker or Podman.
func (t *Target) IsContainer() bool {
	return len(t.Command) > 0 && slices.Contains([]string{"docker", "podman"}, programName(t.Command[0]))
}

func (t *translation) translateCommand() error {
	t.target.Dir = t.server.Project
	if cwd := t.expand(textOf(t.server.entry["cwd"])); cwd != "" {
		if err := t.needPlain("cwd", cwd); err != nil {
			return err
		}
		t.target.Dir = t.resolve(cwd)
	}
	words, err := t.commandLine()
	if err != nil {
		return err
	}
	variables, err := t.environment()
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(words, isMCPRemote); at >= 0 {
		t.target.Dir = ""
		return t.translateMCPRemote(words[at+1:], variables)
	}

	program := t.withHome(words[0])
	if err := t.needPlain("command", program); err != nil {
		return err
	}
	if strings.Contains(program, "/") {
		program = t.resolve(program)
	}
	t.target.Command = []string{program}
	for i, a := range t.arguments(program, words[1:]) {
		place := fmt.Sprintf("argument %d", i+1)
		if a.name != "" {
			place = "the value of " + a.name
		}
		t.target.Command = append(t.target.Command, a.prefix+t.take(a.isPlain, cmp.Or(a.name, fmt.Sprint("arg", i+1)), place, a.value))
		// "docker run -e NAME" passes on a variable that the client has inherited.
		if _, isSet := variables[a.value]; isEnvFlag(a.name) && a.isPlain && !isSet && t.getenv(a.value) != "" {
			variables[a.value] = t.variable(a.value)
		}
	}
	for i := range t.target.Paths {
		t.target.Paths[i].IsArgument = true
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		value := variables[name]
		t.target.Env = append(t.target.Env, name+"="+t.take(t.isPlain(name, value), name, "the variable "+name, value))
	}
	for _, name := range networkVariables {
		if _, isSet := variables[name]; !isSet && t.getenv(name) != "" {
			t.target.Env = append(t.target.Env, name)
		}
	}
	return nil
}

// take is keepOrTake for an argument or a variable. It also notes a path, and replaces its ~.
func (t *translation) take(looksPlain bool, name, place, value string) string {
	kept := t.keepOrTake(looksPlain, name, place, value)
	if kept != value || !IsPath(value) {
		return kept
	}
	if !strings.HasPrefix(t.withHome(value), "/") {
		t.target.Dir = cmp.Or(t.target.Dir, t.project()) // The path must lead to the same place wherever Remit runs.
	}
	t.target.Paths = append(t.target.Paths, Path{Name: name, Path: t.resolve(value)})
	return t.withHome(value)
}

// commandLine returns the program and its arguments, without the wrapping that Windows needs.
func (t *translation) commandLine() ([]string, error) {
	arguments := textsOf(t.server.entry["args"])
	if arguments == nil && t.server.entry["args"] != nil {
		return nil, errors.New("its args are not a list")
	}
	words := append([]string{textOf(t.server.entry["command"])}, arguments...)
	for i := range words {
		words[i] = t.expand(words[i])
	}
	if programName(words[0]) == "cmd" {
		words = words[1:]
		for len(words) > 1 && len(words[0]) == 2 && words[0][0] == '/' {
			words = words[1:]
		}
	}
	if len(words) > 0 && (windowsPath.MatchString(words[0]) || strings.HasSuffix(words[0], ".cmd")) {
		words[0] = programName(words[0])
	}
	// Cursor and cmd take a whole command line in place of the program.
	if len(words) > 0 && strings.Contains(words[0], " ") && !t.exists(words[0]) && !unsetMark.MatchString(words[0]) {
		split, err := shell.Fields(words[0], t.variable)
		if err != nil {
			return nil, errors.New("its command is neither a program nor a simple command line")
		}
		words = append(split, words[1:]...)
	}
	if len(words) == 0 || words[0] == "" {
		return nil, errors.New("its command names no program")
	}
	return words, nil
}

// environment returns the variables that the client gives the server.
func (t *translation) environment() (map[string]string, error) {
	variables := map[string]string{}
	if path := t.expand(textOf(t.server.entry["envFile"])); path != "" {
		if err := t.needPlain("envFile", path); err != nil {
			return nil, err
		}
		read, err := t.ReadEnvFile(absolute(t.withHome(path), t.project()))
		if err != nil {
			return nil, fmt.Errorf("its envFile cannot be read: %w", err)
		}
		maps.Copy(variables, read)
		// A project's .env may also have Remit's own keys, which are not for any server.
		maps.DeleteFunc(variables, func(name, _ string) bool { return strings.HasPrefix(name, "REMIT_") })
	}
	passed, _ := t.server.entry["env_vars"].([]any)
	for _, entry := range passed {
		name := cmp.Or(textOf(entry), textOf(objectAt(entry)["name"]))
		variables[name] = t.variable(name)
	}
	if t.server.entry["env"] != nil && objectAt(t.server.entry, "env") == nil {
		return nil, errors.New("its env is not an object")
	}
	for name, value := range objectAt(t.server.entry, "env") {
		if value != nil {
			variables[name] = t.expand(textOf(value))
		}
	}
	for name := range variables {
		if name == "" || strings.ContainsAny(name, "= ") {
			return nil, errors.New("its env has a name that is empty, or has = or a space in it")
		}
	}
	return variables, nil
}
