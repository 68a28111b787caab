package mcpserver

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/remit-gateway/remit/internal/transport/loosejson"
	"github.com/remit-gateway/remit/internal/transport/sse"
)

// acceptsStream reports whether a client accepts server-sent events. One that sends no Accept header accepts anything.
func acceptsStream(header http.Header) bool {
	accepted := strings.ToLower(strings.Join(header.Values("Accept"), ","))
	return accepted == "" || strings.Contains(accepted, "text/event-stream") ||
		strings.Contains(accepted, "text/*") || strings.Contains(accepted, "*/*")
}

// jsonWriter serves a client that accepts only JSON. It drops the notifications and requests from the SDK's event
// stream, and writes the response alone as the body. It relies on the SDK writing each event with one call.
type jsonWriter struct {
	http.ResponseWriter
	started, isStream bool
}

func (w *jsonWriter) start() {
	if !w.started && w.Header().Get("Content-Type") == "text/event-stream" {
		w.isStream = true
		w.Header().Set("Content-Type", "application/json")
	}
	w.started = true
}

func (w *jsonWriter) WriteHeader(status int) {
	w.start()
	w.ResponseWriter.WriteHeader(status)
}

func (w *jsonWriter) Write(event []byte) (int, error) {
	w.start()
	if !w.isStream {
		return w.ResponseWriter.Write(event)
	}
	_, message, _ := sse.NewReader(bytes.NewReader(event), len(event)).Next()
	if len(message) == 0 || loosejson.Members(message)["method"] != nil {
		return len(event), nil
	}
	_, err := w.ResponseWriter.Write(message)
	return len(event), err
}
