package modelproxy

import (
	"bufio"
	"bytes"
	"hash/maphash"
	"io"
	"net/http"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/cloud"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// maxBetaRetries limits how often one request is sent again with fewer beta flags.
const maxBetaRetries = 3

// checkCloud gets the machine's credentials before the decision, so that a call which fails for lack of them holds
// nothing and counts in no limit.
func (c *modelCall) checkCloud() {
	c.lacksCloudCredentials = false
	if c.plan.Obstacle != nil || c.plan.Target == nil || c.plan.Target.Cloud == "" {
		return
	}
	if err := c.Clouds.Check(c.Context(), c.plan.Target); err != nil {
		c.lacksCloudCredentials = true
		c.plan.Refuse(api.ReasonUndecidable, "%v. So it cannot call %s.", err, c.plan.Model)
	}
}

// sendToCloud is send for a model at a cloud. If the cloud rejects some of the request's beta flags, which costs nothing,
// the request is sent again without them. That is cached for the tenant's next request with the same flags.
func (c *modelCall) sendToCloud(attempt func(cloud.Omitted) (*http.Response, bool, error)) (*http.Response, bool, error) {
	flags := cloud.BetaFlags(c.Header)
	key := requestKey{c.Tenant, serverOf(c.plan.Target), maphash.String(c.cache.seed, strings.Join(flags, ","))}
	cached, _ := c.cache.omittedBetas.Get(key)
	omitted := cached
	for retries := 0; ; retries++ {
		response, sent, err := attempt(omitted)
		if err != nil {
			return nil, sent, err
		}
		translateResponse(response)
		if !isError(response) {
			if omitted != cached {
				c.cache.omittedBetas.Put(key, omitted, 1)
			}
			return response, true, nil
		}
		if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
			c.Clouds.Refused(c.plan.Target)
		}
		body := bufferError(response)
		next := omitted.After(flags, response.StatusCode, body)
		if next == omitted || retries == maxBetaRetries {
			response.Body = io.NopCloser(bytes.NewReader(cloud.ErrorBody(c.provider, response.StatusCode, body)))
			return response, true, nil
		}
		omitted = next
	}
}

// translatedBody reads from a translation of a response's body, and closes the original.
type translatedBody struct {
	io.Reader
	io.Closer
}

// translateResponse makes a success of Bedrock's look like the protocol's own.
func translateResponse(response *http.Response) {
	if id := response.Header.Get("X-Amzn-Requestid"); id != "" && response.Header.Get("Request-Id") == "" {
		response.Header.Set("Request-Id", id)
	}
	switch media := response.Header.Get("Content-Type"); {
	case isError(response):
	case strings.HasPrefix(media, cloud.EventStreamType):
		response.Header.Set("Content-Type", "text/event-stream")
		response.Body = translatedBody{cloud.ServerSentEvents(response.Body), response.Body}
	case strings.HasPrefix(media, router.MediaJSON):
		// Taken for an answer without usage, this refusal would be charged the whole hold.
		body := bufio.NewReader(response.Body)
		response.Body = translatedBody{body, response.Body}
		if start, _ := body.Peek(len(cloud.UnknownOperation)); string(start) == cloud.UnknownOperation {
			_ = response.Body.Close()
			*response = notServed()
		}
	}
}

// notServed returns an error, in Bedrock's shape, for an operation that the model's endpoint lacks.
func notServed() http.Response {
	return http.Response{
		StatusCode: http.StatusNotFound,
		Header:     http.Header{"Content-Type": {router.MediaJSON}},
		Body:       io.NopCloser(strings.NewReader(`{"message":"Remit: ` + cloud.ErrNotServed.Error() + `"}`)),
	}
}
