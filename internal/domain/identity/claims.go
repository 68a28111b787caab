package identity

import (
	"cmp"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Claims are the verified claims of a token, as JSON decodes them. They may hold personal data, and are never logged.
type Claims map[string]any

// Subject returns the claims iss and sub.
func (c Claims) Subject() api.Subject { return api.Subject{Issuer: c.Text("iss"), ID: c.Text("sub")} }

// Text returns a claim that is a string, or "".
func (c Claims) Text(name string) string {
	text, _ := c[name].(string)
	return text
}

// List returns the strings in a claim that is a list. A claim that is one string counts as a list of one.
func (c Claims) List(name string) (texts []string) {
	items, isList := c[name].([]any)
	if !isList {
		items = []any{c[name]}
	}
	for _, item := range items {
		if text, _ := item.(string); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// user returns a person's user name.
func (c Claims) user(provider *policy.IdentityProvider) (string, error) {
	claim := cmp.Or(provider.UserClaim, "email")
	name := c.Text(claim)
	switch {
	case name == "":
		return "", api.CodeForbidden.Problemf("the token has no claim %s to name a person by; "+
			"set user_claim for the identity provider %s, or give a workload's rule an agent", claim, provider.Name)
	case claim != "email":
		return name, nil
	case c["email_verified"] != true:
		return "", api.CodeForbidden.Problemf("the identity provider %s has not verified the email address", provider.Name)
	default:
		return strings.ToLower(name), nil
	}
}
