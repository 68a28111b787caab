package console

import (
	"context"
	"crypto/tls"
	"embed"
	"html/template"
	"io/fs"
	"net"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/secrets/seal"
	"github.com/remit-gateway/remit/internal/transport/consoleapi"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/signin"
	"github.com/remit-gateway/remit/internal/transport/web"
)

const (
	// maxFormBytes limits the body of a request.
	//remit:limit Reports and the console | bytes | A form in the console
	maxFormBytes = 8 << 20
	// maxSignInBytes limits the sign-in form, which is the only one that is read before a key has been checked.
	//remit:limit Reports and the console | bytes | The sign-in form
	maxSignInBytes = 4 << 10
	// requestTimeout limits the time for one request, including all its calls to the API.
	requestTimeout = 30 * time.Second
)

// securityHeaders are set on every response. The content security policy allows nothing inline and nothing from
// another origin.
var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"X-Content-Type-Options": "nosniff",
	"Referrer-Policy":        "same-origin",
	"Cache-Control":          "no-store",
}

//go:embed pages static
var files embed.FS

// Config is what the console needs to run.
type Config struct {
	// API is the address of a gateway. TLS configures the connections to it, if the address starts with https.
	API string
	TLS *tls.Config
	// Key seals the console's cookies, and the requests that only the console may make of the gateway.
	Key [32]byte
	// Passes seals the email of a person whose key was made with --sign-in. The gateway accepts that in place of its secret.
	Passes seal.Sealer[string]
	// PublicURL is the address at which people reach Remit. Single sign-on needs it.
	PublicURL string
	OIDC      OIDCSettings
	// Memory is the process's memory budget for requests.
	Memory *fair.Memory
}

// server holds what all requests share. Nothing in it changes after New.
type server struct {
	Config
	gateway      consoleapi.Gateway
	provider     *signin.Provider
	signOns      seal.Sealer[signOn]
	sessions     seal.Sealer[session]
	oidcAttempts seal.Sealer[oidcAttempt]
	// templates is keyed by the name of the template's file, without its extension.
	templates map[string]*template.Template
}

// New returns the handler for all addresses under /console/.
func New(config Config) (http.Handler, error) {
	if err := config.checkOIDC(); err != nil {
		return nil, err
	}
	// The client's own transport would use the environment's proxy, which must not see people's keys.
	apiHTTP := client.New("", "").HTTP
	apiHTTP.Transport = &http.Transport{TLSClientConfig: config.TLS}
	s := &server{
		Config:       config,
		gateway:      consoleapi.Gateway{URL: config.API, HTTP: apiHTTP, Key: config.Key},
		provider:     config.newProvider(),
		signOns:      seal.New[signOn](config.Key, "sign-on"),
		sessions:     seal.New[session](config.Key, "session"),
		oidcAttempts: seal.New[oidcAttempt](config.Key, "attempt"),
		templates:    parseTemplates(),
	}
	return s.protect(s.routes()), nil
}

// parseTemplates parses each page's template together with the layout. They are embedded, so an error is a bug.
func parseTemplates() map[string]*template.Template {
	templates := map[string]*template.Template{}
	paths, _ := fs.Glob(files, "pages/*.html")
	for _, file := range paths {
		name := strings.TrimSuffix(path.Base(file), ".html")
		templates[name] = template.Must(template.New("").Funcs(templateFuncs).ParseFS(files, "pages/layout.html", file))
	}
	return templates
}

func (s *server) routes() http.Handler {
	mux := http.NewServeMux()

	// These need no session.
	mux.Handle("GET /console/static/{file}", http.StripPrefix("/console", http.FileServerFS(files)))
	mux.HandleFunc("GET /console/sign-in", func(w http.ResponseWriter, r *http.Request) { s.showSignIn(w, r, nil) })
	mux.Handle("POST /console/sign-in", http.MaxBytesHandler(http.HandlerFunc(s.signInWithKey), maxSignInBytes))
	if s.OIDC.Issuer != "" {
		mux.HandleFunc("GET /console/oidc", s.beginOIDC)
		mux.HandleFunc("GET /console/oidc/callback", s.finishOIDC)
	}

	for _, p := range pages {
		mux.Handle(basePath+p.path, s.pageHandler(p))
	}
	mux.Handle(basePath+"sign-out", s.pageHandler(page{template: problemTemplate, load: loadNothing, submit: signOut}))
	mux.Handle(basePath, s.pageHandler(page{template: problemTemplate, load: loadNotFound}))
	return mux
}

// protect adds what every request needs: the security headers, the limits on memory, time and size, and the refusal of
// forms from other origins.
func (s *server) protect(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(next, maxFormBytes))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		claim, err := web.Admit(s.Memory, fair.Keyless("console"), r)
		defer claim.Release()
		if err != nil {
			refuseOverloaded(w, err)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// Standalone runs the console as a service on a port of its own, in a process that has no gateway.
type Standalone struct {
	// Pages is the handler that New returns.
	Pages    http.Handler
	Listener net.Listener
	// TLS is nil to serve plain HTTP.
	TLS *tls.Config
	// ShutdownPatience is how long requests in progress get to finish when the service stops.
	ShutdownPatience time.Duration
}

// Run serves until the context ends.
func (s Standalone) Run(ctx context.Context, started func()) error {
	mux := http.NewServeMux()
	mux.Handle(basePath, s.Pages)
	mux.Handle("GET /{$}", http.RedirectHandler(basePath, http.StatusFound))
	started()
	if err := web.Serve(ctx, s.Listener, s.TLS, mux, s.ShutdownPatience); ctx.Err() == nil {
		return err
	}
	return nil
}

// Ready is always true, because the console has no state to build.
func (Standalone) Ready() bool { return true }
