package console

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/domain/reports"
	"github.com/remit-gateway/remit/internal/transport/consoleapi"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

const (
	// formCopies is how many copies of a form can be in memory at once, from the request's body to the page that shows
	// the form again.
	formCopies = 12

	// problemTemplate is the page that shows nothing but an error.
	problemTemplate = "problem"
)

// request is a signed-in person's request, as a page's load and submit functions get it.
type request struct {
	layout
	ctx context.Context
	// api calls the gateway with the person's own key.
	api *client.Client
	// pathValue returns the value of a wildcard in the page's path.
	pathValue func(name string) string
	session   session
	// gateway takes the requests that only the console can make.
	gateway consoleapi.Gateway
	// clearSessionCookie makes the response remove the session's cookie.
	clearSessionCookie func()
}

// redirect is a result of a load function that sends the browser to another address.
type redirect string

// csvFile is a result of a load function that the browser downloads.
type csvFile struct {
	name   string
	report *api.Report
}

// pageHandler returns the handler of a page. It resumes the session, carries out the form if one was posted, and then
// loads and shows the page. A form that succeeds redirects instead. One that fails has its error shown above the page.
func (s *server) pageHandler(p page) http.HandlerFunc {
	return func(w http.ResponseWriter, httpRequest *http.Request) {
		r, err := s.resumeSession(w, httpRequest)
		if err != nil {
			s.interrupt(w, httpRequest, err)
			return
		}

		// The form is read only now, when its memory can be charged to the person's tenant.
		claim := s.Memory.Claim(fair.Tenant(r.Me.Tenant))
		defer claim.Release()
		if err := claim.Grow(r.ctx, fair.Working, formMemory(httpRequest.ContentLength)); err != nil {
			refuseOverloaded(w, err)
			return
		}
		parseErr := httpRequest.ParseForm()
		r.values = httpRequest.Form
		r.posted = httpRequest.PostForm

		var formErr error
		if httpRequest.Method != http.MethodGet && httpRequest.Method != http.MethodHead {
			var next string
			next, formErr = submitForm(p, r, httpRequest.Method, parseErr)
			if formErr == nil {
				http.Redirect(w, httpRequest, next, http.StatusSeeOther) //nolint:gosec // every submit function returns a path of the console
				return
			}
		}

		r.Observing = sectionOf(r.api.Observing(r.ctx, ""))
		loaded, err := p.load(r)
		if err != nil {
			s.render(w, problemTemplate, &r.layout, err)
			return
		}
		switch loaded := loaded.(type) {
		case redirect:
			http.Redirect(w, httpRequest, string(loaded), http.StatusSeeOther)
		case csvFile:
			loaded.write(w)
		default:
			r.Page = loaded
			s.render(w, p.template, &r.layout, formErr)
		}
	}
}

// formMemory estimates the memory that a form takes. A body of unknown length counts as the largest allowed.
func formMemory(contentLength int64) int {
	if contentLength < 0 {
		return formCopies * maxFormBytes
	}
	return formCopies * int(min(contentLength, maxFormBytes))
}

// submitForm calls a page's submit function, provided that the request is a complete form from the person's own session.
func submitForm(p page, r *request, method string, parseErr error) (next string, err error) {
	if p.submit == nil || method != http.MethodPost {
		return "", api.CodeMethodNotAllowed.Problemf("this page does not accept that method")
	}
	if parseErr != nil {
		return "", api.CodeMalformed.Problemf("the form cannot be read, or is larger than %d MB", maxFormBytes>>20)
	}
	if err := r.session.checkCSRFToken(r.Posted("token")); err != nil {
		return "", err
	}
	return p.submit(r)
}

// render writes a page. If problem is not nil, it is shown above the page and sets the status. The page is rendered to a
// buffer first, so that a template that fails does not leave half a page with the status 200.
func (s *server) render(w http.ResponseWriter, templateName string, data *layout, problem error) {
	shown := problemOf(problem)
	data.Problem = shown.Error()
	var html bytes.Buffer
	if err := s.templates[templateName].ExecuteTemplate(&html, "layout", data); err != nil {
		slog.Error("a page of the console cannot be shown", "error", err)
		http.Error(w, "This page cannot be shown. Remit's output has the cause.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(shown.Status)
	_, _ = html.WriteTo(w)
}

func (f csvFile) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", "attachment; filename="+f.name)
	_ = reports.WriteCSV(w, f.report) // it fails only if the browser has gone
}

// refuseOverloaded answers a request for which there is no memory. It sends plain text, because a page would need more.
func refuseOverloaded(w http.ResponseWriter, err error) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, err.Error(), problemOf(err).Status)
}

func loadNothing(*request) (any, error) { return nil, nil }

func loadNotFound(*request) (any, error) {
	return nil, api.CodeNotFound.Problemf("there is no such page")
}
