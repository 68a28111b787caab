package mcpclient

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strconv"
)

// ErrForbidden is an ErrNotRun for a request that the server answered with 403.
var ErrForbidden = fmt.Errorf("%w: it answered %d", ErrNotRun, http.StatusForbidden)

// UserTokens supplies the access tokens of the one person for whom a Server is used.
type UserTokens interface {
	// Token returns a token other than the one that the server has just rejected, which may be "".
	Token(ctx context.Context, rejected string) (string, error)
	// Secrets returns the person's latest tokens, which are removed from every result and error.
	Secrets() []string
}

// openAsUser sends a request with the person's token. A server that answers 401 has not processed the request, so that
// is sent once more with a new token.
func (t *httpTransport) openAsUser(ctx context.Context, method string, body []byte, header http.Header) (*http.Response, error) {
	authorized := http.Header{}
	maps.Copy(authorized, header)
	for rejected := ""; ; {
		token, err := t.config.UserTokens.Token(ctx, rejected)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNotRun, err)
		}
		authorized.Set("Authorization", "Bearer "+token)
		response, err := t.openFollowing(ctx, method, body, authorized)
		if err != nil || response.StatusCode != http.StatusUnauthorized || rejected != "" {
			return response, err
		}
		_ = response.Body.Close()
		rejected = token
	}
}

// secrets returns the Config's Secrets, and the person's tokens if there are any.
func (c *Config) secrets() Secrets {
	if c.UserTokens == nil {
		return c.Secrets
	}
	all := Secrets{}
	maps.Copy(all, c.Secrets)
	for i, token := range c.UserTokens.Secrets() {
		all["token "+strconv.Itoa(i)] = token // No reference has a space in its name.
	}
	return all
}
