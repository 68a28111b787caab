package mcpclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"golang.org/x/oauth2"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/internal/transport/sse"
)

const (
	sessionHeader = "Mcp-Session-Id"
	// resumeDelay is the wait before resuming a stream that the server has closed early.
	resumeDelay = 250 * time.Millisecond
	// maxRedirects limits the redirects that one request follows.
	maxRedirects = 3
	// drainTimeout limits how long the rest of a stream is read after its response, so that its connection can be reused.
	drainTimeout = time.Second
	// endSessionTimeout limits the request that ends a session.
	endSessionTimeout = time.Second
)

var (
	errNoResponse = errors.New("it sent no answer")
	errNotResumed = errors.New("its stream could not be resumed")
)

// httpTransport implements transport with MCP's Streamable HTTP.
type httpTransport struct {
	config *Config
	// tokens is nil unless the server uses OAuth.
	tokens oauth2.TokenSource
	// session is the id that a legacy server assigned in its response to initialize, if it did.
	session atomic.Pointer[string]
}

func newHTTPTransport(config *Config) *httpTransport {
	t := &httpTransport{config: config}
	if config.OAuth != nil {
		t.tokens = oauth2.ReuseTokenSource(nil, &tokenSource{client: *config.OAuth, target: config.TokenTarget, resource: config.URL})
	}
	return t
}

// open sends a request.
func (t *httpTransport) open(ctx context.Context, method string, body []byte, header http.Header) (*http.Response, error) {
	if t.config.UserTokens != nil {
		return t.openAsUser(ctx, method, body, header)
	}
	return t.openFollowing(ctx, method, body, header)
}

// openFollowing follows redirects that keep the method and the origin, such as one from /mcp to /mcp/.
func (t *httpTransport) openFollowing(ctx context.Context, method string, body []byte, header http.Header) (*http.Response, error) {
	address := policy.FillSecrets(t.config.URL, t.config.Secrets)
	for redirects := 0; ; redirects++ {
		response, err := t.openAt(ctx, method, address, body, header)
		if err != nil {
			return nil, err
		}
		address = redirectWithinOrigin(response)
		if address == "" || redirects == maxRedirects {
			return response, nil
		}
		_ = response.Body.Close()
	}
}

// redirectWithinOrigin returns the address to which a response redirects, or "" if there is none to follow. A redirect
// to another origin is not followed, because the request carries the server's credential.
func redirectWithinOrigin(response *http.Response) string {
	if response.StatusCode != http.StatusTemporaryRedirect && response.StatusCode != http.StatusPermanentRedirect {
		return ""
	}
	from := response.Request.URL
	to, err := response.Location()
	if err != nil || to.Scheme != from.Scheme || !strings.EqualFold(to.Host, from.Host) {
		return ""
	}
	return to.String()
}

// openAt sends one HTTP request. Its error wraps ErrNotRun if the request cannot have arrived.
func (t *httpTransport) openAt(ctx context.Context, method, address string, body []byte, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotRun, t.config.withoutAddress(err))
	}
	maps.Copy(request.Header, t.config.Header)
	maps.Copy(request.Header, header)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	request.Header.Set("Accept", "application/json, text/event-stream")
	if session := t.session.Load(); session != nil {
		request.Header.Set(sessionHeader, *session)
	}
	if t.tokens != nil {
		token, err := t.tokens.Token()
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNotRun, err)
		}
		request.Header.Set("Authorization", "Bearer "+token.AccessToken) // MCP allows no other scheme, whatever token_type says.
	}
	response, sent, err := outbound.Send(request)
	err = t.config.withoutAddress(err)
	if err != nil && !sent {
		err = fmt.Errorf("%w: %w", ErrNotRun, err)
	}
	return response, err
}

func (t *httpTransport) post(ctx context.Context, message jsonrpc.Message, header http.Header) (*http.Response, error) {
	body, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotRun, err)
	}
	return t.open(ctx, http.MethodPost, body, header)
}

func (t *httpTransport) send(ctx context.Context, message jsonrpc.Message, header http.Header) error {
	response, err := t.post(ctx, message, header)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return statusError(response)
}

// statusError returns nil for a success. A redirect or a 4xx means that the call did not run, while after a 5xx it may
// have.
func statusError(response *http.Response) error {
	switch status := response.StatusCode; {
	case status < http.StatusMultipleChoices:
		return nil
	case status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusNotFound:
		return fmt.Errorf("%w: it answered %d", errConnectionLost, status) // The session or the token may have expired.
	case status == http.StatusForbidden:
		return ErrForbidden
	case status < http.StatusInternalServerError:
		return fmt.Errorf("%w: it answered %d", ErrNotRun, status)
	default:
		return fmt.Errorf("it answered %d", status)
	}
}

