package modelproxy

import (
	"bytes"
	"net/http"

	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/remit-gateway/remit/internal/transport/outbound"
)

// answerWriter passes a provider's answer on without the provider's key. It never fails, so that the answer
// is still read, and metered, when the caller has gone.
type answerWriter struct {
	w       http.ResponseWriter
	control *http.ResponseController
	secret  []byte
	onGone  func()

	gone bool
	// held is an end of the last write that could be the start of the secret.
	held []byte
}

func (c *modelCall) startAnswer(response *http.Response, onGone func()) *answerWriter {
	header := c.Writer.Header()
	copyHeaders(header, response.Header, headersDown, c.secret)
	router.SetSecurityHeaders(header)
	header.Set("X-Accel-Buffering", "no")
	c.Writer.WriteHeader(response.StatusCode)
	out := &answerWriter{w: c.Writer, control: http.NewResponseController(c.Writer), onGone: onGone}
	if len(c.secret) >= outbound.ShortestSecret {
		out.secret = []byte(c.secret)
	}
	return out
}

func (a *answerWriter) Write(data []byte) (int, error) {
	size := len(data)
	if a.secret != nil {
		if len(a.held) > 0 {
			data = append(a.held, data...)
		}
		if bytes.Contains(data, a.secret) {
			data = bytes.ReplaceAll(data, a.secret, []byte(outbound.Redacted))
		}
		keep := min(len(a.secret)-1, len(data))
		for keep > 0 && !bytes.HasSuffix(data, a.secret[:keep]) {
			keep--
		}
		data, a.held = data[:len(data)-keep], bytes.Clone(data[len(data)-keep:])
	}
	a.attempt(func() error {
		_, err := a.w.Write(data)
		return err
	})
	return size, nil
}

func (a *answerWriter) flush() { a.attempt(a.control.Flush) }

// end writes what was held back.
func (a *answerWriter) end() {
	rest := a.held
	a.secret, a.held = nil, nil
	_, _ = a.Write(rest)
}

func (a *answerWriter) attempt(write func() error) {
	if !a.gone && write() != nil {
		a.gone = true
		a.onGone()
	}
}
