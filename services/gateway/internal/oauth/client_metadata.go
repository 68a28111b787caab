package oauth

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"
)

const (
	// maxMetadataBytes limits a registration, and a client's metadata document.
	//remit:limit Identity | bytes | An OAuth client's registration or metadata document
	maxMetadataBytes = 16 << 10
	// maxRedirectBytes limits one redirect address, which waits in a cookie while the person signs in.
	//remit:limit Identity | bytes | A client's redirect address
	maxRedirectBytes = 512
	// maxAllRedirectBytes limits all of a client's redirect addresses, which are sealed into its id.
	//remit:limit Identity | bytes | All the redirect addresses of one client
	maxAllRedirectBytes = 2 << 10
	// maxNameRunes is how much of a client's name is shown.
	maxNameRunes = 60
)

// errRedirect marks the errors for which RFC 7591 has a code of their own.
var errRedirect = errors.New("a redirect address")

// unsafeSchemes are run or opened by the browser itself, and so reach no application.
var unsafeSchemes = []string{
	"javascript", "vbscript", "data", "blob", "file", "filesystem", "about", "view-source", "ftp", "ws", "wss", "mailto", "intent",
}

// metadata is what a client says of itself (RFC 7591), without the fields that Remit ignores.
type metadata struct {
	ClientID     string          `json:"client_id,omitempty"`
	Name         string          `json:"client_name,omitempty"`
	RedirectURIs []string        `json:"redirect_uris"`
	AuthMethod   oidc.AuthMethod `json:"token_endpoint_auth_method,omitempty"`
	// AuthMethods lists the alternatives that a client's document offers to AuthMethod.
	AuthMethods []oidc.AuthMethod `json:"token_endpoint_auth_methods_supported,omitempty"`
}

// registration checks the metadata, and returns what is kept of it.
func (m *metadata) registration() (registration, error) {
	if len(m.RedirectURIs) == 0 {
		return registration{}, fmt.Errorf("%w is needed in redirect_uris", errRedirect)
	}
	if len(strings.Join(m.RedirectURIs, " ")) > maxAllRedirectBytes {
		return registration{}, fmt.Errorf("redirect_uris may have %d bytes in all", maxAllRedirectBytes)
	}
	for _, address := range m.RedirectURIs {
		if err := checkRedirect(address); err != nil {
			return registration{}, err
		}
	}
	return registration{Name: displayName(m.Name), Redirects: m.RedirectURIs}, nil
}

// checkRedirect accepts https, http on loopback, and an application's own scheme. It accepts only ASCII, so that the
// consent page cannot show a host that merely looks like another.
func checkRedirect(address string) error {
	parsed, err := url.Parse(address)
	_, isLoopback := op.HTTPLoopbackOrLocalhost(address)
	switch {
	case len(address) > maxRedirectBytes:
		return fmt.Errorf("%w may have %d bytes", errRedirect, maxRedirectBytes)
	case err != nil || !parsed.IsAbs() || !isPlainASCII(address) || !isPlainASCII(parsed.Host):
		return fmt.Errorf("%w must be an absolute URI in ASCII", errRedirect)
	case parsed.User != nil || strings.Contains(address, "#"):
		return fmt.Errorf("%w may have no user name and no fragment", errRedirect)
	case slices.Contains(unsafeSchemes, parsed.Scheme):
		return fmt.Errorf("%w may not have the scheme %s", errRedirect, parsed.Scheme)
	case parsed.Scheme == "http" && !isLoopback, parsed.Scheme == "https" && parsed.Hostname() == "":
		return fmt.Errorf("%w must be https with a host, or http on loopback", errRedirect)
	default:
		return nil
	}
}

// isPlainASCII also refuses the backslash, which browsers read as a slash and Go does not.
func isPlainASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' })
}

// displayName returns a name on one short line, without the characters that reorder or hide text.
func displayName(asserted string) string {
	words := strings.FieldsFunc(asserted, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	name := []rune(strings.Join(words, " "))
	if len(name) > maxNameRunes {
		return string(name[:maxNameRunes]) + "…"
	}
	return string(name)
}