func (t *httpTransport) roundTrip(
	ctx context.Context, request *jsonrpc.Request, header http.Header, onMessage messageHandler, beforeLarge func() error,
) (json.RawMessage, error) {
	// Once the response has arrived, the HTTP request outlives ctx, so that the rest of its stream can be drained.
	streamCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	response, err := t.post(streamCtx, request, header)
	if err == nil && request.Method == "initialize" && response.Header.Get(sessionHeader) != "" {
		t.session.Store(new(response.Header.Get(sessionHeader)))
	}
	resumedAt := ""
	for err == nil {
		reply, lastEventID, readErr := readResponse(response, request.ID, onMessage, beforeLarge)
		if reply != nil {
			go drain(response.Body, cancel)
			return resultOf(reply)
		}
		_ = response.Body.Close()
		err = readErr
		if resumedAt != "" && errors.Is(err, ErrNotRun) { // Only the resumption was rejected. The call itself was accepted.
			err = errNotResumed
		}
		if lastEventID == "" || lastEventID == resumedAt || ctx.Err() != nil {
			break
		}
		time.Sleep(resumeDelay)
		resumedAt = lastEventID
		header.Set("Last-Event-Id", resumedAt)
		response, err = t.open(streamCtx, http.MethodGet, nil, header)
		if err != nil {
			err = errNotResumed
		}
	}
	cancel()
	return nil, errors.Join(err, ctx.Err())
}

// drain reads a body to its end and closes it, so that its connection can be reused. cancel ends the body's request.
func drain(body io.ReadCloser, cancel func()) {
	defer time.AfterFunc(drainTimeout, cancel).Stop()
	_, _ = io.Copy(io.Discard, body)
	_ = body.Close()
	cancel()
}

// readResponse reads an HTTP body up to the JSON-RPC response with the given id, and passes the server's other messages to
// onMessage. If a stream ends without that response, it returns an error and the id of the last event, if there was one,
// from which the stream can be resumed. The request's bearer token is redacted from every message.
func readResponse(
	response *http.Response, id jsonrpc.ID, onMessage messageHandler, beforeLarge func() error,
) (reply *jsonrpc.Response, lastEventID string, err error) {
	_, token, _ := strings.Cut(response.Request.Header.Get("Authorization"), " ")
	source := &outbound.LargeReader{Source: response.Body, BeforeLarge: beforeLarge}
	if !isEventStream(response) {
		body, err := io.ReadAll(io.LimitReader(source, MaxMessageBytes+1))
		if len(body) > MaxMessageBytes {
			return nil, "", errTooLarge
		}
		if err != nil {
			return nil, "", err
		}
		if reply := dispatch(outbound.Redact(body, token), id, onMessage); reply != nil {
			return reply, "", nil
		}
		return nil, "", cmp.Or(statusError(response), errNoResponse)
	}
	events := sse.NewReader(source, MaxMessageBytes)
	for {
		_, data, err := events.Next()
		if errors.Is(err, sse.ErrTooLarge) {
			return nil, "", errTooLarge
		}
		if reply := dispatch(outbound.Redact(data, token), id, onMessage); reply != nil {
			return reply, "", nil
		}
		if err != nil {
			return nil, events.LastID, cmp.Or(statusError(response), errNoResponse)
		}
		source.Restart()
	}
}

// dispatch passes the requests and notifications in a text to onMessage, and returns the response with the id, or nil.
func dispatch(text []byte, id jsonrpc.ID, onMessage messageHandler) (reply *jsonrpc.Response) {
	for _, message := range decodeMessages(text) {
		switch message := message.(type) {
		case *jsonrpc.Request:
			onMessage(message)
		case *jsonrpc.Response:
			if message.ID == id {
				reply = message
			}
		}
	}
	return reply
}

func isEventStream(response *http.Response) bool {
	media, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(media), "text/event-stream")
}

func (t *httpTransport) listen(ctx context.Context, header http.Header, onMessage messageHandler) {
	response, err := t.open(ctx, http.MethodGet, nil, header)
	if err != nil {
		return
	}
	defer response.Body.Close()
	_, _, _ = readResponse(response, jsonrpc.ID{}, onMessage, nil) // No response has the zero id, so this reads to the end.
}

func (t *httpTransport) isBroken() bool { return false }

// close ends the legacy session, if there is one.
func (t *httpTransport) close() {
	if t.session.Load() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), endSessionTimeout)
	defer cancel()
	if response, err := t.open(ctx, http.MethodDelete, nil, nil); err == nil {
		_ = response.Body.Close()
	}
}
