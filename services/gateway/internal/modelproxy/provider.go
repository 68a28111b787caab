package modelproxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/services/gateway/internal/cloudauth"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/cloud"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// maxErrorBytes limits how much is read of a provider's error, or of its count of tokens.
const maxErrorBytes = 1 << 20

// forwardedQuery returns the part of the caller's query that is forwarded with a body: only beta=true.
func (c *modelCall) forwardedQuery() url.Values {
	if c.URL.Query().Get("beta") == "true" {
		return url.Values{"beta": {"true"}}
	}
	return nil
}

// send makes one request to the model's provider. After an error, sent reports whether the request may have arrived, in
// which case the provider may bill it although there is no response.
func (c *modelCall) send(
	ctx context.Context, method, path string, query url.Values, body []byte,
) (response *http.Response, sent bool, err error) {
	model := c.plan.Target
	if model.BaseURL != c.target.URL {
		model = new(*model)
		model.BaseURL = c.target.URL
	}
	attempt := func(omitted cloud.Omitted) (*http.Response, bool, error) {
		call := cloud.Call{Provider: c.provider, Model: model, Path: path, Query: query, Header: http.Header{}, Body: body}
		call.IsStream = c.plan.Has("stream")
		copyHeaders(call.Header, c.Header, requestHeaders, c.Secret)
		omitted.RemoveFrom(call.Header)
		request, err := c.newRequest(ctx, method, call)
		if errors.Is(err, cloud.ErrNotServed) {
			return new(notServed()), false, nil
		}
		if err != nil {
			return nil, false, err
		}
		return outbound.Send(request)
	}
	if c.plan.Target.Cloud == "" {
		response, sent, err = attempt(0)
		return response, sent, c.target.RedactError(err)
	}
	c.Claim.Add(len(body)) // a cloud may take the body in another form, which is one more copy
	return c.sendToCloud(attempt)
}

// newRequest returns the request for a call, with the provider's key or the machine's identity.
func (c *modelCall) newRequest(ctx context.Context, method string, call cloud.Call) (*http.Request, error) {
	address, body, err := cloud.Translate(call)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = call.Header
	if body != nil {
		request.Header.Set("Content-Type", router.MediaJSON)
	}
	if call.Model.Cloud != "" {
		c.providerKey, err = c.Clouds.Authorize(request, body, call.Model)
	} else if c.providerKey != "" {
		request.Header.Set(modelapi.KeyHeader(c.provider, call.Model, c.providerKey))
	}
	return request, err
}

// sendCall sends the planned call. If the provider rejects a parameter that Remit has added, which costs nothing, the call
// is sent again in another dialect. The dialect that succeeds is cached for the next call.
func (c *modelCall) sendCall(ctx context.Context) (response *http.Response, sent bool, err error) {
	key := dialectKey{serverOf(c.plan.Target), c.plan.Endpoint}
	cached, _ := c.cache.dialects.Get(key)
	dialect := cached
	for {
		response, sent, err = c.send(ctx, http.MethodPost, c.plan.Path, c.forwardedQuery(), c.plan.Body(dialect))
		if err != nil {
			return nil, sent, err
		}
		if !isError(response) {
			if dialect != cached {
				c.cache.dialects.Put(key, dialect, 1)
			}
			return response, true, nil
		}
		next := c.plan.Protocol.Adapt(c.plan, dialect, response.StatusCode, bufferError(response))
		if next == dialect {
			return response, true, nil
		}
		dialect = next
	}
}

// bufferError reads and closes an error's body, and leaves a copy in the response to be read again.
func bufferError(response *http.Response) []byte {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

// isError counts a redirect as an error, because the proxy never follows one with the provider's key.
func isError(response *http.Response) bool { return response.StatusCode >= http.StatusMultipleChoices }

// relayError forwards a provider's error to the caller, and returns the text to record. Such a call costs nothing.
func (c *modelCall) relayError(response *http.Response) (failure string) {
	status := response.StatusCode
	failure = fmt.Sprintf("the provider answered %d", status)
	// A redirect, a 401 and a 403 are about Remit's account, not about the caller's request, and their bodies can quote
	// part of the provider's key. So they are replaced.
	if status < http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusForbidden {
		message := fmt.Sprintf("The provider answered %d. An operator should check the model's credential and base_url.", status)
		if c.plan.Target.Cloud != "" {
			message = fmt.Sprintf("The cloud answered %d. An operator should check the base_url, and that the machine's identity may call the model.", status)
		}
		refusal := proxyError{status: http.StatusBadGateway, code: "provider_refused", message: message, final: true}
		refusal.write(c.Writer, c.Header, c.provider)
		return failure
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	body = []byte(c.target.Redact(string(body)))
	out := c.startResponse(response, func() {})
	_, _ = out.Write(body)
	out.end()
	return failure + ": " + string(body)
}

// writeUnreachable answers a call for which send has returned an error.
func (c *modelCall) writeUnreachable(err error) {
	failure := proxyError{status: http.StatusBadGateway, code: "provider_unreachable", message: "The model's provider did not answer."}
	if lacking, ok := errors.AsType[*cloudauth.Failure](err); ok { // they have expired since the decision
		failure.message = lacking.Error() + "."
	}
	failure.write(c.Writer, c.Header, c.provider)
}
