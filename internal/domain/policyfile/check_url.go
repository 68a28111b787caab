package policyfile

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/apirequest"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/secretlike"
)

// urlRule says how the URL in one field is checked. No message about a URL quotes any of it.
type urlRule struct {
	kind secretlike.URLKind
	// suggested is a name to suggest for a credential that holds the URL. It is "" if the field cannot have one.
	suggested string
	// fix says how to keep a secret out of a field that cannot.
	fix string
}

var (
	modelURL   = urlRule{kind: secretlike.ServiceURL, suggested: "model-url"}
	apiURL     = urlRule{kind: secretlike.ServiceURL, suggested: "api-url"}
	webhookURL = urlRule{kind: secretlike.WebhookURL, suggested: "webhook-url"}
	tokenURL   = urlRule{kind: secretlike.SignInURL, suggested: "token-url"}
	keysURL    = urlRule{kind: secretlike.SignInURL, suggested: "keys-url"}
	nodeURL    = urlRule{kind: secretlike.ServiceURL, suggested: "rpc-url"}
	serverURL  = urlRule{kind: secretlike.ServiceURL, fix: "write ${secret:NAME} in the secret's place in the path, the query or a header, " +
		"and list NAME under the server's credentials"}
	publicURL = urlRule{kind: secretlike.PublicURL, fix: "remove it, since this address is not kept secret"}
)

const permanent = "an applied policy can never be erased"

func (r urlRule) advice() string {
	if r.suggested == "" {
		return r.fix
	}
	return `write "` + policy.SecretReference(r.suggested) + `" here, and set ` + policy.SecretVariable(r.suggested, "") +
		" to the whole URL where Remit runs"
}

// checkURL checks an optional URL: it accepts "". It returns the URL if the policy states one that has no error.
func (c *checker) checkURL(at fieldPath, address string, rule urlRule) *url.URL {
	if address == "" || (rule.suggested != "" && policy.AddressCredential(address) != "") {
		return nil
	}
	refersToSecret := policy.SecretsIn(address) != nil
	switch parsed, err := url.Parse(address); {
	case refersToSecret && rule.suggested != "":
		c.rejectf(at, "can refer to a secret only as a whole; %s", rule.advice())
	case refersToSecret && rule == publicURL:
		c.rejectf(at, "cannot refer to a secret, because this address is not kept secret")
	case err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Host == "":
		c.addf(at, "must be a URL that starts with https:// or http://")
	case parsed.User != nil:
		c.rejectf(at, "must not hold a user or password, because %s; %s", permanent, rule.advice())
	case holdsSecret(address, rule.kind):
		c.rejectf(at, "must not have a secret in its path or query, as it seems to, because %s; %s", permanent, rule.advice())
	default:
		return parsed
	}
	return nil
}

// holdsSecret reports whether a URL seems to hold a secret, apart from its references to credentials.
func holdsSecret(address string, kind secretlike.URLKind) bool {
	parsed, err := url.Parse(policy.FillSecrets(address, nil))
	return err == nil && len(secretlike.InURL(parsed, kind)) > 0
}

// checkNodeURL allows only the origin of a chain's node. Providers put keys of every shape in the path, and some in the
// host's name.
func (c *checker) checkNodeURL(at fieldPath, address string) {
	parsed := c.checkURL(at, address, nodeURL)
	if parsed == nil {
		return
	}
	hasPath := strings.Trim(parsed.Path, "/")+parsed.RawQuery+parsed.Fragment != ""
	if hasPath || len(secretlike.InURL(&url.URL{Path: parsed.Hostname()}, secretlike.ServiceURL)) > 0 {
		c.addf(at, "may be only a plain host, because the rest of a node's address is usually an API key, and %s; %s", permanent, nodeURL.advice())
	}
}

var urlInText = regexp.MustCompile(`(?i)\bhttps?://[^\s"'<>]+`)

// checkLinks checks the URLs in a text that an operator writes for people.
func (c *checker) checkLinks(at fieldPath, text string) {
	for _, link := range urlInText.FindAllString(text, -1) {
		if holdsSecret(link, secretlike.PublicURL) {
			c.addf(at, "has a link that seems to hold a secret, and %s; say where to find the link instead", permanent)
		}
	}
}

// checkRequestPath checks the path that is appended to an API's url. Paths are mostly imported, and have every kind of
// name, so only a well-known kind of key is refused.
func (c *checker) checkRequestPath(at fieldPath, path string) {
	if holdsSecret(apirequest.Placeholder.ReplaceAllString(path, ""), secretlike.PublicURL) {
		c.addf(at, "seems to hold a secret, and %s; move that part to the API's url, and there %s", permanent, apiURL.advice())
	}
}
