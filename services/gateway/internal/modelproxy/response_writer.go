package modelproxy

import (
	"bytes"
	"net/http"

	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// responseWriter relays a provider's response with the provider's key redacted. Its writes never fail, so that the
// response is still read and metered after the caller has disconnected.
type responseWriter struct {
	w       http.ResponseWriter
	control *http.ResponseController
	// secret is the provider's key, or nil if that is too short to be told from ordinary text.
	secret []byte
	// onDisconnect is called once, when a write to the caller first fails.
	onDisconnect func()

	disconnected bool
	// pending is the end of the last write, kept back because it could be the start of the secret.
	pending []byte
}

// startResponse writes the status and the allowed headers of a provider's response, and returns the writer for its
// body.
func (c *modelCall) startResponse(response *http.Response, onDisconnect func()) *responseWriter {
	header := c.Writer.Header()
	copyHeaders(header, response.Header, responseHeaders, c.providerKey)
	router.SetSecurityHeaders(header)
	header.Set("X-Accel-Buffering", "no")
	c.Writer.WriteHeader(response.StatusCode)
	out := &responseWriter{w: c.Writer, control: http.NewResponseController(c.Writer), onDisconnect: onDisconnect}
	if len(c.providerKey) >= outbound.MinSecretLength {
		out.secret = []byte(c.providerKey)
	}
	return out
}

func (rw *responseWriter) Write(data []byte) (int, error) {
	redacted := rw.redact(data)
	rw.attempt(func() error {
		_, err := rw.w.Write(redacted)
		return err
	})
	return len(data), nil
}

// redact returns the bytes that can be sent now. It finds the secret even if that is split over several writes.
func (rw *responseWriter) redact(data []byte) []byte {
	if rw.secret == nil {
		return data
	}
	if len(rw.pending) > 0 {
		data = append(rw.pending, data...)
	}
	if bytes.Contains(data, rw.secret) {
		data = bytes.ReplaceAll(data, rw.secret, []byte(outbound.Redacted))
	}
	keep := min(len(rw.secret)-1, len(data))
	for keep > 0 && !bytes.HasSuffix(data, rw.secret[:keep]) {
		keep--
	}
	rw.pending = bytes.Clone(data[len(data)-keep:])
	return data[:len(data)-keep]
}

func (rw *responseWriter) flush() { rw.attempt(rw.control.Flush) }

// end writes the pending bytes, which have turned out not to be the secret.
func (rw *responseWriter) end() {
	rest := rw.pending
	rw.secret = nil
	rw.pending = nil
	_, _ = rw.Write(rest)
}

func (rw *responseWriter) attempt(write func() error) {
	if !rw.disconnected && write() != nil {
		rw.disconnected = true
		rw.onDisconnect()
	}
}
