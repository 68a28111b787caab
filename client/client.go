package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
)

// maxIdleConnections limits the connections to Remit that a client keeps open for reuse.
const maxIdleConnections = 256

// Client calls Remit's HTTP API with one API key. Create it with [New], [NewWithToken] or [FromEnvironment]. It is safe
// for concurrent use.
type Client struct {
	// HTTP sends the requests. It may be replaced before the first request, for example to configure TLS.
	HTTP *http.Client

	// OnQuestion is called when an approver asks a question about a call that Guard or Spend is waiting for. If it is
	// nil or returns "", the approver must decide without an answer. If it returns an error, the wait ends with that
	// error.
	OnQuestion func(ctx context.Context, intent api.Intent, question string) (answer string, err error)

	url string
	// secret is a pointer, so that printing a Client shows only an address.
	secret *string
	// renewing is set in place of secret if the key's secrets are short-lived, and token if they come from an exchange.
	renewing *renewingSecret
	token    TokenSource
}

// New returns a client for the Remit gateway at an address such as http://127.0.0.1:7420. secret is the secret of an
// API key, and may be empty for the methods that need none. The client does not follow redirects.
func New(address, secret string) *Client {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: maxIdleConnections}
	return &Client{
		HTTP: &http.Client{
			Transport:     transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		url:    strings.TrimRight(address, "/"),
		secret: new(strings.TrimSpace(secret)),
	}
}

// request describes one HTTP request to Remit.
type request struct {
	method, path string
	query        url.Values
	header       http.Header
	// body is sent unchanged if it is a []byte or an io.Reader. Any other value is encoded as JSON.
	body any
	// wait is how long Remit is asked to hold the request open. It is added to the timeouts.
	wait time.Duration
}

// encodeBody returns the request's body, and whether it was encoded as JSON.
func (r request) encodeBody() (body io.Reader, isJSON bool, err error) {
	switch given := r.body.(type) {
	case nil:
		return http.NoBody, false, nil
	case []byte:
		return bytes.NewReader(given), false, nil
	case io.Reader:
		return given, false, nil
	}
	encoded, err := json.Marshal(r.body)
	if err != nil {
		return nil, false, api.CodeMalformed.Problemf("the request cannot be written as JSON: look for duplicate keys or invalid UTF-8")
	}
	return bytes.NewReader(encoded), true, nil
}

// send makes one request. It returns the body of a successful response, which the caller must close. If Remit rejected
// the request, the error is an *api.Problem.
func (c *Client) send(ctx context.Context, r request) (io.ReadCloser, error) {
	body, isJSON, err := r.encodeBody()
	if err != nil {
		return nil, err
	}
	address := strings.TrimSuffix(c.url+r.path+"?"+r.query.Encode(), "?")
	sent, err := http.NewRequestWithContext(ctx, r.method, address, body) //nolint:gosec,nolintlint // The host is c.url, and ids are escaped. gosec reports this only in some runs.
	if err != nil {
		return nil, err
	}
	if r.header != nil {
		sent.Header = r.header.Clone()
	}
	if isJSON {
		sent.Header.Set("Content-Type", "application/json")
	}
	response, err := c.sendWithSecret(sent, c.HTTP.Do)
	if err != nil {
		return nil, describeUnreachable(sent, err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	problem := new(api.Problem)
	if json.UnmarshalRead(response.Body, problem) != nil || problem.Code == "" {
		return nil, fmt.Errorf("%s answered %s, and not as Remit does", sent.URL.Host, response.Status)
	}
	return nil, problem
}

// describeUnreachable rewords the error of an http.Client for a request to Remit. It returns any other error unchanged.
func describeUnreachable(sent *http.Request, err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok && !errors.Is(err, ErrNoSecret) {
		return fmt.Errorf("cannot reach Remit at %s: %w", sent.URL.Host, failure.Err)
	}
	return err
}

// fetch makes one request, without retries, and decodes its JSON response.
func fetch[Reply any](ctx context.Context, c *Client, r request) (*Reply, error) {
	body, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	reply := new(Reply)
	if err := json.UnmarshalRead(body, reply); err != nil {
		return nil, fmt.Errorf("read Remit's answer: %w", err)
	}
	return reply, nil
}
