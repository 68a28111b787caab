package outbound

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// The first case shows the repeat that SendOnce is there to prevent.
func TestSendOnceDoesNotRepeatARequestWhoseConnectionBreaks(t *testing.T) {
	for _, test := range []struct {
		send         func(*http.Request) (*http.Response, bool, error)
		method, body string
		want         int32
	}{{Send, http.MethodGet, "", 2}, {SendOnce, http.MethodGet, "", 1}, {SendOnce, http.MethodPost, "{}", 1}} {
		var received atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if r.URL.Path == "/break" {
				received.Add(1)
				panic(http.ErrAbortHandler)
			}
		}))
		// Only a connection that has been used before is retried.
		for _, path := range []string{"/", "/break"} {
			request, _ := http.NewRequestWithContext(t.Context(), test.method, server.URL+path, strings.NewReader(test.body))
			request.Header.Set("Idempotency-Key", "1")
			response, sent, err := test.send(request)
			if err == nil {
				response.Body.Close()
			}
			if !sent || (err != nil) != (path == "/break") {
				t.Errorf("%s %s: sent is %t, and the error is %v", test.method, path, sent, err)
			}
		}
		server.Close()
		if got := received.Load(); got != test.want {
			t.Errorf("%s arrived %d times, want %d", test.method, got, test.want)
		}
	}
}
