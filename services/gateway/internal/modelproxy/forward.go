package modelproxy

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/internal/transport/sse"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/protocols"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// maxRecordedRetries limits the number of retries that is recorded from an SDK's header.
const maxRecordedRetries = 1000

// relay is an allowed call while it is at its provider.
type relay struct {
	*modelCall
	meter   *modelapi.Meter
	started time.Time
	// requestID is the provider's id for the request.
	requestID string
	// out is nil until the provider has answered with a success.
	out *responseWriter
	// largestEvent is the size of the largest event so far, for which memory has been claimed.
	largestEvent int
}

// forward sends the call and relays the response as it arrives. It settles the call before the caller sees the response
// end, so that the caller's next call is judged with this one's real cost.
func (c *modelCall) forward() {
	// If the caller disconnects, the response is still read for up to ModelDrain, because the usage comes at its end.
	ctx, idle, cancel := c.withIdleTimeout(context.WithoutCancel(c.Context()))
	defer cancel()
	abandon := func() { time.AfterFunc(c.ModelDrain, cancel) }
	defer context.AfterFunc(c.Context(), abandon)()

	r := &relay{modelCall: c, meter: c.plan.Meter(protocols.All), started: time.Now()}
	response, sent, err := c.sendCall(ctx)
	if err != nil {
		var bill modelapi.Bill
		if sent {
			bill = r.meter.Bill()
		}
		r.finish(ctx, bill, "the provider did not answer: "+err.Error())
		c.writeUnreachable(err)
		return
	}
	defer response.Body.Close()
	r.requestID = cmp.Or(response.Header.Get("Request-Id"), response.Header.Get("X-Request-Id"), response.Header.Get("Apim-Request-Id"))
	if isError(response) {
		r.finish(ctx, modelapi.Bill{}, c.relayError(response))
		return
	}

	r.out = c.startResponse(response, abandon)
	body := bufio.NewReader(io.TeeReader(response.Body, idle))
	if isEventStream(response.Header, body) {
		err = r.relayEvents(ctx, body)
	} else {
		err = r.relayBody(ctx, body)
	}
	if err != nil {
		r.finish(ctx, r.meter.Bill(), cmp.Or(r.meter.Failure, "the answer was cut short: "+err.Error()))
		panic(http.ErrAbortHandler) // Breaking the connection shows the caller that the response is incomplete.
	}
	r.out.end()
}

// isEventStream reports whether a response is a stream of server-sent events. Some servers stream under a wrong content
// type or none, so it also looks at the first bytes.
func isEventStream(header http.Header, body *bufio.Reader) bool {
	if strings.HasPrefix(strings.ToLower(header.Get("Content-Type")), "text/event-stream") {
		return true
	}
	start, _ := body.Peek(len("data:"))
	return bytes.HasPrefix(start, []byte(":")) || string(start) == "data:" || string(start) == "event"
}

func (r *relay) relayBody(ctx context.Context, body io.Reader) error {
	r.meter.ReadBody(io.TeeReader(body, r.out))
	if _, err := io.Copy(r.out, body); err != nil {
		return err
	}
	r.finish(ctx, r.meter.Bill(), r.meter.Failure)
	return nil
}

// relayEvents forwards each event as soon as it is complete. It settles the call before it forwards the last one, because
// an SDK returns to its caller on that event.
func (r *relay) relayEvents(ctx context.Context, stream io.Reader) error {
	r.out.flush()
	reader := sse.NewReader(stream, modelapi.MaxEventBytes)
	settled := false
	for {
		raw, data, err := reader.Next()
		r.claimMemory(len(raw))
		forward, last := r.meterEvent(data)
		if last && !settled {
			settled = true
			r.finish(ctx, r.meter.Bill(), r.meter.Failure)
		}
		if forward {
			_, _ = r.out.Write(raw)
			r.out.flush()
		}
		switch {
		case err == nil:
		case settled:
			return nil
		case errors.Is(err, io.EOF) && r.meter.HasEnded(): // Some providers send no closing event.
			r.finish(ctx, r.meter.Bill(), r.meter.Failure)
			return nil
		default:
			return err
		}
	}
}

// claimMemory accounts for the largest event so far, because the stream's reader keeps its buffers between events.
func (r *relay) claimMemory(eventBytes int) {
	if eventBytes > r.largestEvent {
		r.Claim.Add(router.ResponseCopies * (eventBytes - r.largestEvent))
		r.largestEvent = eventBytes
	}
}

// meterEvent gives an event to the meter. As soon as a stored response has an id, it is cached as this tenant's.
func (r *relay) meterEvent(data []byte) (forward, last bool) {
	hadID := r.meter.ResponseID != ""
	forward, last = r.meter.ReadEvent(data)
	if !hadID && r.meter.ResponseID != "" && r.plan.StoredResponseRoutes != nil {
		r.cache.streaming.Put(responseKey{r.Tenant, modelapi.DigestOf(r.meter.ResponseID)}, r.plan.Model, 1)
	}
	return forward, last
}

// finish settles the call, and records how it ended. The failure is "" for a success.
func (r *relay) finish(ctx context.Context, bill modelapi.Bill, failure string) {
	completion := completionOf(r.target.Redact(outbound.Redact(failure, r.providerKey)), context.Cause(ctx))
	completion.LatencyMS = time.Since(r.started).Milliseconds()
	completion.Retries = retriesIn(r.Header)
	upstream := &events.Upstream{Model: cmp.Or(r.loggable(r.meter.Model), r.plan.UpstreamModel()), RequestID: r.loggable(r.requestID)}
	if r.out != nil { // Only a request that the provider has accepted can have stored anything.
		upstream.Stored = r.meter.Stored()
	}
	r.rememberInput(&bill)
	r.settle(completion, bill, upstream)
}

// completionOf gives the outcome of a call. cause is why the call's context ended, or nil if it has not.
func completionOf(failure string, cause error) api.Completion {
	if failure == "" {
		return api.Completion{Outcome: api.OutcomeSuccess}
	}
	completion := api.Completion{Outcome: api.OutcomeError, Error: failure[:min(len(failure), edge.MaxRecordedBytes)]}
	if errors.Is(cause, context.DeadlineExceeded) {
		completion.Outcome = api.OutcomeTimeout
	}
	return completion
}

// retriesIn returns how often the caller's SDK says that it has already tried this request.
func retriesIn(header http.Header) int64 {
	retries, _ := strconv.ParseInt(header.Get("X-Stainless-Retry-Count"), 10, 64)
	return min(max(retries, 0), maxRecordedRetries)
}

// loggable returns a name that the provider has sent if it is safe to log, and "" if it is not a plain identifier.
func (r *relay) loggable(name string) string {
	if ident.InvalidReason(name) != "" {
		return ""
	}
	return outbound.Redact(name, r.providerKey)
}
