package openapi

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/apirequest"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

const (
	// maxArgumentName leaves room for a number, within the 64 characters that Anthropic's API allows.
	maxArgumentName = 58
	// maxToolName and maxPrefix keep a tool's id within the length of an identifier.
	maxToolName = 80
	maxPrefix   = 40
)

var (
	wordStart     = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	acronymEnd    = regexp.MustCompile(`([A-Z])([A-Z][a-z]{2})`)
	notInWord     = regexp.MustCompile(`[^a-z0-9]+`)
	notInArgument = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
	// validPrefix matches what can be the first part of a tool's id, and also the name of a credential.
	validPrefix = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,19}([_-][A-Za-z0-9]{1,20}){0,3}$`)
)

// snakeCase returns the words of a name in lower case, joined by underscores.
func snakeCase(name string) string {
	name = acronymEnd.ReplaceAllString(wordStart.ReplaceAllString(name, "${1}_$2"), "${1}_$2")
	return strings.Trim(notInWord.ReplaceAllString(strings.ToLower(name), "_"), "_")
}

// argumentName returns a name that model APIs accept, and that a summary can have in a placeholder.
func argumentName(name string) string {
	if notInArgument.MatchString(name) {
		name = strings.Trim(notInArgument.ReplaceAllString(name, "_"), "_")
	}
	return fmt.Sprintf("%.*s", maxArgumentName, cmp.Or(name, "value"))
}

// uniqueName adds a number to a name if it is taken.
func uniqueName(name string, isTaken func(string) bool) string {
	unique := name
	for n := 2; isTaken(unique); n++ {
		unique = name + "_" + strconv.Itoa(n)
	}
	return unique
}

// Prefix returns the prefix that the description's title suggests, or "".
func (s *Spec) Prefix() string {
	var words []string
	for _, word := range notInWord.Split(strings.ToLower(asText(asObject(s.root["info"])["title"])), -1) {
		if word != "" && !fillerWord.MatchString(word) && len(words) < 2 {
			words = append(words, word)
		}
	}
	if prefix := strings.Join(words, "-"); checkPrefix(prefix) == nil {
		return prefix
	}
	return ""
}

// fillerWord matches the words of a title that do not tell one API from another, including frameworks' default titles.
var fillerWord = regexp.MustCompile(`^(the|apis?|rest|http|openapi|swagger|fastapi|definition|documentation|specification|v?\d+)$`)

func checkPrefix(prefix string) error {
	if !validPrefix.MatchString(prefix) || len(prefix) > maxPrefix {
		return fmt.Errorf("the prefix %q must be a short name in letters and digits, such as crm or billing-v2", prefix)
	}
	return nil
}

// names returns the names that an operation's tool can have after its prefix, from the best to one that no other
// operation has.
func (o *operation) names() []string {
	byPath := snakeCase(o.method + " " + apirequest.Placeholder.ReplaceAllString(o.path, "by $1"))
	// FastAPI appends the path and the method to the name of the function.
	byID := strings.TrimSuffix(snakeCase(o.id()), "_"+snakeCase(o.path+" "+o.method))
	sum := sha256.Sum256([]byte(o.String()))
	var names []string
	for _, name := range []string{byID, byPath} {
		if len(name) <= maxToolName && scope.CheckToolID(name) == nil {
			names = append(names, name)
		}
	}
	return append(names, fmt.Sprintf("%.*s_%x", maxToolName-9, byPath, sum[:4]))
}
