package chengine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/remit-gateway/remit/internal/domain/sqlcheck"
)

// maxQueryBytes is also ClickHouse's own limit.
const maxQueryBytes = 256 << 10

// passedHeaders are the only ones of a request that reach the engine.
var passedHeaders = []string{"Accept-Encoding", "Origin", "User-Agent", "X-ClickHouse-Database", "X-ClickHouse-Format", "X-ClickHouse-Query-Id"}

var errNotRunning = errors.New("ClickHouse is not running, or did not answer in time")

// AnalystHandler is ClickHouse's HTTP interface for analysts alone. It holds them to their limits.
func (e *Engine) AnalystHandler() http.Handler {
	pages := newQueue(limits{queryTime: 10 * time.Second, running: 8}, nil)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && (r.URL.Path == "/play" || r.URL.Path == "/ping") {
			inTurn(w, r, pages, func(r *http.Request) { e.forward(w, r, engineRequest{path: r.URL.Path}) })
			return
		}
		user, password := credentialsOf(r)
		queue, err := e.signIn(r.Context(), user, password)
		switch {
		case err != nil:
			refuse(w, http.StatusServiceUnavailable, err)
		case queue == nil:
			w.Header().Set("WWW-Authenticate", `Basic realm="ClickHouse"`)
			http.Error(w, "Sign in as "+AnalystUser+", with the password in the data folder's keys/analyst.password.", http.StatusUnauthorized)
		default:
			e.serveQuery(w, r, user, queue)
		}
	})
}

func (e *Engine) serveQuery(w http.ResponseWriter, r *http.Request, user string, queue *queue) {
	confirm, err := e.beginRead(r.Context())
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, err)
		return
	}
	request := engineRequest{path: "/", user: user, parameters: passedParameters(r.URL.Query(), queue.limits), confirm: confirm}
	inTurn(w, r, queue, func(r *http.Request) {
		var err error
		if request.sql, err = readSQL(r, queue.limits); err != nil {
			refuse(w, http.StatusBadRequest, err)
			return
		}
		if request.sql == "" {
			request = engineRequest{path: "/ping"}
		}
		e.forward(w, r, request)
	})
}

// inTurn serves a request once the queue admits it. The time limit then also covers a client that writes or reads slowly.
func inTurn(w http.ResponseWriter, r *http.Request, queue *queue, serve func(*http.Request)) {
	err := queue.run(r.Context(), func() {
		const grace = 2 * time.Second // for the engine's own refusal, which says more
		deadline := time.Now().Add(queue.queryTime + grace)
		ctx, cancel := context.WithDeadline(r.Context(), deadline)
		defer cancel()
		connection := http.NewResponseController(w)
		_ = connection.SetReadDeadline(deadline)
		_ = connection.SetWriteDeadline(deadline.Add(grace))
		serve(r.WithContext(ctx))
	})
	if quota, usedUp := errors.AsType[quotaError](err); usedUp {
		w.Header().Set("Retry-After", strconv.Itoa(int(quota.retryAfter.Seconds())))
	}
	if err != nil {
		refuse(w, http.StatusTooManyRequests, err)
	}
}

// readSQL joins the parameter and the body as ClickHouse does. It refuses the forms in which sqlcheck.Check could not see the whole text.
func readSQL(r *http.Request, l limits) (string, error) {
	parameters := r.URL.Query()
	encoded := cmp.Or(r.Header.Get("Content-Encoding"), "identity") != "identity" || cmp.Or(parameters.Get("decompress"), "0") != "0"
	if encoded || strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
		return "", errors.New("send the query as plain text, not compressed and not as a form; the answer may be compressed")
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxQueryBytes+1))
	if err != nil {
		return "", err
	}
	sql := strings.TrimSpace(parameters.Get("query") + "\n" + string(body))
	if len(sql) > maxQueryBytes || len(body) > maxQueryBytes {
		return "", fmt.Errorf("a query may have up to %d KiB", maxQueryBytes>>10)
	}
	return sql, sqlcheck.Check(sql, l.anySetting)
}

// passedParameters leaves it to the engine to refuse a setting that is not allowed. It only removes or lowers what clients send unasked.
func passedParameters(parameters url.Values, l limits) url.Values {
	for _, name := range []string{"user", "password", "quota_key", "query", "decompress", "buffer_size", "http_response_headers"} {
		parameters.Del(name)
	}
	maps.DeleteFunc(parameters, func(name string, _ []string) bool {
		return strings.Contains(name, "query_cache") && !strings.HasPrefix(name, "param_")
	})
	if seconds, err := strconv.ParseFloat(parameters.Get("max_execution_time"), 64); err == nil && (seconds == 0 || seconds > l.queryTime.Seconds()) {
		parameters.Del("max_execution_time")
	}
	return parameters
}

// engineRequest is a query, or a GET of a page if it has no user.
type engineRequest struct {
	path, user, sql string
	parameters      url.Values
	// confirm, if set, must succeed before any of the answer is passed on.
	confirm func() error
}

func (e *Engine) forward(w http.ResponseWriter, r *http.Request, request engineRequest) {
	proxy := httputil.ReverseProxy{
		ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			refuse(w, http.StatusServiceUnavailable, errNotRunning)
		},
		Rewrite: func(r *httputil.ProxyRequest) {
			out := &http.Request{
				Method: http.MethodGet, Header: http.Header{},
				URL: &url.URL{Scheme: "http", Host: e.address, Path: request.path, RawQuery: request.parameters.Encode()},
			}
			for _, name := range passedHeaders {
				if value := r.In.Header.Get(name); value != "" {
					out.Header.Set(name, value)
				}
			}
			if request.user != "" {
				out.Method, out.Body, out.ContentLength = http.MethodPost, io.NopCloser(strings.NewReader(request.sql)), int64(len(request.sql))
				out.SetBasicAuth(request.user, e.readerPassword)
			}
			r.Out = out.WithContext(r.Out.Context())
		},
	}
	if request.confirm != nil {
		proxy.ModifyResponse = func(*http.Response) error { return request.confirm() }
	}
	proxy.ServeHTTP(w, r)
}

func refuse(w http.ResponseWriter, status int, cause error) { http.Error(w, cause.Error(), status) }

// credentialsOf takes each of the three ways in which ClickHouse's clients sign in.
func credentialsOf(r *http.Request) (user, password string) {
	user, password, _ = r.BasicAuth()
	return cmp.Or(user, r.Header.Get("X-ClickHouse-User"), r.URL.Query().Get("user")), cmp.Or(password, r.Header.Get("X-ClickHouse-Key"), r.URL.Query().Get("password"))
}
