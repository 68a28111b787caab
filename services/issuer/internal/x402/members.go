package x402

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// anyJSON accepts all that a server's JSON library may write. Strictness is left to the members that Remit judges.
var anyJSON = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))

// members holds the members of a JSON object in their order, with any duplicates.
type members []member

type member struct {
	name  string
	value jsontext.Value
}

// membersOf splits valid JSON. A value that is not an object has no members.
func membersOf(value jsontext.Value) (all members) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), anyJSON)
	if start, _ := decoder.ReadToken(); start.Kind() != '{' {
		return nil
	}
	for decoder.PeekKind() == '"' {
		key, _ := decoder.ReadToken() // neither read can fail, since the JSON is valid
		name := key.String()
		value, _ := decoder.ReadValue()
		all = append(all, member{name, value.Clone()})
	}
	return all
}

// get returns the last value with exactly this name, or nil if that is missing or null.
func (all members) get(name string) jsontext.Value {
	for _, each := range slices.Backward(all) {
		if each.name != name {
			continue
		}
		if each.value.Kind() == 'n' {
			return nil
		}
		return each.value
	}
	return nil
}

// read decodes a member, and reports whether it has the target's type. A missing one leaves the target as it is.
func (all members) read(name string, target any) bool {
	value := all.get(name)
	return value == nil || json.Unmarshal(value, target, anyJSON) == nil
}

// readings returns every value that some parser could take for a name. Parsers differ in which duplicate they keep, and
// in whether letter case counts.
func (all members) readings(name string) members {
	return slices.DeleteFunc(slices.Clone(all), func(each member) bool { return !strings.EqualFold(each.name, name) })
}

// texts returns those of a name's readings that are strings.
func (all members) texts(name string) (texts []string) {
	for _, each := range all.readings(name) {
		var text string
		if json.Unmarshal(each.value, &text, anyJSON) == nil {
			texts = append(texts, text)
		}
	}
	return texts
}

// isAmbiguous reports whether any of some names is written twice, or in another letter case.
func (all members) isAmbiguous(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		readings := all.readings(name)
		return len(readings) > 1 || (len(readings) == 1 && readings[0].name != name)
	})
}
