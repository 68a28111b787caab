// Package apirequest turns the arguments of a call into the HTTP request that its tool's entry describes.
//
// An argument is only ever data. Build refuses a value that could change which operation is reached, or that a server
// would read as another value than the rules did. Its errors go into the log, so they quote the policy and never the
// arguments. The package does no I/O.
//
// request.go builds a request, path.go its path, and style.go writes single values. check.go checks a policy's entry.
package apirequest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// The media types of bodies that code refers to.
const (
	MediaJSON = "application/json"
	MediaForm = "application/x-www-form-urlencoded"
)

// MaxHeadBytes limits the path, query and headers of a request together.
//
//remit:limit Calls | bytes | The path, query and headers of a call of an internal API
const MaxHeadBytes = 64 << 10

// Built is a request, without its host and its credential.
type Built struct {
	// Target is the escaped path and query, which follow the API's URL.
	Target string
	// Header has the headers that arguments fill.
	Header map[string]string
	// Body is nil, and ContentType is "", if the request has no body.
	Body        []byte
	ContentType string
}

// Build makes the request for a call. The values are those of arguments.Parse, so that the API gets what the rules saw.
func Build(request *policy.Request, values map[string]any) (*Built, error) {
	placed := Arguments(request)
	for name := range values {
		if !slices.Contains(placed, name) {
			return nil, fmt.Errorf("an argument has no place in the request, which takes %.500s", cmp.Or(strings.Join(placed, ", "), "none"))
		}
	}
	path, err := buildPath(request, values)
	if err != nil {
		return nil, err
	}
	query, err := buildForm(request, request.Query, values)
	if err != nil {
		return nil, err
	}
	built := &Built{Target: path}
	if query != "" {
		built.Target += "?" + query
	}
	built.Header, err = buildHeader(request, values)
	if err != nil {
		return nil, err
	}
	if built.headBytes() > MaxHeadBytes {
		return nil, fmt.Errorf("the path, query and headers would be longer than %d KiB", MaxHeadBytes>>10)
	}
	built.Body, err = buildBody(request, values)
	if err != nil {
		return nil, err
	}
	if built.Body != nil {
		built.ContentType = cmp.Or(request.ContentType, MediaJSON)
	}
	return built, nil
}

// Arguments lists the arguments that have a place in a request.
func Arguments(request *policy.Request) []string {
	names := slices.Concat(Placeholders(request.Path), request.Query, request.Headers, request.Body)
	if request.WholeBody != "" {
		names = append(names, request.WholeBody)
	}
	return names
}

func (b *Built) headBytes() int {
	size := len(b.Target)
	for name, value := range b.Header {
		size += len(name) + len(value)
	}
	return size
}

// buildForm writes the named arguments as a query or a form.
func buildForm(request *policy.Request, names []string, values map[string]any) (string, error) {
	var pairs []string
	for _, name := range names {
		value, given := values[name]
		if !given {
			continue
		}
		written, err := formPairs(request.NameOf(name), request.Encoding[name], value)
		if err != nil {
			return "", fmt.Errorf("%s %w", name, err)
		}
		pairs = append(pairs, written...)
	}
	return strings.Join(pairs, "&"), nil
}

func buildHeader(request *policy.Request, values map[string]any) (map[string]string, error) {
	header := map[string]string{}
	for _, name := range request.Headers {
		value, given := values[name]
		if !given {
			continue
		}
		text, err := joined(request.Encoding[name], value, ",", headerText)
		if err != nil {
			return nil, fmt.Errorf("%s %w", name, err)
		}
		header[request.NameOf(name)] = text
	}
	return header, nil
}

// headerText refuses what a header cannot carry unchanged. Servers trim spaces, and differ in how they decode other
// characters than ASCII.
func headerText(text string) (string, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) || strings.TrimSpace(text) != text {
		return "", errors.New("goes into a header, so it must be printable ASCII with no space at either end")
	}
	return text, nil
}

// buildBody returns nil if the request has no body.
func buildBody(request *policy.Request, values map[string]any) ([]byte, error) {
	switch {
	case request.WholeBody != "":
		value, given := values[request.WholeBody]
		if !given {
			return nil, nil
		}
		object, _ := value.(map[string]any)
		for key := range object {
			if CheckParameter(key) != nil {
				return nil, fmt.Errorf("%s must not have the key %s, which could change the request's method", request.WholeBody, methodOverride)
			}
		}
		return encodeJSON(value), nil
	case len(request.Body) == 0:
		return nil, nil
	case request.ContentType == MediaForm:
		form, err := buildForm(request, request.Body, values)
		return append([]byte{}, form...), err
	}
	fields := map[string]any{}
	for _, name := range request.Body {
		if value, given := values[name]; given {
			fields[request.NameOf(name)] = value
		}
	}
	return encodeJSON(fields), nil
}
