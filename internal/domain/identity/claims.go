package identity

import (
	"cmp"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// GoogleIssuer is the issuer of Google's accounts, both personal ones and those of Google Workspace.
const GoogleIssuer = "https://accounts.google.com"

// Claims are the verified claims of a token, as JSON decodes them. They may hold personal data, and are never logged.
//
// The methods that take a claim's name also take a path with dots, such as realm_access.roles. A claim whose own name
// has the dots comes first.
type Claims map[string]any

// Subject returns the claims iss and sub.
func (c Claims) Subject() api.Subject { return api.Subject{Issuer: c.Text("iss"), ID: c.Text("sub")} }

func (c Claims) value(name string) any {
	if value, exists := c[name]; exists {
		return value
	}
	outer, rest, isPath := strings.Cut(name, ".")
	if inner, isObject := c[outer].(map[string]any); isPath && isObject {
		return Claims(inner).value(rest)
	}
	return nil
}

// Text returns a claim that is a string, or "".
func (c Claims) Text(name string) string {
	text, _ := c.value(name).(string)
	return text
}

// List returns the strings in a claim that is a list. A claim that is one string counts as a list of one.
func (c Claims) List(name string) (texts []string) {
	value := c.value(name)
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		if text, _ := item.(string); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// isTrue reports whether a claim is true. Some providers send that as a string.
func (c Claims) isTrue(name string) bool { return c[name] == true || c[name] == "true" }

// VerifiedEmail returns a person's email address in lower case, or "" unless the provider vouches that it is theirs.
func (c Claims) VerifiedEmail() string {
	email := strings.ToLower(c.Text("email"))
	verified := c.isTrue("email_verified")
	if _, stated := c["email_verified"]; !stated {
		verified = c.isTrue("xms_edov") // Entra ID's claim that the owner of the address's domain is verified
	}
	// A personal Google account keeps a company's address as verified after its holder has left the company.
	if c.Text("iss") == GoogleIssuer && c.Text("hd") == "" && !strings.HasSuffix(email, "@gmail.com") {
		verified = false
	}
	if !verified {
		return ""
	}
	return email
}

// groups returns a person's groups. It fails if the provider has left them out, as Entra ID does for someone in over 200,
// because that person could then match a later rule which gives more.
func (c Claims) groups(provider *policy.IdentityProvider) ([]string, error) {
	claim := cmp.Or(provider.GroupsClaim, "groups")
	elsewhere, _ := c["_claim_names"].(map[string]any)
	isLeftOut := elsewhere[claim] != nil || (claim == "groups" && c.isTrue("hasgroups"))
	if isLeftOut && c.value(claim) == nil {
		return nil, api.CodeForbidden.Problemf("the identity provider %s left out the claim %s, because there are too many groups; "+
			"have it send only those that are assigned to Remit", provider.Name, claim)
	}
	return c.List(claim), nil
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
	case c.VerifiedEmail() == "":
		return "", api.CodeForbidden.Problemf("the identity provider %s has not verified the email address", provider.Name)
	default:
		return c.VerifiedEmail(), nil
	}
}
