package mcpconfig

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/secretlike"
)

// Translator turns a client's servers into Remit's terms. Its fields describe the machine that the client runs on.
type Translator struct {
	// Home is the user's home folder, and WorkingDir stands in for the project of a server that has none.
	Home, WorkingDir string
	Getenv           func(name string) string
	Exists           func(path string) bool
	// ReadEnvFile returns the variables that a .env file sets.
	ReadEnvFile func(path string) (map[string]string, error)
	// Plain lists the variables of Secrets that the user says are no secrets. Their values are left where they are.
	Plain []string
	// Taken has the variables that hold other credentials. Translate avoids them, and adds its own.
	Taken map[string]bool
}

// Target says how Remit reaches a server. Only its Secrets hold secrets; the other fields refer to them.
type Target struct {
	// URL and Headers are for a remote server. Bearer is the credential that is sent as its token, or "".
	URL     string
	Headers map[string]string
	Bearer  string
	// UsedSSE is set if the client speaks the HTTP+SSE transport to the server.
	UsedSSE bool

	// Command, Env and Dir are for a stdio server. An entry of Env is NAME=value, or NAME for Remit's own value.
	Command, Env []string
	Dir          string
	// Paths are the plain values among the arguments and the variables that name files or folders.
	Paths []Path

	TimeoutMS int64
	Secrets   []Secret
}

// Path is an absolute path that a server is given.
type Path struct {
	// Name is that of the flag or the variable that gives the path, if any.
	Name, Path string
	IsArgument bool
}

// Secret is a value that was taken out of a server's entry.
type Secret struct {
	Credential string
	// Place says where the value stood, such as "the variable GITHUB_TOKEN".
	Place string
	Value string
	// Lacks names the variable or the input without which Value is unknown, or is "".
	Lacks string
}

// Variable returns the variable in which Remit expects the secret.
func (s Secret) Variable() string { return policy.SecretVariable(s.Credential, "") }

// translation is the work on one server.
type translation struct {
	*Translator
	classifier
	file   *File
	server *Server
	target Target
	// fromSecretVariables has the secrets that have come from variables.
	fromSecretVariables []string
}

// Translate says how Remit reaches one of a file's servers. Its error completes a sentence about that server, and has no
// secret in it.
func (tr *Translator) Translate(file *File, server *Server) (*Target, error) {
	t := &translation{Translator: tr, file: file, server: server}
	t.exists = func(path string) bool { return path != "" && tr.Exists(t.resolve(path)) }
	if seconds, err := strconv.ParseFloat(textOf(server.entry["tool_timeout_sec"]), 64); err == nil && seconds > 0 {
		t.target.TimeoutMS = int64(min(seconds, 24*60*60) * 1000)
	}
	var err error
	switch kind := strings.ToLower(textOf(server.entry["type"])); {
	case textOf(server.entry["command"]) != "":
		err = t.translateCommand()
	case server.entry["headersHelper"] != nil:
		err = errors.New("its headers come from a program, which Remit does not run; give it fixed headers")
	case server.address() != "":
		t.target.UsedSSE = kind == "sse"
		err = t.translateRemote(t.expand(server.address()), t.headers())
	default:
		err = errors.New("its entry has neither a command, as text, nor a url")
	}
	return &t.target, err
}

func (t *translation) project() string { return cmp.Or(t.server.Project, t.WorkingDir) }

// resolve returns the absolute form of a path that the server is given.
func (t *translation) resolve(path string) string {
	return absolute(t.withHome(path), cmp.Or(t.target.Dir, t.project()))
}

// holdsSecret reports whether a text has the value of a secret variable, or lacks that of any variable.
func (t *translation) holdsSecret(text string) bool {
	return unsetMark.MatchString(text) || slices.ContainsFunc(t.fromSecretVariables, func(secret string) bool {
		return strings.Contains(text, secret)
	})
}

// keepOrTake returns a value that looks plain as it is. It takes any other out as a secret, and returns a reference to
// it. The credential is named after the server and the given name.
func (t *translation) keepOrTake(looksPlain bool, name, place, value string) string {
	if looksPlain && !t.holdsSecret(value) && policy.SecretsIn(value) == nil {
		return value
	}
	secret := Secret{Credential: t.newCredential(name), Place: place, Value: value}
	if mark := unsetMark.FindStringSubmatch(value); mark != nil {
		secret.Value = ""
		secret.Lacks = mark[1]
	} else if slices.Contains(t.Plain, secret.Variable()) {
		return value
	}
	t.target.Secrets = append(t.target.Secrets, secret)
	return policy.SecretReference(secret.Credential)
}

// newCredential returns an unused name that the policy accepts. It starts with mcp, so that a server cannot get, by its
// name, a secret that Remit has for something else.
func (t *translation) newCredential(name string) string {
	const maxWords, maxServerWords, maxWordLength = 5, 2, 20
	split := func(text string) []string {
		return strings.FieldsFunc(strings.ToLower(invalidInID.ReplaceAllString(text, "-")), func(r rune) bool { return r == '-' || r == '_' })
	}
	words := split(t.server.ID)
	words = slices.DeleteFunc(words, func(word string) bool { return word == "mcp" })
	words = append([]string{"mcp"}, words[:min(len(words), maxServerWords)]...)
	own := slices.DeleteFunc(split(name), func(word string) bool { return slices.Contains(words, word) || secretlike.Value(word) })
	words = append(words, own[max(0, len(words)+len(own)-maxWords):]...)
	for i, word := range words {
		words[i] = fmt.Sprintf("%.*s", maxWordLength, word)
	}
	wanted := strings.Join(words, "-")
	credential := wanted
	for n := 2; t.isUnavailable(policy.SecretVariable(credential, "")); n++ {
		credential = fmt.Sprint(wanted, "-", n)
	}
	t.Taken[policy.SecretVariable(credential, "")] = true
	return credential
}

// isUnavailable reports whether a variable is taken, or would be read as the path of another credential's file.
func (t *translation) isUnavailable(variable string) bool {
	return t.Taken[variable] || policy.NamesSecretFile(variable)
}

// needPlain returns an error if a value that must be written as it is lacks a variable, or has a secret.
func (t *translation) needPlain(what, value string) error {
	if mark := unsetMark.FindStringSubmatch(value); mark != nil {
		return fmt.Errorf("its %s needs %s, which has no value here", what, mark[1])
	}
	if t.holdsSecret(value) || embeddedSecret.MatchString(value) {
		return fmt.Errorf("its %s seems to hold a secret", what)
	}
	return nil
}
