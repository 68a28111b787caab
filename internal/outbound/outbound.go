// Package outbound makes the requests that carry a credential to a provider or a tool.
package outbound

import (
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// Client follows no redirect, which would carry the credential to wherever it points.
var Client = &http.Client{Transport: newTransport(), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func newTransport() *http.Transport {
	transport, _ := http.DefaultTransport.(*http.Transport)
	transport = transport.Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 1024, 256
	return transport
}

// Send also reports whether a request that failed may have arrived. A POST is never sent twice,
// unless it has an Idempotency-Key, which net/http takes for leave to do so.
func Send(request *http.Request) (response *http.Response, sent bool, err error) {
	var wrote atomic.Bool
	trace := &httptrace.ClientTrace{WroteHeaders: func() { wrote.Store(true) }}
	response, err = Client.Do(request.WithContext(httptrace.WithClientTrace(request.Context(), trace))) //nolint:gosec // the address is the policy's
	return response, wrote.Load(), err
}
