package mcpclient

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"golang.org/x/oauth2/clientcredentials"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func newTestServer(t *testing.T, config Config) *Server {
	server := New(config)
	t.Cleanup(server.Close)
	return server
}

// answering returns a server that sends each response gzipped and chunked, in place of the word MESSAGE in the frame.
func answering(media, frame string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request testRequest
		_ = json.NewDecoder(r.Body).Decode(&request)
		if request.ID == nil {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		w.Header().Set("Content-Type", media)
		w.Header().Set("Content-Encoding", "gzip")
		_ = http.NewResponseController(w).Flush()
		zipped := gzip.NewWriter(w)
		_, _ = io.WriteString(zipped, strings.Replace(frame, "MESSAGE", strings.TrimSpace(request.answer()), 1))
		_ = zipped.Close()
	}
}

var answerPlainly = answering("application/json", "MESSAGE")

func TestAResponseIsReadInEveryFormThatHTTPAllows(t *testing.T) {
	for media, frame := range map[string]string{
		"Application/JSON; charset=UTF-8":   "\uFEFFMESSAGE\r\n",
		"application/json":                  "[MESSAGE]",
		"Text/Event-Stream ; Charset=utf-8": "\uFEFFdata:MESSAGE\r\r",
		"text/event-stream":                 ": ping\r\n\r\nevent: ping\r\ndata: tick\r\n\r\nretry: 5\r\nevent: message\r\ndata: MESSAGE\r\n\r\n",
	} {
		server := newTestServer(t, Config{URL: serve(t, answering(media, frame))})
		if result, err := callWriting(t, server, okMessage, 0); err != nil || result != `{"ok":"}"}` {
			t.Errorf("%s: %s, %v", media, result, err)
		}
	}
}

func TestAnErrorOfAnyShapeIsAnError(t *testing.T) {
	server := newTestServer(t, Config{URL: serve(t, answerPlainly)})
	for written, want := range map[string]string{
		`{"code":7,"message":"cut \ud83d","data":{"a":1,"a":1e999}}`: "7 cut \uFFFD {\"a\":1e999}",
		`{"code":"404","message":{"en":"gone"}}`:                     `404 {"en":"gone"} `,
		`"no disk"`:                                                  "-32603 no disk ",
	} {
		_, err := callWriting(t, server, `{"jsonrpc":"2.0","id":ID,"result":null,"error":`+written+`}`, 0)
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); !ok ||
			fmt.Sprintf("%d %s %s", refusal.Code, refusal.Message, refusal.Data) != want {
			t.Errorf("%s: %#v", written, err)
		}
	}
}

func TestARedirectIsFollowedOnlyWithinItsOrigin(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("another origin was sent a request") })
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if target := map[string]string{"/mcp": "/mcp/", "/loop": "/loop", "/away": elsewhere}[r.URL.Path]; target != "" {
			http.Redirect(w, r, target, http.StatusTemporaryRedirect)
			return
		}
		answerPlainly(w, r)
	})
	for path, works := range map[string]bool{"/mcp": true, "/loop": false, "/away": false} {
		if _, err := callWriting(t, newTestServer(t, Config{URL: address + path}), okMessage, 0); (err == nil) != works ||
			(!works && !errors.Is(err, ErrNotRun)) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

const clientSecret = "a+b/c=secret"

func withOAuth(t *testing.T, endpoint http.HandlerFunc) *Server {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer granted" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		answerPlainly(w, r)
	})
	client := &clientcredentials.Config{ClientID: "id", ClientSecret: clientSecret, TokenURL: serve(t, endpoint)}
	return newTestServer(t, Config{URL: address, OnlyLegacy: true, OAuth: client})
}

func refuseToken(w http.ResponseWriter, status int, code string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error":%q,"error_description":%q}`, code, clientSecret)
}

func TestATokenIsRequestedInTheOneVariantThatItsEndpointAccepts(t *testing.T) {
	for _, credentials := range []string{"a%2Bb%2Fc%3Dsecret|", "|" + clientSecret, clientSecret + "|"} {
		for _, takesResource := range []bool{true, false} {
			var granted, refusedSince atomic.Int32
			server := withOAuth(t, func(w http.ResponseWriter, r *http.Request) {
				_, inHeader, _ := r.BasicAuth()
				switch hasResource := r.FormValue("resource") != ""; {
				case inHeader+"|"+r.FormValue("client_secret") != credentials:
					refuseToken(w, http.StatusUnauthorized, "unauthorized_client")
				case hasResource && !takesResource:
					refuseToken(w, http.StatusBadRequest, "invalid_target")
				default:
					if takesResource && !hasResource {
						t.Error("resource was left out without need")
					}
					granted.Add(1)
					w.Header().Set("Content-Type", "application/json")
					fmt.Fprint(w, `{"access_token":"granted","token_type":"BearerToken","expires_in":"1"}`) // too short to be used twice
					return
				}
				refusedSince.Add(granted.Load())
			})
			if _, err := callWriting(t, server, okMessage, 0); err != nil || granted.Load() < 2 || refusedSince.Load() > 0 {
				t.Errorf("%s, resource %v: %d tokens, and %d refusals after the first (%v)",
					credentials, takesResource, granted.Load(), refusedSince.Load(), err)
			}
		}
	}
}

func TestResourceIsKeptWhenTheRefusalIsNotAboutIt(t *testing.T) {
	for status, code := range map[int]string{401: "invalid_client", 429: "", 503: clientSecret} {
		server := withOAuth(t, func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("resource") == "" {
				t.Errorf("resource was left out after %d", status)
			}
			refuseToken(w, status, code)
		})
		_, err := callWriting(t, server, okMessage, 0)
		if !errors.Is(err, ErrNotRun) || !strings.Contains(err.Error(), fmt.Sprint(status)) || strings.Contains(err.Error(), clientSecret) {
			t.Errorf("after %d: %v", status, err)
		}
	}
}
