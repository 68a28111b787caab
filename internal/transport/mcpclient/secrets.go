package mcpclient

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/outbound"
)

// Secrets has the values of the credentials that a server's URL, headers or command refer to, by their names.
type Secrets map[string]string

// Header returns the headers of a server's entry, with the secrets filled in.
func (s Secrets) Header(templates map[string]string) http.Header {
	header := http.Header{}
	for name, template := range templates {
		header.Set(name, policy.FillSecrets(template, s))
	}
	return header
}

// Redact removes the secrets from a text. It also removes them as JSON writes them, and the password of one that is a
// URL, which a server may repeat by itself.
func Redact[Text ~string | ~[]byte](text Text, secrets Secrets) Text {
	var forms []string
	for value := range maps.Values(secrets) {
		forms = append(forms, value)
		if quoted, err := jsontext.AppendQuote(nil, value); err == nil {
			forms = append(forms, string(quoted[1:len(quoted)-1]))
		}
		if address, err := url.Parse(value); err == nil {
			password, _ := address.User.Password()
			forms = append(forms, password)
		}
	}
	// The longest goes first, because one secret may contain another.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, form := range forms {
		text = outbound.Redact(text, form)
	}
	return text
}

// redactJSON removes the Config's Secret and Secrets from JSON that a server has sent. It reports false if that has
// broken the JSON, as it does if a secret stands there as a number.
func (c *Config) redactJSON(text json.RawMessage) (redacted json.RawMessage, ok bool) {
	secrets := Secrets{"": c.Secret} // No reference has an empty name.
	maps.Copy(secrets, c.secrets())
	redacted = Redact(text, secrets)
	return redacted, bytes.Equal(redacted, text) || jsontext.Value(redacted).IsValid()
}

// redactedError has the text of its cause without the secrets, and still matches that cause.
type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.cause }

// redactError removes the secrets from an error, which may be nil.
func (s Secrets) redactError(err error) error {
	if err == nil || len(s) == 0 {
		return err
	}
	if answered, isRPCError := errors.AsType[*jsonrpc.Error](err); isRPCError {
		return &redactedError{Redact(err.Error(), s), errors.Join(
			&jsonrpc.Error{Code: answered.Code, Message: Redact(answered.Message, s), Data: Redact(answered.Data, s)}, err)}
	}
	return &redactedError{Redact(err.Error(), s), err}
}

// withoutAddress replaces the URL in an error of net/http by the one in the Config, which has references in place of
// secrets. That also hides a secret which is too short to redact, or has been escaped.
func (c *Config) withoutAddress(err error) error {
	if failed, isURLError := errors.AsType[*url.Error](err); isURLError && len(c.Secrets) > 0 {
		return &url.Error{Op: failed.Op, URL: c.URL, Err: failed.Err}
	}
	return err
}
