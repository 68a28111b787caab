package outbound

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
)

var errNotResent = errors.New("the connection broke after the request was sent")

// wroteKey is the context key of the flag that says whether a request of SendOnce has been written.
type wroteKey struct{}

// SendOnce is Send for a request that net/http would send again by itself if its connection broke, such as a GET or any
// request with an Idempotency-Key. It writes the request at most once. The request's context must end when the caller
// is done with the response.
func SendOnce(request *http.Request) (response *http.Response, sent bool, err error) {
	wrote := new(atomic.Bool)
	ctx, cancel := context.WithCancelCause(context.WithValue(request.Context(), wroteKey{}, wrote))
	trace := &httptrace.ClientTrace{
		WroteHeaders: func() { wrote.Store(true) },
		// HTTP/2 does not ask proxyOnce before another attempt, but it does check the context before it writes.
		GotConn: func(httptrace.GotConnInfo) {
			if wrote.Load() {
				cancel(errNotResent)
			}
		},
	}
	return Send(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
}

// proxyOnce is the transport's Proxy function. HTTP/1 calls it before every attempt, which makes it the one place where
// a second attempt can be refused before anything is written.
func proxyOnce(request *http.Request) (*url.URL, error) {
	if wrote, isOnce := request.Context().Value(wroteKey{}).(*atomic.Bool); isOnce && wrote.Load() {
		return nil, errNotResent
	}
	return http.ProxyFromEnvironment(request)
}
