// Package client is Remit's Go client: Guard and Spend for agents, Verifier for tool servers and merchants, and the rest of the API for operators.
//
// A request that Remit refuses gives an error that is an *api.Problem.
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

// Client talks to Remit with one key. It is safe for concurrent use.
type Client struct {
	// HTTP makes the requests. It may be replaced before the first.
	HTTP *http.Client

	// OnQuestion, if set, answers an approver's question about a call that Guard is waiting for.
	// Without it, or if it returns "", the approver decides without an answer. Its error ends the wait.
	OnQuestion func(ctx context.Context, intent api.Intent, question string) (answer string, err error)

	url, secret string
}

// New returns a client of the Remit at an address such as http://127.0.0.1:7420.
func New(address, secret string) *Client {
	const idleConnections = 256
	return &Client{url: strings.TrimRight(address, "/"), secret: strings.TrimSpace(secret), HTTP: &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: idleConnections},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

type request struct {
	method, path string
	query        url.Values
	header       http.Header
	// body is sent as it is if it is a []byte or an io.Reader, and otherwise as JSON.
	body any
	// waits is how long Remit is asked to hold the request.
	waits time.Duration
}

func (r request) content() (body io.Reader, isJSON bool, err error) {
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

// open makes a request, and returns the body of a success.
func (c *Client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	body, isJSON, err := r.content()
	if err != nil {
		return nil, err
	}
	address := strings.TrimSuffix(c.url+r.path+"?"+r.query.Encode(), "?")
	sent, err := http.NewRequestWithContext(ctx, r.method, address, body)
	if err != nil {
		return nil, err
	}
	if r.header != nil {
		sent.Header = r.header.Clone()
	}
	if isJSON {
		sent.Header.Set("Content-Type", "application/json")
	}
	if c.secret != "" {
		sent.Header.Set("Authorization", "Bearer "+c.secret)
	}
	response, err := c.HTTP.Do(sent)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("cannot reach Remit at %s: %w", sent.URL.Host, failure.Err)
	} else if err != nil {
		return nil, err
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

func fetch[Reply any](ctx context.Context, c *Client, r request) (*Reply, error) {
	body, err := c.open(ctx, r)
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
