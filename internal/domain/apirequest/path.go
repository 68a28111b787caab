package apirequest

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Placeholder matches {name} in a path. Its group is the name.
var Placeholder = regexp.MustCompile(`\{([^{}/]+)\}`)

// Placeholders lists the names in a path's placeholders, in order.
func Placeholders(path string) (names []string) {
	for _, match := range Placeholder.FindAllStringSubmatch(path, -1) {
		names = append(names, match[1])
	}
	return names
}

// buildPath returns the escaped path.
func buildPath(request *policy.Request, values map[string]any) (string, error) {
	segments := strings.Split(request.Path, "/")
	for i, template := range segments {
		segment, err := buildSegment(request, template, values)
		if err != nil {
			return "", err
		}
		segments[i] = segment
	}
	for _, other := range request.ExceptPaths {
		if matchesPath(other, segments) {
			return "", fmt.Errorf("the path would be %s, which is another operation", other)
		}
	}
	return strings.Join(segments, "/"), nil
}

func buildSegment(request *policy.Request, template string, values map[string]any) (string, error) {
	names := Placeholders(template)
	literals := Placeholder.Split(template, -1)
	if len(names) == 0 {
		return escapeLiteral(template), nil
	}
	separators := literals[1:len(names)]
	segment := escapeLiteral(literals[0])
	for i, name := range names {
		value, given := values[name]
		if !given {
			return "", fmt.Errorf("%s is required, because it is part of the path", name)
		}
		text, err := pathValue(request.NameOf(name), request.Encoding[name], value)
		if err != nil {
			return "", fmt.Errorf("%s %w", name, err)
		}
		for _, separator := range separators {
			if strings.Contains(unescape(text), separator) {
				return "", fmt.Errorf("%s must not contain %q, which separates the values in %s", name, separator, template)
			}
		}
		segment += text + escapeLiteral(literals[i+1])
	}
	return segment, nil
}

// pathValue writes a value in the style simple, label or matrix.
func pathValue(name string, encoding policy.Encoding, value any) (string, error) {
	prefix, separator := "", ","
	explodes := encoding.Explode != nil && *encoding.Explode
	switch encoding.Style {
	case policy.StyleLabel:
		prefix = "."
	case policy.StyleMatrix:
		prefix = ";" + escape(name) + "="
	}
	if explodes && prefix != "" {
		separator = prefix
	}
	if _, isObject := value.(map[string]any); isObject && explodes && encoding.Style == policy.StyleMatrix {
		return "", errKeysAsNames
	}
	text, err := joined(encoding, value, separator, pathText)
	return prefix + text, err
}

// unsafeInPath matches what some server or proxy takes for the path's structure even when it is escaped: a slash, a
// backslash, a semicolon, a control character, or an escape that a second decoding would undo.
var unsafeInPath = regexp.MustCompile(`[/\\;\x00-\x1f\x7f]|%[0-9A-Fa-f]{2}`)

func pathText(text string) (string, error) {
	switch {
	case strings.Trim(text, ". ") == "":
		return "", errors.New("goes into the path, so it must not be empty, or only dots and spaces")
	case unsafeInPath.MatchString(text):
		return "", errors.New(`goes into the path, so it must not contain /, \, ;, a control character or an escape such as %2F`)
	}
	return escape(text), nil
}

// escapeLiteral escapes the characters of a template's own text that a path cannot have, such as a space.
func escapeLiteral(text string) string {
	return invalidInPath.ReplaceAllStringFunc(text, escape)
}

var invalidInPath = regexp.MustCompile(`[^A-Za-z0-9._~!$&'()*+,;=:@%-]`)

func unescape(text string) string {
	decoded, err := url.PathUnescape(text)
	if err != nil {
		return text
	}
	return decoded
}

// matchesPath reports whether a router could take a path's escaped segments for a template. Like the more lenient
// routers, it ignores letter case, a final slash, and dots and spaces around a segment.
func matchesPath(template string, segments []string) bool {
	wanted := strings.Split(strings.TrimSuffix(template, "/"), "/")
	if segments[len(segments)-1] == "" {
		segments = segments[:len(segments)-1]
	}
	if len(wanted) != len(segments) {
		return false
	}
	for i, segment := range segments {
		text := unescape(segment)
		if !MatchesSegment(wanted[i], text) && !MatchesSegment(wanted[i], strings.Trim(text, ". ")) {
			return false
		}
	}
	return true
}

// MatchesSegment reports whether text fits one segment of a path's template, in any letter case.
func MatchesSegment(template, text string) bool {
	fold := func(text string) string { return strings.ToLower(strings.ToUpper(text)) }
	if !strings.Contains(template, "{") {
		return fold(unescape(template)) == fold(text)
	}
	literals := Placeholder.Split(fold(unescape(template)), -1)
	rest, matches := strings.CutPrefix(fold(text), literals[0])
	for i := 1; matches && i < len(literals)-1; i++ {
		_, rest, matches = strings.Cut(rest, literals[i])
	}
	return matches && strings.HasSuffix(rest, literals[len(literals)-1])
}
