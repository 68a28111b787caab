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

	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/internal/transport/sse"
)

const (
	sessionHeader = "Mcp-Session-Id"
	// resumePause is the wait before a stream that the server has ended early is taken up again.
	resumePause = 250 * time.Millisecond
	// maxRedirects bounds the redirects that one request follows.
	maxRedirects = 3
)

// httpTransport is Streamable HTTP.
type httpTransport struct {
	config *Config
	// tokens is nil unless the server takes OAuth.
	tokens  oauth2.TokenSource
	session atomic.Pointer[string]
}

func newHTTPTransport(config *Config) *httpTransport {
	t := &httpTransport{config: config}
	if config.OAuth != nil {
		t.tokens = oauth2.ReuseTokenSource(nil, &tokenSource{client: *config.OAuth, resource: config.URL})
	}
	return t
}

// open sends a request. It follows a redirect that keeps the method and the origin, such as from /mcp to /mcp/.
func (t *httpTransport) open(ctx context.Context, method string, body []byte, header http.Header) (*http.Response, error) {
	address := t.config.URL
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

// redirectWithinOrigin returns where to send the request again, or "". No other origin may be given the credential.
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

func (t *httpTransport) openAt(ctx context.Context, method, address string, body []byte, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotRun, err)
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
		request.Header.Set("Authorization", "Bearer "+token.AccessToken) // MCP has no other scheme, whatever token_type says
	}
	response, sent, err := outbound.Send(request)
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

func statusError(response *http.Response) error {
	switch status := response.StatusCode; {
	case status < http.StatusMultipleChoices:
		return nil
	case status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusNotFound:
		return fmt.Errorf("%w: it answered %d", errLinkLost, status) // its session, or the token, may have ended
	case status < http.StatusInternalServerError:
		return fmt.Errorf("%w: it answered %d", ErrNotRun, status)
	default:
		return fmt.Errorf("it answered %d", status)
	}
}

func (t *httpTransport) exchange(ctx context.Context, request *jsonrpc.Request, header http.Header, hear func(*jsonrpc.Request), beforeLarge func() error) (json.RawMessage, error) {
	// The request outlives its context once it is answered, so that the rest of its stream is read and its connection kept.
	streaming, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	response, err := t.post(streaming, request, header) //nolint:bodyclose // readAnswer does
	if err == nil && request.Method == "initialize" && response.Header.Get(sessionHeader) != "" {
		t.session.Store(new(response.Header.Get(sessionHeader)))
	}
	for resumed := ""; err == nil; {
		answer, lastID, readErr := readAnswer(response, request.ID, hear, beforeLarge, cancel)
		if answer != nil {
			return resultOf(answer)
		}
		if err = readErr; resumed != "" && errors.Is(err, ErrNotRun) {
			err = errors.New("its stream could not be resumed")
		}
		if lastID == "" || lastID == resumed || ctx.Err() != nil {
			break
		}
		time.Sleep(resumePause)
		resumed = lastID
		header.Set("Last-Event-Id", resumed)
		if response, err = t.open(streaming, http.MethodGet, nil, header); err != nil { //nolint:bodyclose // as above
			err = errors.New("its stream could not be resumed")
		}
	}
	cancel()
	return nil, errors.Join(err, ctx.Err())
}

// readAnswer reads up to the response with an id, and closes the body. Without one, it gives the place to resume from, if there is any.
func readAnswer(response *http.Response, id jsonrpc.ID, hear func(*jsonrpc.Request), beforeLarge func() error, cancel func()) (answer *jsonrpc.Response, lastID string, err error) {
	defer func() {
		if answer == nil {
			_ = response.Body.Close()
			return
		}
		go func() {
			defer time.AfterFunc(time.Second, cancel).Stop()
			_, _ = io.Copy(io.Discard, response.Body)
			_ = response.Body.Close()
			cancel()
		}()
	}()
	_, token, _ := strings.Cut(response.Request.Header.Get("Authorization"), " ")
	take := func(data []byte) bool {
		for _, message := range decodeMessages(outbound.Redact(data, token)) {
			switch message := message.(type) {
			case *jsonrpc.Request:
				hear(message)
			case *jsonrpc.Response:
				if message.ID == id {
					answer = message
				}
			}
		}
		return answer != nil
	}
	errNoAnswer := errors.New("it sent no answer")
	source := &outbound.LargeReader{Source: response.Body, BeforeLarge: beforeLarge}
	if !isEventStream(response) {
		body, err := io.ReadAll(io.LimitReader(source, MaxMessageBytes+1))
		if len(body) > MaxMessageBytes {
			return nil, "", errTooLarge
		} else if err != nil || take(body) {
			return answer, "", err
		}
		return nil, "", cmp.Or(statusError(response), errNoAnswer)
	}
	for events := sse.NewReader(source, MaxMessageBytes); ; source.Restart() {
		switch _, data, err := events.Next(); {
		case errors.Is(err, sse.ErrTooLarge):
			return nil, "", errTooLarge
		case len(data) > 0 && take(data):
			return answer, "", nil
		case err != nil:
			return nil, events.LastID, cmp.Or(statusError(response), errNoAnswer)
		}
	}
}

func isEventStream(response *http.Response) bool {
	media, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(media), "text/event-stream")
}

func (t *httpTransport) listen(ctx context.Context, header http.Header, hear func(*jsonrpc.Request)) {
	if response, err := t.open(ctx, http.MethodGet, nil, header); err == nil { //nolint:bodyclose // readAnswer does
		_, _, _ = readAnswer(response, jsonrpc.ID{}, hear, nil, func() {})
	}
}

func (t *httpTransport) isBroken() bool { return false }

func (t *httpTransport) close() {
	if t.session.Load() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if response, err := t.open(ctx, http.MethodDelete, nil, nil); err == nil {
		_ = response.Body.Close()
	}
}
