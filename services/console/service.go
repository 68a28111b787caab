// Package console serves the pages for people. It keeps no state, and is a client of the API like any other:
// each page is fetched with the visitor's own key, so it can show and do no more than that key may.
package console

import (
	"bytes"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"embed"
	"errors"
	"html/template"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/secrets/seal"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/web"
)

const (
	home         = "/console/"
	maxFormBytes = 8 << 20
	// maxSignInBytes bounds the one form that is read before a key is checked.
	maxSignInBytes = 4 << 10
	// formCopies is how often a form is in memory at once, from its text to the page that shows it again.
	formCopies  = 12
	pageTimeout = 30 * time.Second

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

//go:embed pages static
var files embed.FS

// Config is what the console needs.
type Config struct {
	// API is the address of a gateway, and TLS what is spoken with it if that starts with https.
	API string
	TLS *tls.Config
	// Key seals cookies. Passes seals the email of who has signed in, for the gateway.
	Key    [32]byte
	Passes seal.Sealer[string]
	// PublicURL is the address at which people reach Remit. OIDC needs it.
	PublicURL string
	OIDC      OIDCSettings
	// Memory is the process's budget for requests.
	Memory *fair.Memory
}

type console struct {
	Config
	http      *http.Client
	sessions  seal.Sealer[session]
	attempts  seal.Sealer[attempt]
	templates map[string]*template.Template
}

// visit is one request, and what the layout shows around its page.
type visit struct {
	*http.Request
	writer    http.ResponseWriter
	remit     *client.Client
	sessionID string

	Me *api.Key
	// Token goes in every form.
	Token   string
	Problem string
	Page    any
}

// page is a template of that name, and what fills it. Its form is posted to its own address, so that a refusal can show it again as it was typed.
type page struct {
	pattern, template string
	load              func(*visit) (any, error)
	// act returns where to go next.
	act func(*visit) (string, error)
}

// New returns the handler of /console/.
func New(config Config) (http.Handler, error) {
	if err := config.checkOIDC(); err != nil {
		return nil, err
	}
	c := &console{
		Config: config, http: client.New("", "").HTTP, templates: map[string]*template.Template{},
		sessions: seal.New[session](config.Key, "session"), attempts: seal.New[attempt](config.Key, "attempt"),
	}
	c.http.Transport = &http.Transport{TLSClientConfig: config.TLS} // no proxy stands between the console and its gateway
	names, _ := fs.Glob(files, "pages/*.html")
	for _, name := range names {
		c.templates[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.New("").Funcs(words).ParseFS(files, "pages/layout.html", name))
	}
	mux := http.NewServeMux()
	mux.Handle("GET /console/static/{file}", http.StripPrefix("/console", http.FileServerFS(files)))
	mux.HandleFunc("GET /console/sign-in", func(w http.ResponseWriter, r *http.Request) { c.askToSignIn(w, r, nil) })
	mux.Handle("POST /console/sign-in", http.MaxBytesHandler(http.HandlerFunc(c.signInWithKey), maxSignInBytes))
	if config.OIDC.Issuer != "" {
		mux.HandleFunc("GET /console/oidc", c.beginOIDC)
		mux.HandleFunc("GET /console/oidc/callback", c.finishOIDC)
	}
	for _, p := range append(slices.Clone(pages), page{"sign-out", "problem", nothing, c.signOut}, page{"", "problem", noSuchPage, nil}) {
		mux.HandleFunc(home+p.pattern, func(w http.ResponseWriter, r *http.Request) { c.serve(p, &visit{Request: r, writer: w}) })
	}
	guarded := http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(mux, maxFormBytes))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		claim, err := web.Admit(config.Memory, fair.Keyless("console"), r)
		defer claim.Release()
		if err != nil {
			refuse(w, err)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
		defer cancel()
		guarded.ServeHTTP(w, r.WithContext(ctx))
	}), nil
}

// refuse answers without a page, which could read the form.
func refuse(w http.ResponseWriter, err error) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, err.Error(), problemOf(err).Status)
}

// formMemory counts a form of unknown length as the largest.
func formMemory(r *http.Request) int {
	if r.ContentLength < 0 {
		return formCopies * maxFormBytes
	}
	return formCopies * int(min(r.ContentLength, maxFormBytes))
}

func nothing(*visit) (any, error) { return nil, nil }

func noSuchPage(*visit) (any, error) { return nil, api.CodeNotFound.Problemf("there is no such page") }

// errAnswered is a page's word that it has written the response itself.
var errAnswered = errors.New("answered")

func (c *console) serve(p page, v *visit) {
	if err := c.resume(v); problemOf(err).Code == api.CodeUnauthorized {
		http.Redirect(v.writer, v.Request, link("sign-in", "next", v.URL.RequestURI()), http.StatusSeeOther)
		return
	} else if err != nil {
		c.render(v, "problem", err)
		return
	}
	claim := c.Memory.Claim(fair.Tenant(v.Me.Tenant))
	defer claim.Release()
	if err := claim.Grow(v.Context(), fair.Working, formMemory(v.Request)); err != nil {
		refuse(v.writer, err)
		return
	}
	var refusal error
	if v.Method != http.MethodGet && v.Method != http.MethodHead {
		var next string
		if next, refusal = act(p, v); refusal == nil {
			http.Redirect(v.writer, v.Request, next, http.StatusSeeOther)
			return
		}
	}
	var err error
	if v.Page, err = p.load(v); err == nil {
		c.render(v, p.template, refusal)
	} else if !errors.Is(err, errAnswered) {
		c.render(v, "problem", err)
	}
}

func act(p page, v *visit) (string, error) {
	switch {
	case p.act == nil || v.Method != http.MethodPost:
		return "", api.CodeMethodNotAllowed.Problemf("this page takes no such request")
	case v.ParseForm() != nil:
		return "", api.CodeMalformed.Problemf("the form cannot be read, or is larger than %d MB", maxFormBytes>>20)
	case subtle.ConstantTimeCompare([]byte(v.PostFormValue("token")), []byte(v.Token)) != 1:
		return "", api.CodeForbidden.Problemf("that form was not from this sign-in, so nothing was done; send it again")
	}
	return p.act(v)
}

// problemOf gives an empty problem for no error.
func problemOf(err error) *api.Problem {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem
	} else if err != nil {
		return api.CodeUnavailable.Problemf("%v", err)
	}
	return &api.Problem{Status: http.StatusOK}
}

func (c *console) render(v *visit, name string, fault error) {
	problem := problemOf(fault)
	v.Problem = problem.Error()
	var html bytes.Buffer
	if err := c.templates[name].ExecuteTemplate(&html, "layout", v); err != nil {
		slog.Error("a page of the console cannot be shown", "error", err)
		http.Error(v.writer, "This page cannot be shown. Remit's output has the cause.", http.StatusInternalServerError)
		return
	}
	v.writer.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.writer.WriteHeader(problem.Status)
	_, _ = html.WriteTo(v.writer)
}

// link gives the address of a page. The query comes in pairs, of which the empty are left out.
func link(page string, query ...string) string {
	values := url.Values{}
	for pair := range slices.Chunk(query, 2) {
		if pair[1] != "" {
			values.Set(pair[0], pair[1])
		}
	}
	return strings.TrimSuffix(home+page+"?"+values.Encode(), "?")
}
