package gateway

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/loosejson"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/outbound"
)

// MaxToolResponseBytes bounds an internal_api tool's answer, as an MCP server's is bounded.
const MaxToolResponseBytes = mcpclient.MaxMessageBytes

// carryOut is POST /v1/calls. A call goes on when its caller has gone, so that a retry finds its result.
func (g *gateway) carryOut(x *router.Exchange) error {
	intent, err := readIntent(x)
	if err != nil {
		return err
	} else if err := ident.Require("tool", intent.Tool); err != nil {
		return err
	}
	f := &forwarding{gateway: g, ToolCall: edge.ToolCall{KeyID: x.KeyID, Intent: intent}, offer: policy.OffersTool, find: func(*view) string { return intent.Tool }}
	f.answerMemory.claim = x.Claim
	f.trace(x.Header.Get("Traceparent"))
	if f.Timeout, err = edge.ParseWait("wait", x.Query.Get("wait"), 0); err != nil {
		return err
	}
	end, err := f.run(context.WithoutCancel(x.Context()), x.Context())
	if err != nil {
		return err
	}
	return x.RespondJSON(&end.Decision)
}

// headerFor is all that a tool is told beside the arguments. Nothing of the caller's own request is passed on.
func (f *forwarding) headerFor(permit string) http.Header {
	header := http.Header{api.PermitHeader: {permit}}
	if f.traceparent != "" {
		header.Set("Traceparent", f.traceparent)
	}
	return header
}

func (f *forwarding) sendToAPI(ctx context.Context, arguments []byte, permit string, end *ending) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, f.tool.ServerURL, bytes.NewReader(arguments))
	if err != nil {
		end.notRun("Its server_url cannot be used.")
		return
	}
	request.Header = f.headerFor(permit)
	if request.Header.Set("Content-Type", router.MediaJSON); f.secret != "" {
		request.Header.Set("Authorization", "Bearer "+f.secret)
	}
	response, sent, err := outbound.Send(request)
	if err != nil && !sent {
		end.notRun("The tool cannot be reached.")
		end.report.Error = err.Error()
		return
	} else if err != nil {
		end.lost(err)
		return
	}
	defer response.Body.Close()
	answer := &outbound.LargeReader{Source: response.Body, BeforeLarge: func() error { return f.answerMemory.claimLargest(ctx) }}
	body, err := io.ReadAll(io.LimitReader(answer, MaxToolResponseBytes+1))
	isTooLarge := len(body) > MaxToolResponseBytes
	body = outbound.Redact(toUTF8(body, response.Header.Get("Content-Type")), f.secret)
	end.ToolStatus = response.StatusCode
	end.takeReport(response.Header.Get(api.CostHeader), response.Header.Get(api.RollbackRefHeader))
	switch status := response.StatusCode; {
	case err != nil:
		end.lost(err)
	case status == http.StatusBadGateway || status == http.StatusGatewayTimeout: // a proxy's word that it has lost the answer
		end.lost(fmt.Errorf("the tool answered %d", status))
	case isTooLarge:
		end.Outcome, end.Message = api.OutcomeError, fmt.Sprintf("The tool has taken the call, and its answer is larger than %d MiB.", MaxToolResponseBytes>>20)
	case status < http.StatusMultipleChoices:
		end.Outcome, end.Result = api.OutcomeSuccess, asResult(body)
	case status < http.StatusBadRequest:
		end.Outcome, end.Message = api.OutcomeError, fmt.Sprintf("The tool answered %d, and Remit follows no redirect.", status)
	default:
		end.Outcome, end.Message, end.Result = api.OutcomeError, fmt.Sprintf("The tool answered %d.", status), asResult(body)
		end.report.Error = end.Message + " " + edge.Truncate(string(body))
	}
}

// toUTF8 decodes a body by its declared charset, unless it is UTF-8 already, as many are that declare another.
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

// asResult gives a body that is JSON as such, and any other as a string.
func asResult(body []byte) []byte {
	if repaired, isJSON := loosejson.Repair(body); isJSON {
		return repaired
	}
	quoted, _ := json.Marshal(strings.ToValidUTF8(string(body), "\uFFFD"))
	return quoted
}
