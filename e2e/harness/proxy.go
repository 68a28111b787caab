package harness

import (
	"bytes"
	"io"
	"net/http"
)

// BufferRequests reads each request's whole body before it calls a reverse proxy. Otherwise net/http closes the body
// when the answer begins, and a proxy that is still reading it then cuts the answer short.
func BufferRequests(proxy http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		buffered := r.WithContext(r.Context())
		buffered.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, buffered)
	})
}
