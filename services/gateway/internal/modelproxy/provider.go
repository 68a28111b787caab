package modelproxy

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

// maxErrorBytes bounds a provider's error.
const maxErrorBytes = 1 << 20

// Only these headers pass, so that no key, cookie or account id crosses in either direction. One that ends in - is a prefix.
var (
	headersUp = []string{
		"Anthropic-Version", "Anthropic-Beta", "Accept", "User-Agent", "X-App", "Openai-Beta", "Originator",
		"X-Codex-", "X-Openai-Internal-Codex-", "X-Openai-Subagent",
	}
	headersDown = []string{
		"Content-Type", "Request-Id", "X-Request-Id", "Apim-Request-Id", "Retry-After", "Retry-After-Ms", "X-Should-Retry",
		"X-Codex-Turn-State", "X-Reasoning-Included",
	}
)

func copyHeaders(to, from http.Header, passed []string, secret string) {
	for name, values := range from {
		passes := slices.ContainsFunc(passed, func(listed string) bool {
			return name == listed || (strings.HasSuffix(listed, "-") && strings.HasPrefix(name, listed))
		})
		for i := 0; passes && i < len(values); i++ {
			to.Add(name, outbound.Redact(values[i], secret))
		}
	}
}

// modelQuery is as much of the caller's query as a request with a body passes on.
func (c *modelCall) modelQuery() url.Values {
	if c.URL.Query().Get("beta") == "true" {
		return url.Values{"beta": {"true"}}
	}
	return nil
}

// send makes a request at the model's provider. It also reports whether a request that failed may have arrived,
// in which case it may be billed without an answer.
func (c *modelCall) send(ctx context.Context, method, path string, query url.Values, body []byte) (response *http.Response, sent bool, err error) {
	address, err := modelapi.URL(c.plan.Target, path, query)
	if err != nil {
		return nil, false, err
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, false, err
	}
	copyHeaders(request.Header, c.Header, headersUp, c.Secret)
	if body != nil {
		request.Header.Set("Content-Type", router.MediaJSON)
	}
	if c.secret != "" {
		request.Header.Set(modelapi.KeyHeader(c.plan.Target, c.secret))
	}
	return outbound.Send(request)
}

// sendCall sends the planned call. If the provider refuses a parameter that Remit has added, which costs nothing,
// it is sent again in another dialect.
func (c *modelCall) sendCall(ctx context.Context) (response *http.Response, sent bool, err error) {
	server := serverOf(c.plan.Target)
	known, _ := c.models.dialects.Get(server)
	for dialect, adapted := known, true; adapted; {
		response, sent, err = c.send(ctx, http.MethodPost, c.plan.Path, c.modelQuery(), c.plan.Body(dialect))
		if err != nil {
			return nil, sent, err
		}
		if !isError(response) {
			if dialect != known {
				c.models.dialects.Put(server, dialect, 1)
			}
			break
		}
		answer, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
		_ = response.Body.Close()
		response.Body = io.NopCloser(bytes.NewReader(answer))
		dialect, adapted = c.plan.Adapt(dialect, response.StatusCode, answer)
	}
	return response, true, nil
}

func isError(response *http.Response) bool { return response.StatusCode >= http.StatusMultipleChoices }

// relayError passes a provider's error on, and returns what to record. Nothing is billed for one.
func (c *modelCall) relayError(response *http.Response) (failure string) {
	status := response.StatusCode
	failure = fmt.Sprintf("the provider answered %d", status)
	// These are about Remit's account, not the caller's request, and can quote a part of its key.
	if status < http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusForbidden {
		message := fmt.Sprintf("The provider answered %d. An operator should check the model's credential and base_url.", status)
		modelError{status: http.StatusBadGateway, code: "provider_refused", message: message, final: true}.write(c.Writer, c.Header, c.protocol)
		return failure
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	out := c.startAnswer(response, func() {})
	_, _ = out.Write(body)
	out.end()
	return failure + ": " + string(body)
}

func (c *modelCall) answerUnreachable() {
	modelError{status: http.StatusBadGateway, code: "provider_unreachable", message: "The model's provider did not answer."}.write(c.Writer, c.Header, c.protocol)
}
