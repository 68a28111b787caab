package gateway

import (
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

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/modelapi"
	"github.com/remit-gateway/remit/internal/outbound"
	"github.com/remit-gateway/remit/internal/policy"
	"github.com/remit-gateway/remit/internal/sse"
)

const (
	// maxErrorBytes bounds a provider's error, and maxNotedBytes how much of it goes on the record.
	maxErrorBytes, maxNotedBytes = 1 << 20, 4 << 10
	maxRetriesNoted              = 1000
)

// Only these headers pass, so that no key, cookie or account id crosses in either direction.
var (
	headersUp   = []string{"Anthropic-Version", "Anthropic-Beta", "Accept"}
	headersDown = []string{"Content-Type", "Request-Id", "X-Request-Id", "Retry-After", "Retry-After-Ms", "X-Should-Retry"}
)

// forward makes the call, passes the answer on as it comes, and settles before the caller sees it end.
func (c *modelCall) forward() {
	// A caller who leaves does not end the call at once: its usage comes last, and is worth a short wait.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Context()), policy.ModelTimeout)
	defer cancel()
	abandon := func() { time.AfterFunc(c.ModelDrain, cancel) }
	defer context.AfterFunc(c.Context(), abandon)()

	started, meter := time.Now(), c.plan.Meter()
	retries, _ := strconv.ParseInt(c.Header.Get("X-Stainless-Retry-Count"), 10, 64)
	finish := func(bill modelapi.Bill, failure string) {
		report := api.Completion{Outcome: api.OutcomeSuccess, LatencyMS: time.Since(started).Milliseconds(), Retries: min(max(retries, 0), maxRetriesNoted)}
		if failure = outbound.Redact(failure, c.secret); failure != "" {
			report.Outcome, report.Error = api.OutcomeError, failure[:min(len(failure), maxNotedBytes)]
		}
		if failure != "" && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			report.Outcome = api.OutcomeTimeout
		}
		c.settle(report, bill)
	}

	response, sent, err := c.send(ctx)
	if err != nil {
		var bill modelapi.Bill
		if sent {
			bill = meter.Bill()
		}
		finish(bill, "the provider did not answer: "+err.Error())
		writeModelError(c.w, c.plan.API, http.StatusBadGateway, "provider_unreachable", "The model's provider did not answer.", nil)
		return
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
		finish(modelapi.Bill{}, c.relayError(response, body))
		return
	}

	out := c.startAnswer(response, abandon)
	settle := func() { finish(meter.Bill(), meter.Failure) }
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		err = relayEvents(response.Body, meter, out, settle)
	} else {
		meter.ReadBody(io.TeeReader(response.Body, out))
		_, err = io.Copy(out, response.Body)
		if err == nil {
			settle()
		}
	}
	if err != nil {
		finish(meter.Bill(), cmp.Or(meter.Failure, "the answer was cut short: "+err.Error()))
		panic(http.ErrAbortHandler) // so that the caller does not take a part for the whole
	}
	out.end()
}

// send reports whether the request may have reached the provider, in which case it may be billed without an answer.
func (c *modelCall) send(ctx context.Context) (response *http.Response, sent bool, err error) {
	body, err := c.plan.Body()
	if err != nil {
		return nil, false, err
	}
	url := c.plan.URL(c.plan.Target.BaseURL)
	if c.Request.URL.Query().Get("beta") == "true" {
		url += "?beta=true"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, false, err
	}
	copyHeaders(request.Header, c.Header, headersUp, c.presented)
	request.Header.Set("Content-Type", mediaJSON)
	switch {
	case c.secret == "":
	case c.plan.API == policy.Anthropic:
		request.Header.Set("X-Api-Key", c.secret)
	default:
		request.Header.Set("Authorization", "Bearer "+c.secret)
	}
	return outbound.Send(request)
}

func copyHeaders(to, from http.Header, names []string, secret string) {
	for _, name := range names {
		for _, value := range from.Values(name) {
			to.Add(name, outbound.Redact(value, secret))
		}
	}
}

// relayError passes a provider's error on, and returns what to record. Nothing is billed for one.
func (c *modelCall) relayError(response *http.Response, body []byte) (failure string) {
	failure = fmt.Sprintf("the provider answered %d", response.StatusCode)
	// These are about Remit's account, not the caller's request, and can quote a part of its key.
	if status := response.StatusCode; status < http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusForbidden {
		c.w.Header().Set("X-Should-Retry", "false")
		writeModelError(c.w, c.plan.API, http.StatusBadGateway, "provider_refused",
			fmt.Sprintf("The provider answered %d. An operator should check the model's credential and base_url.", status), nil)
		return failure
	}
	out := c.startAnswer(response, func() {})
	_, _ = out.Write(body)
	out.end()
	return failure + ": " + string(body)
}

// relayEvents passes each event on as soon as it is whole. It settles before the last, since an SDK returns on that one.
func relayEvents(stream io.Reader, meter *modelapi.Meter, out *answerWriter, settle func()) error {
	out.flush()
	for events, ended := sse.NewReader(stream, modelapi.MaxEventBytes), false; ; {
		raw, data, err := events.Next()
		forward, last := meter.ReadEvent(data)
		if last && !ended {
			ended = true
			settle()
		}
		if forward {
			_, _ = out.Write(raw)
			out.flush()
		}
		switch {
		case err == nil:
		case ended:
			return nil
		case errors.Is(err, io.EOF) && !meter.Bill().Estimated: // some providers send no closing event
			settle()
			return nil
		default:
			return err
		}
	}
}
