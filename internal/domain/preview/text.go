package preview

import (
	"strconv"
	"strings"
	"unicode"
)

// Line returns text as one line that is safe to display. Each character that is not graphic, which includes line
// breaks, zero-width characters and changes of direction, is replaced by its Go escape, such as \n or \u202e.
func Line(text string) string {
	var safe strings.Builder
	for _, character := range text {
		if unicode.IsGraphic(character) {
			safe.WriteRune(character)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(character), "'"))
		}
	}
	return safe.String()
}

// Lines is like [Line], but keeps line feeds.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n")
}

// Shorten limits text to maxLength characters, and reports whether it had to cut it. If so, the last of those
// characters is an ellipsis.
func Shorten(text string, maxLength int) (shown string, cut bool) {
	count := 0
	ellipsisAt := 0
	for offset := range text {
		count++
		if count == maxLength {
			ellipsisAt = offset
		}
		if count > maxLength {
			return text[:ellipsisAt] + "…", true
		}
	}
	return text, false
}
