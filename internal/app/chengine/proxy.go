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

const (
	// maxQueryBytes limits the text of a query. ClickHouse has the same limit.
	maxQueryBytes = 256 << 10
	// timeoutGrace is how long after a query's timeout the proxy still waits, so that the client gets the engine's own
	// error, which is more informative.
	timeoutGrace = 2 * time.Second
)

var (
	// forwardedHeaders are the only headers of a request that reach the engine.
	forwardedHeaders = []string{
		"Accept-Encoding", "Origin", "User-Agent", "X-ClickHouse-Database", "X-ClickHouse-Format", "X-ClickHouse-Query-Id",
	}
	// droppedParameters are the URL parameters that never reach the engine.
	droppedParameters = []string{"user", "password", "quota_key", "query", "decompress", "buffer_size", "http_response_headers"}

	errNotRunning = errors.New("ClickHouse is not running, or did not answer in time")
)

// AnalystHandler returns ClickHouse's HTTP interface for analysts. It authenticates them, enforces their limits, and
// builds a new request for the engine, so that nothing malformed reaches it.
func (e *Engine) AnalystHandler() http.Handler {
	pages := newQueue(pageLimits, nil)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && (r.URL.Path == "/play" || r.URL.Path == "/ping") {
			serveQueued(w, r, pages, func(r *http.Request) { e.forward(w, r, engineRequest{path: r.URL.Path}) })
			return
		}
		user, password := credentialsOf(r)
		if !e.authenticate(user, password) {
			const hint = "Sign in as " + AnalystUser + ", with the password in the data folder's keys/analyst.password."
			w.Header().Set("WWW-Authenticate", `Basic realm="ClickHouse"`)
			http.Error(w, hint, http.StatusUnauthorized)
			return
		}
		e.serveQuery(w, r, user)
	})
}

// credentialsOf accepts each of the three ways in which ClickHouse's clients sign in: Basic authentication, headers and
// parameters.
func credentialsOf(r *http.Request) (user, password string) {
	user, password, _ = r.BasicAuth()
	parameters := r.URL.Query()
	user = cmp.Or(user, r.Header.Get("X-ClickHouse-User"), parameters.Get("user"))
	password = cmp.Or(password, r.Header.Get("X-ClickHouse-Key"), parameters.Get("password"))
	return user, password
}

// serveQuery runs the query of an authenticated analyst.
func (e *Engine) serveQuery(w http.ResponseWriter, r *http.Request, user string) {
	queue, err := e.queueOf(r.Context(), user)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	confirm, err := e.beginRead(r.Context())
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	serveQueued(w, r, queue, func(r *http.Request) {
		sql, err := readSQL(r, queue.limits)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		if sql == "" {
			// Clients send a request without a query as a health check.
			e.forward(w, r, engineRequest{path: "/ping"})
			return
		}
		parameters := filterParameters(r.URL.Query(), queue.limits)
		e.forward(w, r, engineRequest{path: "/", user: user, sql: sql, parameters: parameters, confirm: confirm})
	})
}

// serveQueued calls serve once the queue admits the request, or answers 429. It puts the query's timeout on the
// connection too, so that a client that writes or reads slowly cannot keep its slot.
func serveQueued(w http.ResponseWriter, r *http.Request, queue *queue, serve func(*http.Request)) {
	err := queue.run(r.Context(), func() {
		deadline := time.Now().Add(queue.queryTimeout + timeoutGrace)
		ctx, cancel := context.WithDeadline(r.Context(), deadline)
		defer cancel()
		connection := http.NewResponseController(w)
		_ = connection.SetReadDeadline(deadline)
		_ = connection.SetWriteDeadline(deadline.Add(timeoutGrace))
		serve(r.WithContext(ctx))
	})
	if err == nil {
		return
	}
	if quota, isQuota := errors.AsType[quotaError](err); isQuota {
		w.Header().Set("Retry-After", strconv.Itoa(int(quota.retryAfter.Seconds())))
	}
	http.Error(w, err.Error(), http.StatusTooManyRequests)
}

// readSQL returns a request's query, once sqlcheck has passed it. Like ClickHouse, it joins the parameter "query" and
// the body. It refuses a compressed or multipart body, in which sqlcheck could not see the text.
func readSQL(r *http.Request, l limits) (string, error) {
	parameters := r.URL.Query()
	isEncoded := cmp.Or(r.Header.Get("Content-Encoding"), "identity") != "identity"
	isCompressed := cmp.Or(parameters.Get("decompress"), "0") != "0"
	isMultipart := strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/")
	if isEncoded || isCompressed || isMultipart {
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
	return sql, sqlcheck.Check(sql, l.settings)
}

// filterParameters removes the URL parameters that the proxy handles itself, and those that clients add on their own
// and the engine would refuse: settings of the query cache, and a timeout above the limit. Any other setting is left
// for the engine to judge.
func filterParameters(parameters url.Values, l limits) url.Values {
	for _, name := range droppedParameters {
		parameters.Del(name)
	}
	maps.DeleteFunc(parameters, func(name string, _ []string) bool {
		return strings.Contains(name, "query_cache") && !strings.HasPrefix(name, "param_")
	})
	seconds, err := strconv.ParseFloat(parameters.Get("max_execution_time"), 64)
	if err == nil && (seconds == 0 || seconds > l.queryTimeout.Seconds()) {
		parameters.Del("max_execution_time")
	}
	return parameters
}

// engineRequest is what the proxy asks of the engine: a query, or the page at path if user is empty.
type engineRequest struct {
	path, user, sql string
	parameters      url.Values
	// confirm, if it is set, must succeed before any of the response is passed on.
	confirm func() error
}

// forward sends a request to the engine, and streams the response to the client.
func (e *Engine) forward(w http.ResponseWriter, r *http.Request, request engineRequest) {
	proxy := httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out = e.newHTTPRequest(request, r.In.Header).WithContext(r.Out.Context())
		},
		ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			http.Error(w, errNotRunning.Error(), http.StatusServiceUnavailable)
		},
	}
	if request.confirm != nil {
		proxy.ModifyResponse = func(*http.Response) error { return request.confirm() }
	}
	proxy.ServeHTTP(w, r)
}

func (e *Engine) newHTTPRequest(request engineRequest, clientHeader http.Header) *http.Request {
	out := &http.Request{
		Method: http.MethodGet,
		URL:    &url.URL{Scheme: "http", Host: e.address, Path: request.path, RawQuery: request.parameters.Encode()},
		Header: http.Header{},
	}
	for _, name := range forwardedHeaders {
		if value := clientHeader.Get(name); value != "" {
			out.Header.Set(name, value)
		}
	}
	if request.user != "" {
		out.Method = http.MethodPost
		out.Body = io.NopCloser(strings.NewReader(request.sql))
		out.ContentLength = int64(len(request.sql))
		out.SetBasicAuth(request.user, e.readerPassword)
	}
	return out
}
