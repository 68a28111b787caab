package testkit

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"

	"github.com/remit-gateway/remit/internal/testbed"
)

// Browser is an HTTP client of the console. It keeps cookies, and runs no scripts.
type Browser struct {
	URL  string
	HTTP *http.Client
}

// NewBrowser returns a browser with no cookies.
func NewBrowser(address string) Browser {
	return Browser{address, &http.Client{Jar: testbed.Must(cookiejar.New(nil))}}
}

// Visit gets a console page, or posts the form if there is one, and follows redirects. It returns the status, the
// content security policy and the body of the last page, as one text.
func (b Browser) Visit(page string, form url.Values, headers ...string) string {
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request := testbed.Must(http.NewRequest(method, b.URL+"/console/"+page, strings.NewReader(form.Encode())))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if len(headers) > 0 {
		request.Header.Set(headers[0], headers[1])
	}
	response, err := b.HTTP.Do(request)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	return response.Status + " " + response.Header.Get("Content-Security-Policy") + string(testbed.Must(io.ReadAll(response.Body)))
}

// SignIn signs in to the console with a key, and returns the browser and the CSRF token of its forms.
func (s *Server) SignIn(secret string) (b Browser, token string) {
	b = NewBrowser(s.URL)
	page := b.Visit("sign-in?next=//example.invalid/", url.Values{"key": {secret}})
	return b, regexp.MustCompile(`name="token" value="(\w+)"`).FindStringSubmatch(page)[1]
}
