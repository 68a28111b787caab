package bills

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// snapshot matches what makes a model's name that of one snapshot, or of whichever is the latest.
	snapshot = regexp.MustCompile(`-(latest|\d{4}-\d\d-\d\d|20\d{6}|[01]\d[0-3]\d)$`)
	// modality matches the word that OpenAI's line items add to a model which has a price for each.
	modality  = regexp.MustCompile(` (text|audio|image)$`)
	wordBreak = regexp.MustCompile(`[^a-z0-9]+`)
)

// modelName returns the same name for all snapshots of a model, and for its display name.
func modelName(written string) string {
	name := strings.ToLower(strings.Join(strings.Fields(written), "-"))
	if tuned, isTuned := strings.CutPrefix(name, "ft:"); isTuned {
		base, _, _ := strings.Cut(tuned, ":") // a bill has one line for all fine-tuned versions of a model
		name = "ft-" + base
	}
	name = snapshot.ReplaceAllString(name, "")
	if strings.HasPrefix(name, "text-embedding-ada") {
		return strings.TrimSuffix(name, "-v2")
	}
	if strings.HasPrefix(name, "claude-") {
		return claudeName(name)
	}
	return name
}

// claudeName puts the words before the version. Anthropic has used both orders, as in claude-3-5-haiku and Claude Haiku
// 3.5, and writes version 4 as 4-0 in aliases.
func claudeName(name string) string {
	var words, version []string
	for _, word := range wordBreak.Split(name, -1) {
		if strings.Trim(word, "0123456789") != "" {
			words = append(words, word)
		} else if word != "" && (word != "0" || version == nil) {
			version = append(version, word)
		}
	}
	return strings.Join(slices.Concat(words, version), "-")
}

// billedTools lists the hosted tools that providers bill apart from tokens.
var billedTools = []string{"web_search", "file_search", "code_interpreter", "code_execution"}

// toolName returns the entry of billedTools that a tool's id or a line item is about, or "".
func toolName(written string) string {
	words := wordBreak.ReplaceAllString(strings.ToLower(written), "_")
	at := slices.IndexFunc(billedTools, func(tool string) bool { return strings.Contains(words, tool) })
	if at < 0 {
		return ""
	}
	return billedTools[at]
}

// itemName returns the model or the tool that a line of a bill is for. OpenAI writes the kind of token after a comma, as
// in "gpt-4o-2024-08-06, cached input", and a service tier before a bar. Any other item keeps its own words.
func itemName(item string) string {
	if tool := toolName(item); tool != "" {
		return tool
	}
	name, _, _ := strings.Cut(item, ",")
	name = name[strings.LastIndex(name, "|")+1:]
	return modelName(modality.ReplaceAllString(strings.TrimSpace(name), ""))
}
