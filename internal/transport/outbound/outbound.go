// Package outbound makes HTTP requests to the addresses in a policy: tools, MCP servers, model providers, webhooks and
// chain nodes. These requests may carry a credential, so it follows no redirects, and it refuses cloud metadata
// addresses.
package outbound

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

// Client follows no redirects, since a redirect would carry the credential to another address.
var Client = &http.Client{Transport: newTransport(), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// WithTimeout returns a copy of Client with a limit on the time of each request.
func WithTimeout(timeout time.Duration) *http.Client {
	limited := *Client
	limited.Timeout = timeout
	return &limited
}

func newTransport() *http.Transport {
	transport, _ := http.DefaultTransport.(*http.Transport)
	transport = transport.Clone()
	transport.Proxy = proxyOnce
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 1024, 256
	transport.DialContext = (&net.Dialer{Timeout: 30 * time.Second, Control: refuseMetadata}).DialContext
	return transport
}

// otherMetadata lists the cloud metadata addresses that are not link-local: AWS's and Google's for IPv6, and Alibaba's.
var otherMetadata = []netip.Addr{
	netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("fd20:ce::254"), netip.MustParseAddr("100.100.100.200"),
}

// refuseMetadata keeps a policy from reaching the service at which a cloud hands out the machine's own credentials.
// It is given the address that is about to be dialled, so a name that resolves to one is refused too.
func refuseMetadata(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if host := target.Addr().Unmap().WithZone(""); host.IsLinkLocalUnicast() || slices.Contains(otherMetadata, host) {
		return fmt.Errorf("%s is link-local or a cloud's metadata service, which Remit does not call", host)
	}
	return err
}

// Send makes a request with Client, and also reports whether a failed request may have reached the server. net/http
// never sends a POST twice, unless it has an Idempotency-Key header.
func Send(request *http.Request) (response *http.Response, sent bool, err error) {
	var wrote atomic.Bool
	trace := &httptrace.ClientTrace{WroteHeaders: func() { wrote.Store(true) }}
	response, err = Client.Do(request.WithContext(httptrace.WithClientTrace(request.Context(), trace))) //nolint:gosec // the address is the policy's
	return response, wrote.Load(), err
}
