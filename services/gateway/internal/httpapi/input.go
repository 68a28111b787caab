package httpapi

import (
	"cmp"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// readNothing is the reader of a command that has no input.
func readNothing(*router.Exchange) (commands.None, error) { return commands.None{}, nil }

// readPathID returns the reader of a command whose only input is an id in the path.
func readPathID(name string) func(*router.Exchange) (string, error) {
	return func(x *router.Exchange) (string, error) { return pathID(x, name) }
}

// pathID returns a path parameter, and an error if it is not fit to be an identifier.
func pathID(x *router.Exchange, name string) (string, error) {
	id := x.PathValue(name)
	return id, ident.Check(name, id)
}

// readPage reads the query parameters that every list takes.
func readPage(x *router.Exchange) (page commands.Page, err error) {
	page = commands.Page{Limit: api.DefaultPageSize, Cursor: x.Query.Get("cursor"), Tenant: x.Query.Get("tenant")}
	if x.Query.Has("limit") {
		page.Limit, err = parseLimit(x.Query.Get("limit"), api.MaxPageSize)
		if err != nil {
			return page, err
		}
	}
	if !utf8.ValidString(page.Cursor) {
		return page, commands.ErrBadCursor
	}
	return page, ident.Check("tenant", page.Tenant)
}

// readSignedBody reads a webhook's body. It is passed on byte for byte, because the signature is over those bytes, and
// nothing parses it before the service has checked that. So its memory is only that of its copies.
func readSignedBody(x *router.Exchange) ([]byte, error) {
	const copies = 6
	return x.ReadBody(edge.MaxBodyBytes, func(body []byte) int { return copies * len(body) })
}

// validUTF8 makes a header or a parameter fit for a command, whose JSON cannot carry other bytes.
func validUTF8(text string) string { return strings.ToValidUTF8(text, "?") }

func parseLimit(text string, maxLimit int) (int, error) {
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > maxLimit {
		return 0, api.CodeInvalid.Problemf("limit must be from 1 to %d", maxLimit)
	}
	return limit, nil
}

// parseTenant returns the tenant that a request names in its body or in its query. If both name one, they must agree.
// The service checks a tenant that is only in the body.
func parseTenant(query url.Values, inBody string) (string, error) {
	inQuery := query.Get("tenant")
	if inBody != "" && inQuery != "" && inBody != inQuery {
		return "", api.CodeInvalid.Problemf("tenant in the body is not the one in the query")
	}
	return cmp.Or(inBody, inQuery), ident.Check("tenant", inQuery)
}

// parseFlag reads a query parameter that is true or false. Its name without a value means true.
func parseFlag(query url.Values, name string) (bool, error) {
	if !query.Has(name) {
		return false, nil
	}
	value, err := strconv.ParseBool(cmp.Or(query.Get(name), "true"))
	if err != nil {
		return false, api.CodeInvalid.Problemf("%s must be true or false", name)
	}
	return value, nil
}

// parseSpan reads the parameters since and until. Either may be missing. A day that is given for either is inside the
// span, so for until it means the end of that day.
func parseSpan(query url.Values, now func() time.Time) (commands.Span, error) {
	since, err := parseTime("since", query.Get("since"), now(), 0)
	if err != nil {
		return commands.Span{}, err
	}
	until, err := parseTime("until", query.Get("until"), now(), 24*time.Hour)
	if err != nil {
		return commands.Span{}, err
	}
	if !until.IsZero() && !since.Before(until) {
		return commands.Span{}, api.CodeInvalid.Problemf("since must be before until")
	}
	return commands.Span{Since: since, Until: until}, nil
}

// timeWithoutZone matches a day and a time of day with nothing after them. Such a time is refused, because the caller's
// zone is not known.
var timeWithoutZone = regexp.MustCompile(`^\d{4}-\d\d-\d\d[T ]\d\d?:\d\d(:\d\d([.,]\d+)?)?$`)

// parseTime reads a time in RFC 3339, a duration before now, or a day in UTC, in any spelling that policy.ParseDay
// takes. A day stands for its start plus offsetInDay. An empty text gives the zero time.
func parseTime(name, text string, now time.Time, offsetInDay time.Duration) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if moment, err := time.Parse(time.RFC3339, text); err == nil {
		return moment, nil
	}
	if ago, err := policy.ParseDuration(text); err == nil {
		return now.Add(-ago), nil
	}
	if day, ok := policy.ParseDay(text); ok {
		return day.Add(offsetInDay), nil
	}
	if timeWithoutZone.MatchString(text) {
		return time.Time{}, api.CodeInvalid.Problemf("%s is a time without a zone; write it as 2026-12-01T09:30:00Z for UTC, "+
			"or with an offset, as in 2026-12-01T09:30:00-05:00", name)
	}
	return time.Time{}, api.CodeInvalid.Problemf("%s must be a day with the year first (2026-12-01), "+
		"a time with its zone (2026-12-01T09:30:00Z), or how long ago (7d)", name)
}
