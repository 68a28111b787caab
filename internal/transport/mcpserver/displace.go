package mcpserver

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
)

// maxKeptMessageBytes is the largest message that a session may be left with.
const maxKeptMessageBytes = 4 << 10

// displace sends a session a notification that does nothing, after a large message.
// The SDK keeps a session's last message until the next one comes, which may be never.
func (w web) displace(request *http.Request, answer http.Header) {
	const notification = `{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`
	session := cmp.Or(request.Header.Get("Mcp-Session-Id"), answer.Get("Mcp-Session-Id"))
	if session == "" {
		return
	}
	small := request.Clone(context.WithoutCancel(request.Context()))
	small.Header.Set("Mcp-Session-Id", session)
	small.Body, small.ContentLength = io.NopCloser(strings.NewReader(notification)), int64(len(notification))
	w.stateful.ServeHTTP(unheard{http.Header{}}, small)
}

// unheard discards an answer.
type unheard struct{ header http.Header }

func (u unheard) Header() http.Header          { return u.header }
func (unheard) Write(data []byte) (int, error) { return len(data), nil }
func (unheard) WriteHeader(int)                {}
