package apirequest

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

var (
	headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	// transportHeader matches, in lower case, the headers that frame or route a request, and Remit's own.
	transportHeader = regexp.MustCompile(`^(host|connection|keep-alive|upgrade|te|trailer|transfer-encoding|expect|accept-encoding|` +
		`content-(length|type|encoding)|proxy(-.*)?|forwarded|x-forwarded-.*|x-real-ip|x-(http-)?method(-override)?|` +
		`x-(original|rewrite)-(url|uri|method)|x-host|traceparent|remit-.*)$`)
	jsonMediaType = regexp.MustCompile(`^(application|text)/([\w.-]+\+)?json(; ?[\w-]+=[\w.-]+)*$`)
)

// methodOverride is the parameter by which several frameworks let a POST stand for another method.
const methodOverride = "_method"

// foldHeader gives one spelling to the names that a server may take for the same header. CGI reads _ as -.
func foldHeader(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "-")) }

// SameHeader reports whether a server may take two names for the same header.
func SameHeader(a, b string) bool { return foldHeader(a) == foldHeader(b) }

// IsJSON reports whether a body of this media type is JSON.
func IsJSON(mediaType string) bool { return jsonMediaType.MatchString(mediaType) }

// CheckAuthHeader returns an error unless a header can carry a credential.
func CheckAuthHeader(name string) error {
	switch {
	case !headerName.MatchString(name):
		return fmt.Errorf("%q is not the name of a header", name)
	case transportHeader.MatchString(foldHeader(name)):
		return fmt.Errorf("the header %s is reserved", name)
	}
	return nil
}

// CheckHeader returns an error unless an argument may fill a header. The parameter authHeader is the API's, or "".
func CheckHeader(name, authHeader string) error {
	if SameHeader(name, "Authorization") || SameHeader(name, "Cookie") || SameHeader(name, authHeader) {
		return fmt.Errorf("the header %s is reserved for credentials", name)
	}
	return CheckAuthHeader(name)
}

// CheckParameter returns an error unless an argument may have this name in a query or a body.
func CheckParameter(name string) error {
	if strings.EqualFold(name, methodOverride) {
		return fmt.Errorf("%s could change the request's method", name)
	}
	return nil
}

// CheckBaseURL returns an error unless paths can be appended to a URL.
func CheckBaseURL(address string) error {
	switch parsed, err := url.Parse(address); {
	case err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "":
		return errors.New("must be a URL that starts with https:// or http://")
	case parsed.User != nil:
		return errors.New("must not hold a user or password, because an applied policy can never be erased")
	case strings.ContainsAny(address, "?#{} "):
		return errors.New("must have no query, fragment, space or placeholder")
	}
	return nil
}

// CheckPath returns an error unless a path is a valid template.
func CheckPath(path string) error {
	literal := Placeholder.ReplaceAllString(path, "x")
	decoded, err := url.PathUnescape(literal)
	isDots := func(segment string) bool { return segment == "." || segment == ".." }
	switch {
	case !strings.HasPrefix(path, "/"):
		return errors.New("must start with /")
	case strings.ContainsAny(literal, "?#"):
		return errors.New("must have no ? or #")
	case strings.ContainsAny(literal, "{}"):
		return errors.New("has a brace that is not part of a placeholder such as {id}")
	case strings.Contains(path, "}{"):
		return errors.New("has two placeholders with nothing between them, so a server cannot tell where one value ends")
	case err != nil || strings.Contains(path, "%{"):
		return errors.New("has a % that does not start an escape")
	case slices.ContainsFunc(strings.Split(decoded, "/"), isDots):
		return errors.New("must have no segment that is . or two dots")
	}
	return nil
}

// Fault is an error in one field of a policy.Request.
type Fault struct {
	Field   string
	Message string
}

// place is a part of a request that arguments go into.
type place struct {
	field     string
	arguments []string
	styles    []policy.Style
	checkName func(string) error
	// fold gives one spelling to the names that are the same here.
	fold func(string) string
}

func placesOf(request *policy.Request, authHeader string) []place {
	anyName := func(string) error { return nil }
	checkHeader := func(name string) error { return CheckHeader(name, authHeader) }
	formStyles := []policy.Style{
		policy.StyleForm, policy.StyleSpaceDelimited, policy.StylePipeDelimited, policy.StyleDeepObject, policy.StyleJSON,
	}
	pathStyles := []policy.Style{policy.StyleSimple, policy.StyleLabel, policy.StyleMatrix, policy.StyleJSON}
	places := []place{
		{"path", slices.Compact(slices.Sorted(slices.Values(Placeholders(request.Path)))), pathStyles, anyName, strings.Clone},
		{"query", request.Query, formStyles, CheckParameter, strings.Clone},
		{"headers", request.Headers, []policy.Style{policy.StyleSimple, policy.StyleJSON}, checkHeader, foldHeader},
	}
	if request.ContentType != MediaForm {
		formStyles = nil
	}
	places = append(places, place{"body", request.Body, formStyles, CheckParameter, strings.Clone})
	if request.WholeBody != "" {
		places = append(places, place{"whole_body", []string{request.WholeBody}, nil, anyName, strings.Clone})
	}
	return places
}

// Check lists what is wrong with a request in a policy. The parameter authHeader is the API's, or "".
func Check(request *policy.Request, authHeader string) (faults []Fault) {
	addf := func(field, format string, args ...any) {
		faults = append(faults, Fault{field, fmt.Sprintf(format, args...)})
	}
	if err := CheckPath(request.Path); err != nil {
		addf("path", "%v", err)
	}
	for _, other := range request.ExceptPaths {
		if err := CheckPath(other); err != nil {
			addf("except_paths", "%q %v", other, err)
		}
	}
	switch {
	case request.WholeBody != "" && (len(request.Body) > 0 || request.ContentType == MediaForm):
		addf("whole_body", "is sent as JSON, and cannot be combined with body or a form")
	case request.ContentType != "" && request.ContentType != MediaForm && !IsJSON(request.ContentType):
		addf("content_type", "must be a JSON type, such as %s, or %s", MediaJSON, MediaForm)
	}

	placed := map[string]bool{}
	for _, place := range placesOf(request, authHeader) {
		names := map[string]bool{}
		for _, argument := range place.arguments {
			name, style := request.NameOf(argument), request.Encoding[argument].Style
			switch err := place.checkName(name); {
			case placed[argument]:
				addf(place.field, "%q already has a place; use another argument, and give it this name under encoding", argument)
			case names[place.fold(name)]:
				addf(place.field, "has two arguments that are sent as %q", name)
			case err != nil:
				addf(place.field, "%v", err)
			case style != "" && !slices.Contains(place.styles, style):
				addf("encoding", "the style %s cannot be used for %q, which is in the %s", style, argument, place.field)
			}
			placed[argument] = true
			names[place.fold(name)] = true
		}
	}
	for _, argument := range slices.Sorted(maps.Keys(request.Encoding)) {
		if !placed[argument] {
			addf("encoding", "%q has no place in the request", argument)
		}
	}
	return faults
}
