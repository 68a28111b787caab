package mcpserver

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
)

// maxRetainedMessageBytes limits the size of the message that an idle session keeps in memory.
const maxRetainedMessageBytes = 4 << 10

// releaseLastMessage frees a large message by sending its session a small notification that has no effect. The SDK
// keeps each session's last message until the next one arrives, which may be never.
func (h httpHandlers) releaseLastMessage(request *http.Request, response http.Header) {
	const notification = `{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`
	session := cmp.Or(request.Header.Get("Mcp-Session-Id"), response.Get("Mcp-Session-Id"))
	if session == "" {
		return
	}
	small := request.Clone(context.WithoutCancel(request.Context()))
	small.Header.Set("Mcp-Session-Id", session)
	small.Body = io.NopCloser(strings.NewReader(notification))
	small.ContentLength = int64(len(notification))
	h.stateful.ServeHTTP(discardWriter{http.Header{}}, small)
}

// discardWriter is an http.ResponseWriter that discards the response.
type discardWriter struct{ header http.Header }

func (w discardWriter) Header() http.Header          { return w.header }
func (discardWriter) Write(data []byte) (int, error) { return len(data), nil }
func (discardWriter) WriteHeader(int)                {}
