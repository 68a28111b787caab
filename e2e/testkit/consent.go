package testkit

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/remit-gateway/remit/internal/testbed"
)

var sealedField = regexp.MustCompile(`name="sealed" value="([\w-]+)"`)

// Consent opens a client's authorization address in a browser, signs in at the provider, and presses Allow on Remit's
// page. It returns the address to which Remit then sends the browser, and does not go there.
func (p *Provider) Consent(browser *http.Client, address, subject string) *url.URL {
	page, body := p.Login(browser, address, subject)
	answer, text := AnswerConsent(browser, page.Request.URL, body, "allow")
	if answer.StatusCode != http.StatusSeeOther {
		panic("the consent was not accepted: " + text)
	}
	return testbed.Must(answer.Location())
}

// AnswerConsent posts the form of the consent page that was found at an address, and follows no redirect. Headers are
// name and value pairs.
func AnswerConsent(browser *http.Client, address *url.URL, page, choice string, headers ...string) (answer Page, body string) {
	field := sealedField.FindStringSubmatch(page)
	if field == nil {
		panic("this is not the consent page: " + page)
	}
	staying := http.Client{
		Jar: browser.Jar, Transport: HeaderTransport(headers),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if browser.Transport != nil {
		staying.Transport = browser.Transport
	}
	action := address.ResolveReference(&url.URL{Path: "/oauth/consent"})
	return readPage(staying.PostForm(action.String(), url.Values{"sealed": {field[1]}, "choice": {choice}}))
}

// ConnectLink matches a link at which a person connects their account.
var ConnectLink = regexp.MustCompile(`http://[^ "]+/connect/[^ "\\]+`)

// ConsentToConnect follows such a link as a person, presses Continue, and returns where Remit sends the browser next. If
// Remit shows a page instead, it returns "" and that page.
func (p *Provider) ConsentToConnect(browser *http.Client, link, subject string) (next, page string) {
	_, page = p.Login(browser, link, subject)
	sealed := sealedField.FindStringSubmatch(page)
	if sealed == nil {
		return "", html.UnescapeString(page)
	}
	action, _, _ := strings.Cut(link, "?")
	staying := http.Client{Jar: browser.Jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	answer, page := readPage(staying.PostForm(action, url.Values{"sealed": {sealed[1]}, "choice": {"connect"}}))
	return answer.Header.Get("Location"), html.UnescapeString(page)
}
