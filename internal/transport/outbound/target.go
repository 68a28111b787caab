package outbound

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/secretlike"
)

// Target is an address of the policy that is ready to be called. If a credential holds its URL, no part of that may be
// shown or recorded, and the methods here remove it. For any other address they change nothing.
type Target struct {
	URL string
	// variable is the credential's, and parsed its value. Both are empty for a URL that the policy states.
	variable string
	parsed   *url.URL
}

// Resolve returns the target of an address. Its error names the variable, and never its value.
func Resolve(address policy.Address, getenv func(variable string) string) (Target, error) {
	if address.Variable == "" {
		return Target{URL: address.Written}, nil
	}
	value := strings.TrimSpace(getenv(address.Variable))
	if value == "" {
		return Target{}, fmt.Errorf("%s is not set where Remit runs", address.Variable)
	}
	parsed, err := url.Parse(value)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "" {
		return Target{}, fmt.Errorf("%s must hold a URL that starts with https:// or http://", address.Variable)
	}
	return Target{URL: value, variable: address.Variable, parsed: parsed}, nil
}

// Secrets lists what to remove from a server's successful answer: the URL, and those of its parts that look like keys.
// Its other parts may be ordinary words.
func (t Target) Secrets() []string {
	if t.parsed == nil {
		return nil
	}
	secrets := []string{strings.TrimRight(t.URL, "/")}
	if user := t.parsed.User; user != nil {
		password, _ := user.Password()
		secrets = append(secrets, base64.RawStdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	for _, part := range secretlike.InURL(t.parsed, secretlike.WebhookURL) {
		secrets = append(secrets, part, url.QueryEscape(part), url.PathEscape(part))
	}
	return secrets
}

// Redact removes all parts of the URL from a text that says what went wrong. Servers often repeat the path in one.
func (t Target) Redact(text string) string {
	if t.parsed == nil {
		return text
	}
	isSeparator := func(r rune) bool { return strings.ContainsRune("/?&=;", r) }
	parts := slices.Concat(t.Secrets(), []string{strings.TrimRight(t.parsed.EscapedPath(), "/"), t.parsed.RawQuery},
		strings.FieldsFunc(t.parsed.RequestURI(), isSeparator), strings.FieldsFunc(t.parsed.Path, isSeparator))
	// The longest goes first, because one part may contain another.
	slices.SortFunc(parts, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, part := range parts {
		text = Redact(text, part)
	}
	text = strings.ReplaceAll(text, t.parsed.Host, t.variable)
	if host := t.parsed.Hostname(); strings.Contains(host, ".") { // a bare name such as api is also an ordinary word
		text = strings.ReplaceAll(text, host, t.variable)
	}
	return text
}

// RedactError is Redact for an error, which may be nil. The result still matches the error's causes.
func (t Target) RedactError(err error) error {
	if t.parsed == nil || err == nil {
		return err
	}
	text := err.Error()
	if failed, hasURL := errors.AsType[*url.Error](err); hasURL { // this also hides a part that is too short to redact
		text = strings.ReplaceAll(text, failed.Error(), failed.Err.Error())
	}
	return &redactedError{t.Redact(text), err}
}

type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.cause }
