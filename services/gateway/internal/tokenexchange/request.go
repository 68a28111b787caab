package tokenexchange

import (
	"mime"
	"net/url"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

const (
	// maxTokenBytes leaves room for a person's token that lists a few hundred groups.
	//remit:limit Identity | bytes | An identity provider's token
	maxTokenBytes = 32 << 10
	// maxFormBytes is enough for two tokens and the other parameters.
	maxFormBytes = 80 << 10
	// formCopies estimates the memory of an exchange, as a multiple of its form: the tokens are decoded, and their claims
	// encoded again for the registry.
	formCopies = 8

	formMedia = "application/x-www-form-urlencoded"
)

var tokenTypes = []string{api.TokenTypeJWT, api.TokenTypeIDToken, api.TokenTypeAccessToken}

// ReadForm reads the body of a request to the token endpoint. It ignores the query, since a token in an address ends up
// in proxies' logs.
func ReadForm(x *router.Exchange) (url.Values, error) {
	if media, _, _ := mime.ParseMediaType(x.Header.Get("Content-Type")); media != formMedia {
		return nil, api.CodeMalformed.Problemf("send the parameters in the body, as %s", formMedia)
	}
	body, err := x.ReadBody(maxFormBytes, func(body []byte) int { return formCopies * len(body) })
	if err != nil {
		return nil, err
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return nil, api.CodeMalformed.Problemf("the body is not a valid form")
	}
	for name, values := range form {
		if len(values) > 1 && name != "resource" && name != "audience" { // RFC 8693 lets these two repeat
			return nil, api.CodeMalformed.Problemf("the parameter %.40s is repeated", name)
		}
	}
	return form, nil
}

// request has the tokens of a valid form. The actor is "" if there is none.
type request struct{ subject, actor string }

func readRequest(form url.Values) (asked request, err error) {
	switch requested := form.Get("requested_token_type"); {
	case form.Get("grant_type") == "":
		return asked, refusef(malformed, "grant_type is required")
	case form.Get("grant_type") != api.GrantTokenExchange:
		return asked, refusef(unsupportedGrant, "grant_type must be %s", api.GrantTokenExchange)
	case requested != "" && requested != api.TokenTypeAccessToken:
		return asked, refusef(malformed, "requested_token_type can only be %s", api.TokenTypeAccessToken)
	case form.Get("scope") != "":
		// Ignoring it would give more than was asked for.
		return asked, refusef(scopeRequested, "leave out scope, because the policy's rule decides it; for a key with less, use POST /v1/delegations")
	}
	asked.subject, err = readToken(form, "subject_token")
	// An empty actor_token is refused. It comes from a file that could not be read, and ignoring it would give the workload
	// all that the person has.
	if err == nil && (form.Has("actor_token") || form.Has("actor_token_type")) {
		asked.actor, err = readToken(form, "actor_token")
	}
	return asked, err
}

func readToken(form url.Values, name string) (string, error) {
	token := strings.TrimSpace(form.Get(name)) // a file may end in a newline
	switch {
	case token == "":
		return "", refusef(malformed, "%s is missing or empty", name)
	case len(token) > maxTokenBytes:
		return "", refusef(malformed, "%s is larger than %d KiB", name, maxTokenBytes>>10)
	case !slices.Contains(tokenTypes, form.Get(name+"_type")):
		return "", refusef(malformed, "%s_type must be one of %s", name, strings.Join(tokenTypes, ", "))
	default:
		return token, nil
	}
}
