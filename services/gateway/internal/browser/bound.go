package browser

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/secrets/seal"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

const (
	// browserCookie holds a random value that tells one browser from another.
	browserCookie = "remit_browser"

	// maxFormBytes leaves room for the claims of a person who is in thousands of groups.
	//remit:limit Identity | bytes | A form that one of the gateway's pages posts
	maxFormBytes = 256 << 10
	// formCopies is how many times a form is in memory while it is parsed, opened and decoded.
	formCopies = 8
)

// Bound seals values that only one browser can bring back, for StepLifetime. In a form, such a value is also the
// defence against cross-site request forgery.
type Bound[Value any] struct {
	signIn *SignIn
	sealer seal.Sealer[boundValue[Value]]
}

type boundValue[Value any] struct {
	// Browser is the hash of the browser's cookie.
	Browser string
	Value   Value
}

// NewBound returns a Bound that cannot open what was sealed for another purpose.
func NewBound[Value any](s *SignIn, purpose string) Bound[Value] {
	return Bound[Value]{signIn: s, sealer: seal.New[boundValue[Value]](s.config.Key, "gateway bound "+purpose)}
}

// Seal returns text that is safe in a form or a URL. It sets a cookie, so it must be called before the response starts.
func (b Bound[Value]) Seal(x *router.Exchange, value Value) string {
	name := b.signIn.cookieName(browserCookie)
	id := rand.Text()
	if cookie, err := x.Cookie(name); err == nil && len(cookie.Value) == len(id) {
		id = cookie.Value // the browser's other pages stay valid
	}
	b.signIn.setCookie(x.Writer.Header(), name, id, StepLifetime)
	return b.sealer.Seal(boundValue[Value]{Browser: ident.HashSecret(id), Value: value}, time.Now().Add(StepLifetime))
}

// Open returns a value that was sealed for the request's browser. It refuses a POST from a page of another origin.
func (b Bound[Value]) Open(x *router.Exchange, text string) (value Value, err error) {
	if new(http.CrossOriginProtection).Check(x.Request) != nil {
		return value, api.CodeForbidden.Problemf("the form was not sent from one of Remit's own pages")
	}
	opened, genuine := b.sealer.Open(text, time.Now())
	cookie, err := x.Cookie(b.signIn.cookieName(browserCookie))
	if err != nil || !genuine || opened.Browser != ident.HashSecret(cookie.Value) {
		return value, errStale
	}
	return opened.Value, nil
}

// ReadForm returns the fields that a page has posted.
func ReadForm(x *router.Exchange) (url.Values, error) {
	body, err := x.ReadBody(maxFormBytes, func(body []byte) int { return formCopies * len(body) })
	if err != nil {
		return nil, err
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return nil, api.CodeMalformed.Problemf("the form is malformed")
	}
	return form, nil
}
