package modelproxy

import (
	"net/http"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/protocols"
)

// Only these headers are forwarded, so that no key, cookie or account id crosses the proxy in either direction. A name
// that ends in "-" is a prefix. Every provider's headers are forwarded to all, because one server may front several.
var requestHeaders, responseHeaders = forwardedHeaders()

func forwardedHeaders() (request, response []string) {
	request = []string{"Accept", "User-Agent"}
	response = []string{"Content-Type", "Request-Id", "X-Request-Id", "Apim-Request-Id", "Retry-After", "Retry-After-Ms", "X-Should-Retry"}
	for _, provider := range protocols.Providers() {
		request = append(request, provider.Conventions().RequestHeaders...)
		response = append(response, provider.Conventions().ResponseHeaders...)
	}
	return request, response
}

// copyHeaders copies the allowed headers, and redacts a secret in their values.
func copyHeaders(to, from http.Header, allowed []string, secret string) {
	for name, values := range from {
		matches := func(listed string) bool {
			return name == listed || (strings.HasSuffix(listed, "-") && strings.HasPrefix(name, listed))
		}
		if !slices.ContainsFunc(allowed, matches) {
			continue
		}
		for _, value := range values {
			to.Add(name, outbound.Redact(value, secret))
		}
	}
}
