package console

import (
	"errors"
	"net/http" //nolint:depguard // only for its status codes
	"strings"

	"github.com/remit-gateway/remit/api"
)

// layout is the data of every template.
type layout struct {
	input
	// Me is the key of the person who is signed in. If nobody is, it is nil, and Menu and CSRFToken are empty.
	Me        *api.Key
	Menu      []menuLink
	CSRFToken string
	// Observing has the entries under observe that the person may see. It is set before a page is shown.
	Observing section[api.List[api.Observe]]
	// Problem is an error to show above the page.
	Problem string
	// Page is what the page's load function returned.
	Page any
}

// May reports whether the signed-in person has one of the scopes.
func (l *layout) May(scopes ...string) bool { return hasAnyScope(l.Me, scopes...) }

// maxObserveNotices limits the entries under observe that a page names.
const maxObserveNotices = 3

// observeNotice is the notice on every page that observing is on.
type observeNotice struct {
	// Entries are those that end first, and More counts the rest.
	Entries []api.Observe
	More    int
}

// ObserveNotice returns nil if nothing is known to be observed.
func (l *layout) ObserveNotice() *observeNotice {
	list := l.Observing.Value
	if list == nil || len(list.Items) == 0 {
		return nil
	}
	named := min(len(list.Items), maxObserveNotices)
	return &observeNotice{Entries: list.Items[:named], More: len(list.Items) - named}
}

// IsUnder reports whether the current page belongs to a link of the menu. The page "run" belongs to "runs".
func (l *layout) IsUnder(menuPath string) bool {
	first, _, _ := strings.Cut(strings.TrimPrefix(l.URL.Path, basePath), "/")
	return first == menuPath || first+"s" == menuPath
}

// confirmations holds the message for each value of the parameter done, which a submit function puts in the address
// that it redirects to. The address only selects a message, so that a crafted link cannot put its own text on a page.
var confirmations = map[string]string{
	"approve":   "Your approval is recorded.",
	"deny":      "Your denial is recorded.",
	"bypass":    "Your bypass is recorded.",
	"ask":       "The agent has your question.",
	"confirmed": "The cost is confirmed.",
	"corrected": "The cost is corrected.",
	"resolved":  "The exception is resolved.",
	"revoked":   "The key is revoked.",
	"user":      "The user's keys and sessions are revoked.",
	"frozen":    "Frozen. Every later call that matches is denied.",
	"lifted":    "The freeze is lifted.",
	"withdrawn": "The standing approval has ended. Its approvers are asked about the next call.",

	"disconnected": "The connection has ended, and its tokens are destroyed.",
}

// Confirmation returns the message about the form that has just succeeded, if any.
func (l *layout) Confirmation() string { return confirmations[l.URL.Query().Get("done")] }

// section is a part of a page that comes from an API call of its own. If that call fails, the rest of the page is still
// shown: Value is nil, and Problem says why.
type section[T any] struct {
	Value   *T
	Problem string
}

func sectionOf[T any](value *T, err error) section[T] {
	return section[T]{Value: value, Problem: problemOf(err).Error()}
}

// problemOf returns the status and the message with which an error is shown. An error that is not an *api.Problem means
// that the API could not be reached. For nil, the status is 200 and the message is empty.
func problemOf(err error) *api.Problem {
	if err == nil {
		return &api.Problem{Status: http.StatusOK}
	}
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem
	}
	return api.CodeUnavailable.Problemf("%v", err)
}
