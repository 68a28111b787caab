package mcpproxy

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/loosejson"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

// maxResponseBytes limits an internal_api tool's response, to the same size as an MCP server's.
const maxResponseBytes = mcpclient.MaxMessageBytes

// sendToAPI calls an internal_api tool, and fills in the result.
func (c *call) sendToAPI(ctx context.Context, arguments []byte, permit string, result *callResult) {
	request, err := c.newAPIRequest(ctx, arguments, permit)
	if err != nil {
		result.setNotRun(fmt.Sprintf("The arguments cannot be sent: %v.", err))
		return
	}

	response, sent, err := c.sendAPIRequest(request)
	if err != nil && !sent {
		result.setNotRun("The tool cannot be reached.")
		result.completion.Error = err.Error()
		return
	}
	if err != nil {
		result.setOutcomeUnknown(err)
		return
	}
	defer response.Body.Close()
	result.ToolStatus = response.StatusCode
	secrets := append(secretForms(c.tool.API, c.secret), c.target.Secrets()...)
	rollbackRef := redactAll([]byte(response.Header.Get(api.RollbackRefHeader)), secrets)
	result.setReported(response.Header.Get(api.CostHeader), string(rollbackRef))

	source := &outbound.LargeReader{Source: response.Body, BeforeLarge: func() error { return c.memory.claimMax(ctx) }}
	body, err := io.ReadAll(io.LimitReader(source, maxResponseBytes+1))
	if err != nil {
		result.setOutcomeUnknown(c.target.RedactError(err))
		return
	}
	if response.StatusCode >= http.StatusMultipleChoices && len(body) <= maxResponseBytes {
		body = []byte(c.target.Redact(string(body)))
	}
	contentType := response.Header.Get("Content-Type")
	if c.tool.API != nil && response.StatusCode < http.StatusMultipleChoices && len(body) <= maxResponseBytes && isFile(contentType, body) {
		result.setFile(contentType, body, secrets)
		return
	}
	result.setAPIResponse(response.StatusCode, contentType, body, secrets...)
}

// redactAll removes every form of a credential from a text.
func redactAll(text []byte, secrets []string) []byte {
	for _, secret := range secrets {
		text = outbound.Redact(text, secret)
	}
	return text
}

// redactBody is redactAll for a body that may be JSON, in which encoders hide a credential by writing / as \/ or = as
// \u003d. Such a body is rewritten only if it holds the credential.
func redactBody(body []byte, secrets []string) []byte {
	body = redactAll(body, secrets)
	if !bytes.Contains(body, []byte(`\/`)) && !bytes.Contains(body, []byte(`\u00`)) {
		return body
	}
	unescaped, err := jsontext.AppendFormat(nil, body,
		jsontext.PreserveRawStrings(false), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if redacted := redactAll(unescaped, secrets); err == nil && !bytes.Equal(redacted, unescaped) {
		return redacted
	}
	return body
}

// setAPIResponse records an internal_api tool's response, with the credential redacted.
func (r *callResult) setAPIResponse(status int, contentType string, body []byte, secrets ...string) {
	isTooLarge := len(body) > maxResponseBytes
	body = redactBody(toUTF8(body, contentType), secrets)
	switch {
	case status == http.StatusBadGateway || status == http.StatusGatewayTimeout:
		// A proxy in front of the tool has lost the response, and the tool may have run.
		r.setOutcomeUnknown(fmt.Errorf("the tool answered %d", status))
	case isTooLarge:
		r.setFailed(fmt.Sprintf("The tool has taken the call, and its answer is larger than %d MiB.", maxResponseBytes>>20))
	case status < http.StatusMultipleChoices:
		r.Outcome = api.OutcomeSuccess
		r.Result = toJSON(body)
	case status < http.StatusBadRequest:
		r.setFailed(fmt.Sprintf("The tool answered %d, and Remit follows no redirect.", status))
	default:
		r.setFailed(fmt.Sprintf("The tool answered %d.", status))
		r.Result = toJSON(body)
		r.completion.Error = r.Message + " " + edge.Truncate(string(body))
	}
}

// toUTF8 decodes a body from its declared charset. A body that is valid UTF-8 is left alone, because many servers
// declare another charset and send UTF-8.
func toUTF8(body []byte, contentType string) []byte {
	_, parameters, _ := mime.ParseMediaType(contentType)
	charset, err := htmlindex.Get(parameters["charset"])
	if err != nil || utf8.Valid(body) {
		return body
	}
	decoded, err := charset.NewDecoder().Bytes(body)
	if err != nil {
		return body
	}
	return decoded
}

// toJSON returns a body that is JSON, repaired if need be. It returns any other body as a JSON string.
func toJSON(body []byte) []byte {
	if repaired, isJSON := loosejson.Repair(body); isJSON {
		return repaired
	}
	quoted, _ := json.Marshal(strings.ToValidUTF8(string(body), "\uFFFD"))
	return quoted
}
