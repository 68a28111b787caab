package console

import (
	"net/url"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/client"
)

// basePath is the prefix of all the console's addresses.
const basePath = "/console/"

// input is what a person sent: a request's address and its parsed form. Templates call its exported methods.
type input struct {
	URL *url.URL
	// values holds the posted fields and then the query's parameters. posted holds only the posted fields.
	values, posted url.Values
}

// Value returns a posted field or, failing that, a parameter of the query.
func (in input) Value(name string) string { return in.values.Get(name) }

// Posted returns a posted field. Browsers send each line break as CRLF, which is turned back into a line feed.
func (in input) Posted(name string) string {
	return strings.ReplaceAll(in.posted.Get(name), "\r\n", "\n")
}

// PostedOr returns a posted field, even an empty one, or the fallback if the field was not posted. A form uses it to
// keep what was typed when it is shown again after an error.
func (in input) PostedOr(name, fallback string) string {
	if in.posted.Has(name) {
		return in.Posted(name)
	}
	return fallback
}

// listPage returns the cursor and the tenant that the query selects, for an API call that returns a list.
func (in input) listPage() client.Page {
	query := in.URL.Query()
	return client.Page{Cursor: query.Get("cursor"), Tenant: strings.TrimSpace(query.Get("tenant"))}
}

// LinkWith returns the current address with one parameter set. It drops the cursor and the confirmation, which belong
// only to the current page.
func (in input) LinkWith(name, value string) string {
	query := in.URL.Query()
	query.Del("cursor")
	query.Del("done")
	query.Set(name, value)
	return in.URL.EscapedPath() + "?" + query.Encode()
}

// link returns the address of a page, given its path relative to /console/ and pairs of a parameter's name and value.
// A parameter with an empty value is left out.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	if len(query) == 0 {
		return basePath + path
	}
	return basePath + path + "?" + query.Encode()
}
