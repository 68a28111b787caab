package chengine

import (
	"cmp"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
)

// AnalystHandler is ClickHouse's HTTP interface for analysts alone.
// The engine aborts on a malformed request, so nothing from outside may reach it but through here.
func (e *Engine) AnalystHandler() http.Handler {
	proxy := &httputil.ReverseProxy{
		ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			http.Error(w, "ClickHouse is not running.", http.StatusServiceUnavailable)
		},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: e.address})
			query := r.Out.URL.Query()
			query.Del("user")
			query.Del("password")
			r.Out.URL.RawQuery = query.Encode()
			r.Out.Header.Del("X-ClickHouse-User")
			r.Out.Header.Del("X-ClickHouse-Key")
			if r.Out.SetBasicAuth(credentialsOf(r.In)); isStaticPage(r.In) {
				r.Out.Header.Del("Authorization")
			}
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password := credentialsOf(r)
		known, err := e.signIn(r.Context(), user, password)
		if err != nil {
			proxy.ErrorHandler(w, r, err)
			return
		} else if !known && !isStaticPage(r) {
			w.Header().Set("WWW-Authenticate", `Basic realm="ClickHouse"`)
			http.Error(w, "Sign in as "+AnalystUser+", with the password in the data folder's keys/analyst.password.", http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	})
}

func isStaticPage(r *http.Request) bool {
	return r.Method == http.MethodGet && (r.URL.RequestURI() == "/play" || r.URL.RequestURI() == "/ping")
}

// credentialsOf takes each of the three ways in which ClickHouse's clients sign in.
func credentialsOf(r *http.Request) (user, password string) {
	user, password, _ = r.BasicAuth()
	return cmp.Or(user, r.Header.Get("X-ClickHouse-User"), r.URL.Query().Get("user")), cmp.Or(password, r.Header.Get("X-ClickHouse-Key"), r.URL.Query().Get("password"))
}
