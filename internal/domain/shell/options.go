package shell

import (
	"regexp"
	"slices"
	"strings"
)

// options lists the options that a program may be given. An entry that ends in = takes a value, and the entry -NUMBER
// allows options such as -5. A long option without the = may still have a value attached, as in --color=never.
type options []string

func allow(list string) options { return strings.Fields(list) }

// invocation is a command's arguments, divided into options, their values and operands.
type invocation struct {
	options  []string
	values   []word
	operands []word
}

func (i *invocation) has(names ...string) bool {
	return slices.ContainsFunc(i.options, func(option string) bool { return slices.Contains(names, option) })
}

var numberOption = regexp.MustCompile(`^-\d+$`)

// parse reads arguments as getopt does. It returns false if one of them is, or may expand to, an option that is not listed.
func (o options) parse(arguments []word) (parsed invocation, ok bool) {
	for i := 0; i < len(arguments); i++ {
		argument := arguments[i]
		switch {
		case argument.Text == "--":
			parsed.operands = append(parsed.operands, arguments[i+1:]...)
			return parsed, true
		case mayExpandToOption(argument):
			return parsed, false
		case argument.Text == "-" || !strings.HasPrefix(argument.Text, "-"):
			parsed.operands = append(parsed.operands, argument)
			continue
		}
		names, needsValue, listed := o.parseOption(argument.Text)
		if !listed {
			return parsed, false
		}
		parsed.options = append(parsed.options, names...)
		if needsValue {
			i++
			if i == len(arguments) || arguments[i].Glob || strings.HasPrefix(arguments[i].Text, "-") {
				return parsed, false
			}
			parsed.values = append(parsed.values, arguments[i])
		}
	}
	return parsed, true
}

// parseOption reads one long option or a group of short ones. needsValue says that the next argument is the value of
// the last option, and listed that all of the options are allowed.
func (o options) parseOption(text string) (names []string, needsValue, listed bool) {
	if numberOption.MatchString(text) {
		return nil, false, slices.Contains(o, "-NUMBER")
	}
	if strings.HasPrefix(text, "--") {
		name, _, attached := strings.Cut(text, "=")
		takesValue := slices.Contains(o, name+"=")
		return []string{name}, takesValue && !attached, takesValue || slices.Contains(o, name)
	}
	for i := 1; i < len(text); i++ {
		name := "-" + text[i:i+1]
		names = append(names, name)
		if slices.Contains(o, name+"=") {
			return names, i == len(text)-1, true
		}
		if !slices.Contains(o, name) {
			return nil, false, false
		}
	}
	return names, false, true
}

// attachedGlob matches a long option whose name is literal, as in --include=*.go. It stays the same option whatever the
// glob expands to.
var attachedGlob = regexp.MustCompile(`^--[a-z-]+=`)

// mayExpandToOption reports whether a glob could match a file whose name is an option, such as --pre=sh.
func mayExpandToOption(argument word) bool {
	return argument.Glob && strings.ContainsAny(argument.Text[:1], "-*?[") && !attachedGlob.MatchString(argument.Text)
}
