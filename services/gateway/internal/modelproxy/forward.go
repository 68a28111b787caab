package modelproxy

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/internal/transport/sse"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

// maxRetriesNoted bounds the retries that an SDK reports.
const maxRetriesNoted = 1000

// idleLimit ends a request to a provider once nothing has come for too long.
type idleLimit struct {
	timer *time.Timer
	idle  time.Duration
}

// withIdleLimit returns the context of a request to a provider. After a time-out its cause is a context.DeadlineExceeded.
func (g *Proxy) withIdleLimit(parent context.Context) (context.Context, *idleLimit, context.CancelFunc) {
	whole, cancelWhole := context.WithTimeout(parent, policy.ProxiedModelTimeout)
	ctx, cancel := context.WithCancelCause(whole)
	limit := &idleLimit{idle: g.ModelIdle, timer: time.AfterFunc(g.ModelIdle, func() {
		cancel(fmt.Errorf("nothing came for %s, the setting model_idle: %w", g.ModelIdle, context.DeadlineExceeded))
	})}
	return ctx, limit, func() {
		limit.timer.Stop()
		cancelWhole()
	}
}

// Write starts the idle time anew. It is meant for io.TeeReader.
func (l *idleLimit) Write(data []byte) (int, error) {
	l.timer.Reset(l.idle)
	return len(data), nil
}

// relay is a call that has been allowed, while it is with its provider.
type relay struct {
	*modelCall
	meter        *modelapi.Meter
	started      time.Time
	requestID    string
	out          *answerWriter
	largestEvent int
}

// forward makes the call, passes the answer on as it comes, and settles before the caller sees it end.
func (c *modelCall) forward() {
	// A caller who leaves does not end the call at once: its usage comes last, and is worth a short wait.
	ctx, idle, cancel := c.withIdleLimit(context.WithoutCancel(c.Context()))
	defer cancel()
	abandon := func() { time.AfterFunc(c.ModelDrain, cancel) }
	defer context.AfterFunc(c.Context(), abandon)()

	r := &relay{modelCall: c, meter: c.plan.Meter(), started: time.Now()}
	response, sent, err := c.sendCall(ctx)
	if err != nil {
		var bill modelapi.Bill
		if sent {
			bill = r.meter.Bill()
		}
		r.finish(ctx, bill, "the provider did not answer: "+err.Error())
		c.answerUnreachable()
		return
	}
	defer response.Body.Close()
	r.requestID = cmp.Or(response.Header.Get("Request-Id"), response.Header.Get("X-Request-Id"), response.Header.Get("Apim-Request-Id"))
	if isError(response) {
		r.finish(ctx, modelapi.Bill{}, c.relayError(response))
		return
	}

	r.out = c.startAnswer(response, abandon)
	body := bufio.NewReader(io.TeeReader(response.Body, idle))
	if isEventStream(response.Header, body) {
		err = r.passEvents(ctx, body)
	} else {
		err = r.passBody(ctx, body)
	}
	if err != nil {
		r.finish(ctx, r.meter.Bill(), cmp.Or(r.meter.Failure, "the answer was cut short: "+err.Error()))
		panic(http.ErrAbortHandler) // so that the caller does not take a part for the whole
	}
	r.out.end()
}

// isEventStream looks at the answer's first bytes if its type does not say, because some servers stream under any type or none.
func isEventStream(header http.Header, body *bufio.Reader) bool {
	if strings.HasPrefix(strings.ToLower(header.Get("Content-Type")), "text/event-stream") {
		return true
	}
	start, _ := body.Peek(len("data:"))
	return bytes.HasPrefix(start, []byte(":")) || string(start) == "data:" || string(start) == "event"
}

func (r *relay) passBody(ctx context.Context, body io.Reader) error {
	r.meter.ReadBody(io.TeeReader(body, r.out))
	if _, err := io.Copy(r.out, body); err != nil {
		return err
	}
	r.finish(ctx, r.meter.Bill(), r.meter.Failure)
	return nil
}

// passEvents passes each event on as soon as it is whole. It settles before the last, since an SDK returns on that one.
func (r *relay) passEvents(ctx context.Context, stream io.Reader) error {
	r.out.flush()
	for events, ended := sse.NewReader(stream, modelapi.MaxEventBytes), false; ; {
		raw, data, err := events.Next()
		if len(raw) > r.largestEvent { // the reader keeps its buffers
			r.Claim.Add(router.ResponseCopies * (len(raw) - r.largestEvent))
			r.largestEvent = len(raw)
		}
		named := r.meter.ResponseID != ""
		forward, last := r.meter.ReadEvent(data)
		if !named && r.meter.ResponseID != "" && r.plan.Endpoint == modelapi.Responses {
			r.models.streaming.Put(responseKey{r.Tenant, modelapi.DigestOf(r.meter.ResponseID)}, r.plan.Model, 1)
		}
		if last && !ended {
			ended = true
			r.finish(ctx, r.meter.Bill(), r.meter.Failure)
		}
		if forward {
			_, _ = r.out.Write(raw)
			r.out.flush()
		}
		switch {
		case err == nil:
		case ended:
			return nil
		case errors.Is(err, io.EOF) && r.meter.HasEnded(): // some providers send no closing event
			r.finish(ctx, r.meter.Bill(), r.meter.Failure)
			return nil
		default:
			return err
		}
	}
}

// finish records how the call ended. The failure is "" for a success.
func (r *relay) finish(ctx context.Context, bill modelapi.Bill, failure string) {
	retries, _ := strconv.ParseInt(r.Header.Get("X-Stainless-Retry-Count"), 10, 64)
	report := api.Completion{Outcome: api.OutcomeSuccess, LatencyMS: time.Since(r.started).Milliseconds(), Retries: min(max(retries, 0), maxRetriesNoted)}
	if failure = outbound.Redact(failure, r.secret); failure != "" {
		report.Outcome, report.Error = api.OutcomeError, failure[:min(len(failure), edge.MaxRecordedBytes)]
	}
	if failure != "" && errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		report.Outcome = api.OutcomeTimeout
	}
	upstream := &events.Upstream{Model: cmp.Or(r.forTheLog(r.meter.Model), r.plan.UpstreamModel()), RequestID: r.forTheLog(r.requestID)}
	if r.out != nil { // the provider has taken the request
		upstream.Stored = r.meter.Stored()
	}
	r.rememberInput(&bill)
	r.settle(report, bill, upstream)
}

// forTheLog returns a provider's name for something, or "" if that is no identifier.
func (r *relay) forTheLog(name string) string {
	if ident.Fault(name) != "" {
		return ""
	}
	return outbound.Redact(name, r.secret)
}
