package client

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
)

// Transport returns a transport that adds the client's current secret to each request, for a model's SDK or an MCP client
// that points at Remit. It replaces whatever key the request has, and refuses a request to any other address. next sends
// the requests; if it is nil, the transport of [Client.HTTP] does.
func (c *Client) Transport(next http.RoundTripper) http.RoundTripper {
	if next == nil {
		next = c.HTTP.Transport
	}
	if next == nil {
		next = http.DefaultTransport
	}
	return &authorizingTransport{client: c, next: next}
}

type authorizingTransport struct {
	client *Client
	next   http.RoundTripper
}

func (t *authorizingTransport) RoundTrip(sent *http.Request) (*http.Response, error) {
	remit, err := url.Parse(t.client.url)
	if err != nil || sent.URL.Scheme != remit.Scheme || !strings.EqualFold(sent.URL.Host, remit.Host) {
		closeBody(sent)
		return nil, fmt.Errorf("this transport sends Remit's key only to %s", t.client.url)
	}
	return t.client.sendWithSecret(sent, t.next.RoundTrip)
}

// sendWithSecret sends a request with the current secret. If Remit refuses a secret that can be renewed, the request is
// sent once more with a new one, provided that its body can be read again.
func (c *Client) sendWithSecret(sent *http.Request, send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	for isRepeat := false; ; isRepeat = true {
		secret, err := c.CurrentSecret(withoutTrace{sent.Context()})
		if err != nil {
			closeBody(sent)
			return nil, err
		}
		response, err := send(withSecret(sent, secret))
		if err != nil || response.StatusCode != http.StatusUnauthorized || c.renewing == nil || isRepeat {
			return response, err
		}
		c.renewing.discard(secret)
		sent = rewound(sent)
		if sent == nil {
			return response, nil
		}
		_ = response.Body.Close()
	}
}

func withSecret(original *http.Request, secret string) *http.Request {
	if secret == "" {
		return original
	}
	sent := original.Clone(original.Context())
	sent.Header.Del("X-Api-Key") // Anthropic's SDKs send their key in this header.
	sent.Header.Set("Authorization", "Bearer "+secret)
	return sent
}

// rewound returns a request that can be sent again, or nil if its body cannot be read twice.
func rewound(sent *http.Request) *http.Request {
	if sent.Body == nil || sent.Body == http.NoBody {
		return sent
	}
	if sent.GetBody == nil {
		return nil
	}
	body, err := sent.GetBody()
	if err != nil {
		return nil
	}
	again := sent.Clone(sent.Context())
	again.Body = body
	return again
}

// closeBody does what a transport must do with a request that it does not send.
func closeBody(unsent *http.Request) {
	if unsent.Body != nil {
		_ = unsent.Body.Close()
	}
}

// withoutTrace hides a context's httptrace.ClientTrace, which would take the requests of a renewal for the call itself.
type withoutTrace struct{ context.Context }

func (c withoutTrace) Value(key any) any {
	value := c.Context.Value(key)
	if _, isTrace := value.(*httptrace.ClientTrace); isTrace {
		return nil
	}
	return value
}
