package openapi

import (
	"strings"

	"github.com/remit-gateway/remit/internal/domain/apirequest"
)

// route returns what identifies an operation, whatever its placeholders are called.
func route(method, path string) string {
	return method + " " + apirequest.Placeholder.ReplaceAllString(path, "{}")
}

// exceptPaths lists the paths of the other operations with an operation's method that its values could lead to.
func exceptPaths(op *operation, all []*operation) (paths []string) {
	if !strings.Contains(op.path, "{") {
		return nil
	}
	// Servers answer HEAD with their handler for GET.
	for _, other := range all {
		isRouted := other.method == op.method || (op.method == "HEAD" && other.method == "GET")
		if isRouted && couldBecome(op.segments, other.segments) && apirequest.CheckPath(other.path) == nil {
			paths = append(paths, other.path)
		}
	}
	return paths
}

// couldBecome reports whether some path fits both templates, and a router could prefer the other, because that has text
// in a place where the first has a value.
func couldBecome(own, other []segment) bool {
	if len(own) != len(other) {
		return false
	}
	isPreferred := false
	for i, mine := range own {
		theirs := other[i]
		switch {
		case !mine.hasValue && !theirs.hasValue && !strings.EqualFold(mine.template, theirs.template):
			return false
		case !mine.hasValue && theirs.hasValue && !apirequest.MatchesSegment(theirs.template, mine.template):
			return false
		case mine.hasValue && !theirs.hasValue && !apirequest.MatchesSegment(mine.template, theirs.template):
			return false
		case mine.hasValue && theirs.hasValue:
			isPreferred = isPreferred || (theirs.literalBytes > mine.literalBytes && apirequest.MatchesSegment(mine.template, theirs.template))
		case mine.hasValue:
			isPreferred = true
		}
	}
	return isPreferred
}

// segment is the part of a path's template between two slashes.
type segment struct {
	template     string
	hasValue     bool
	literalBytes int
}

func splitPath(path string) (segments []segment) {
	for template := range strings.SplitSeq(strings.TrimSuffix(path, "/"), "/") {
		literal := apirequest.Placeholder.ReplaceAllString(template, "")
		segments = append(segments, segment{template, literal != template, len(literal)})
	}
	return segments
}
