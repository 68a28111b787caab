package slack

import (
	"cmp"
	"strings"
	"unicode/utf16"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/slackutilsx"

	"github.com/remit-gateway/remit/internal/domain/preview"
)

// These limit the length of text after escaping. A card has to be readable on a phone, so most are well below what
// Slack accepts.
const (
	maxHeaderLength   = 150  // a card's header
	maxSectionLength  = 2000 // a summary, a name, an agent's answer or a private reply
	maxFieldLength    = 300  // a fact, a label or a notification
	maxArgumentLength = 700  // an argument with its name
	maxNoteLength     = 700  // a line of small print, or a question
)

// blockBuilder collects Block Kit blocks. All the text that it is given becomes plain_text, which Slack does not parse.
type blockBuilder struct {
	blocks []slack.Block
	// shortened is set once any text has been cut.
	shortened bool
}

func (b *blockBuilder) add(block slack.Block) { b.blocks = append(b.blocks, block) }

// addSection adds a paragraph.
func (b *blockBuilder) addSection(text string, maxLength int) {
	b.add(expandedSection(b.text(text, maxLength), nil))
}

// addNote adds one line of small print.
func (b *blockBuilder) addNote(text string) {
	b.add(slack.NewContextBlock("", b.text(preview.Line(text), maxNoteLength)))
}

// text returns a text object for use in a block, and remembers if the text had to be cut.
func (b *blockBuilder) text(text string, maxLength int) *slack.TextBlockObject {
	escaped, cut := escape(text, maxLength)
	if cut {
		b.shortened = true
	}
	return plainText(escaped)
}

// plainText wraps text that is already escaped.
func plainText(escaped string) *slack.TextBlockObject {
	return &slack.TextBlockObject{Type: slack.PlainTextType, Text: escaped, Emoji: new(false)}
}

// expandedSection returns a section that is always shown in full. By default Slack folds a long section, and an
// approver could miss its end.
func expandedSection(text *slack.TextBlockObject, fields []*slack.TextBlockObject) slack.Block {
	return slack.NewSectionBlock(text, fields, nil, slack.SectionBlockOptionExpand(true))
}

// escape spells out invisible characters and escapes &, < and >. If the result would not fit in maxLength, it is cut
// between two characters and ends in an ellipsis. Slack refuses empty text, so that becomes a dash.
func escape(text string, maxLength int) (escaped string, cut bool) {
	var result strings.Builder
	remaining := maxLength - 1 // one unit is kept for the ellipsis
	for _, character := range preview.Lines(text) {
		piece := slackutilsx.EscapeMessage(string(character))
		remaining -= utf16Length(piece)
		if remaining < 0 {
			return result.String() + "…", true
		}
		result.WriteString(piece)
	}
	return cmp.Or(result.String(), "-"), false
}

// utf16Length measures text in UTF-16 code units. Slack does not document how it counts characters, and this count is
// never lower than the number of code points.
func utf16Length(text string) int {
	units := 0
	for _, character := range text {
		units += utf16.RuneLen(character)
	}
	return units
}
