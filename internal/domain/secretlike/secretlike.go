// Package secretlike guesses, from a name or from a value, whether something is a secret. The importers use it to keep
// secrets out of the files that they write, and out of what approvers are shown. The check of a policy uses it to
// keep them out of the log.
package secretlike

import (
	"regexp"
	"slices"
	"strings"
)

var (
	word        = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+|[0-9]+`)
	secretWords = strings.Fields(`key keys pass pwd pw auth authorization cookie cookies session bearer jwt pat pin otp
		signature sig dsn salt cvv cvc ssn creds`)
	// secretPart matches the words that mark a secret even where they are joined to others, as in PGPASSWORD.
	secretPart = regexp.MustCompile(`(?i)passw|passphrase|secret|credential|(api|access|private)key|token($|[^s])`)

	letterOrDigitRun = regexp.MustCompile(`[A-Za-z0-9]+`)
	// tokenPrefix matches how the keys of well-known services start.
	tokenPrefix = regexp.MustCompile(`\b(sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|xapp|ntn|hf|npm|sbp|tvly|rmt)[-_][\w-]{12,}`)
)

// Words splits a name such as apiKey or API_KEY into its words, in lower case.
func Words(name string) []string {
	words := word.FindAllString(name, -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	return words
}

// Name reports whether the name of a variable, a flag or an argument suggests that its value is a secret.
func Name(name string) bool {
	return secretPart.MatchString(name) || slices.ContainsFunc(Words(name), func(w string) bool { return slices.Contains(secretWords, w) })
}

// Value reports whether a text holds something that looks generated, as a key does. A password that a person has chosen
// may not look so.
func Value(text string) bool {
	return tokenPrefix.MatchString(text) || slices.ContainsFunc(letterOrDigitRun.FindAllString(text, -1), looksGenerated)
}

// looksGenerated reports whether a run of letters and digits has a part that is too long for a word, or changes between
// digits and letters, or between cases, too often for words.
func looksGenerated(run string) bool {
	const maxWord, minRun, minAverageWord = 23, 8, 3
	words := Words(run)
	isLong := slices.ContainsFunc(words, func(w string) bool { return len(w) > maxWord })
	return isLong || (len(run) >= minRun && len(run) <= minAverageWord*len(words))
}
