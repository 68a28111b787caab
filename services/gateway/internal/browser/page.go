package browser

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// MediaHTML is the media type of a page.
const MediaHTML = "text/html; charset=utf-8"

// Page is a message to a person, perhaps with a question. All of its strings are shown as text.
type Page struct {
	Title string
	// Text has the paragraphs under the title.
	Text  []string
	Facts []Fact
	// Warning stands out, above the form.
	Warning string
	Form    *Form
	Link    *Link
}

// Fact is a row in a page's list of names and values.
type Fact struct{ Name, Value string }

// Form posts the fields "sealed" and "choice" to a path of the gateway.
type Form struct {
	Action string
	// Sealed comes from Bound.Seal.
	Sealed string
	// Buttons has the main choice first.
	Buttons []Button
}

// Button sends its form, with its value as the field "choice".
type Button struct{ Label, Value string }

// Link leads to an http or https address. Any other is made harmless.
type Link struct{ Label, URL string }

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string

	pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
		"style": func() template.CSS { return template.CSS(pageCSS) }, //nolint:gosec // it is our own file
	}).Parse(pageHTML))

	// contentPolicy allows the page's own style and nothing else. It has no form-action, because browsers apply that to
	// every redirect after a form, and a client may redirect again to wherever it likes.
	contentPolicy = "default-src 'none'; style-src 'sha256-" + hashOf(pageCSS) + "'; base-uri 'none'; frame-ancestors 'none'"
)

func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.StdEncoding.EncodeToString(sum[:])
}

// WritePage responds with a page that runs no script, and that no other page can frame.
func WritePage(w http.ResponseWriter, status int, page Page) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Frame-Options", "DENY")
	header.Set("Referrer-Policy", "same-origin")
	router.WriteHeader(w, status, MediaHTML)
	_ = pageTemplate.Execute(w, page) // it fails only if the browser has gone
}

// WriteProblem responds with an error as a page. It fits router.Route's field of that name.
func WriteProblem(w http.ResponseWriter, _ *http.Request, problem *api.Problem) {
	router.SetProblemHeaders(w.Header(), problem)
	WritePage(w, problem.Status, Page{Title: "Remit cannot continue", Text: []string{Sentence(problem.Detail)}})
}

// Sentence turns an error's text into a sentence.
func Sentence(text string) string {
	if text == "" {
		return ""
	}
	if first := text[0]; first >= 'a' && first <= 'z' {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return strings.TrimSuffix(text, ".") + "."
}

// Redirect sends the browser on with a GET, and does not tell the next site where it came from.
func Redirect(w http.ResponseWriter, address string) {
	w.Header().Set("Location", address)
	w.Header().Set("Referrer-Policy", "no-referrer")
	router.WriteHeader(w, http.StatusSeeOther, router.MediaText)
}
