package fakes

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
)

// length counts characters in UTF-16 units, as Slack does.
func length(text string) int { return len(utf16.Encode([]rune(text))) }

func str(value any) string {
	text, _ := value.(string)
	return text
}

func objects(value any) (all []object) {
	switch value := value.(type) {
	case object:
		all = append(all, value)
	case []any:
		for _, item := range value {
			all = append(all, objects(item)...)
		}
	}
	return all
}

func checkText(value any, maximum int, plainOnly bool) error {
	text, _ := value.(object)
	switch size := length(str(text["text"])); {
	case text["type"] != "plain_text" && (plainOnly || text["type"] != "mrkdwn"):
		return fmt.Errorf("a text has the type %v", text["type"])
	case size < 1 || size > maximum:
		return fmt.Errorf("a text has %d characters, where 1 to %d fit", size, maximum)
	default:
		return nil
	}
}

func checkSize(what string, size, minimum, maximum int) error {
	if size < minimum || size > maximum {
		return fmt.Errorf("%s: %d is not from %d to %d", what, size, minimum, maximum)
	}
	return nil
}

func checkBlocks(blocks []object, maximum int) error {
	problems := []error{checkSize("blocks", len(blocks), 1, maximum)}
	ids := map[string]bool{}
	for _, block := range blocks {
		id := str(block["block_id"])
		if id != "" && ids[id] {
			problems = append(problems, errors.New("a block_id is used twice"))
		}
		ids[id] = true
		problems = append(append(problems, checkSize("block_id", length(id), 0, 255)), checkBlock(block)...)
	}
	return errors.Join(problems...)
}

// checkBlock checks one block against the limits of Block Kit.
func checkBlock(block object) (problems []error) {
	elements, fields := objects(block["elements"]), objects(block["fields"])
	switch block["type"] {
	case "header":
		problems = append(problems, checkText(block["text"], 150, true))
	case "section":
		if block["text"] != nil || len(fields) == 0 {
			problems = append(problems, checkText(block["text"], 3000, false))
		}
		problems = append(problems, checkSize("fields", len(fields), 0, 10))
		for _, field := range fields {
			problems = append(problems, checkText(field, 2000, false))
		}
	case "context":
		problems = append(problems, checkSize("context", len(elements), 1, 10))
		for _, element := range elements {
			problems = append(problems, checkText(element, 3000, false))
		}
	case "actions":
		problems = append(problems, checkSize("actions", len(elements), 1, 25))
		for _, button := range elements {
			problems = append(problems, checkText(button["text"], 75, true), checkSize("value", length(str(button["value"])), 1, 2000),
				checkSize("action_id", length(str(button["action_id"])), 1, 255))
			if style, styled := button["style"]; styled && style != "primary" && style != "danger" {
				problems = append(problems, fmt.Errorf("a button has the style %v", style))
			}
		}
	case "input":
		input, _ := block["element"].(object)
		maximum, _ := input["max_length"].(float64)
		problems = append(problems, checkText(block["label"], 2000, true), checkSize("max_length", int(maximum), 0, 3000),
			checkSize("initial_value", length(str(input["initial_value"])), 0, 3000))
		if block["hint"] != nil {
			problems = append(problems, checkText(block["hint"], 2000, true))
		}
		problems = append(problems, checkInputElement(input)...)
	default:
		problems = append(problems, fmt.Errorf("a block has the type %v", block["type"]))
	}
	return problems
}

func checkInputElement(input object) (problems []error) {
	switch input["type"] {
	case "plain_text_input":
	case "checkboxes":
		options := objects(input["options"])
		problems = append(problems, checkSize("options", len(options), 1, 10))
		for _, option := range options {
			problems = append(problems, checkText(option["text"], 75, false), checkSize("value", length(str(option["value"])), 1, 150))
		}
	default:
		problems = append(problems, fmt.Errorf("an input has the type %v", input["type"]))
	}
	return problems
}

func checkForm(form *Form, labels ...object) error {
	problems := []error{checkBlocks(form.Blocks, maxModalBlocks), checkSize("private_metadata", length(form.PrivateMetadata), 0, 3000)}
	for _, label := range labels {
		problems = append(problems, checkText(label, 24, true))
	}
	return errors.Join(problems...)
}

// texts returns the message's text objects, except those of its buttons.
func (m Message) texts() (all []object) {
	for _, block := range m.Blocks {
		for _, key := range []string{"text", "label", "fields", "elements"} {
			if block["type"] != "actions" {
				all = append(all, objects(block[key])...)
			}
		}
	}
	return all
}

// Foldable counts the sections that Slack may show only in part, behind "see more".
func (m Message) Foldable() (sections int) {
	for _, block := range m.Blocks {
		if block["type"] == "section" && block["expand"] != true {
			sections++
		}
	}
	return sections
}

// Shown returns what a person reads, with a line for each text.
func (m Message) Shown() string {
	var lines []string
	for _, text := range m.texts() {
		lines = append(lines, strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&").Replace(str(text["text"])))
	}
	return strings.Join(lines, "\n")
}

// Parsed returns the text in which Slack would look for mentions, links, emoji and formatting.
func (m Message) Parsed() (parsed string) {
	for _, text := range m.texts() {
		if text["type"] == "mrkdwn" || text["emoji"] != false {
			parsed += str(text["text"])
		}
	}
	return parsed
}

// Buttons lists the message's action ids.
func (m Message) Buttons() (ids []string) {
	for _, button := range m.buttons() {
		ids = append(ids, str(button["action_id"]))
	}
	return ids
}

func (m Message) buttons() (all []object) {
	for _, block := range m.Blocks {
		for _, button := range objects(block["elements"]) {
			if block["type"] == "actions" {
				all = append(all,
					object{"type": "button", "block_id": block["block_id"], "action_id": button["action_id"], "value": button["value"]})
			}
		}
	}
	return all
}
