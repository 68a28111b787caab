package console

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
)

// An editable argument has two fields in the form. One is named textPrefix or jsonPrefix followed by the argument's
// name, and holds what was typed. The other is hidden, is named with originalPrefix, and holds what the page showed.
const (
	textPrefix     = "text:"
	jsonPrefix     = "json:"
	originalPrefix = "was:"
)

const (
	// standingVerdict is the value of the button that approves a call together with further ones.
	standingVerdict = "standing"
	// fixPrefix, followed by an argument's name, is the checkbox that fixes that argument.
	fixPrefix = "fix:"
)

type approvalPage struct {
	Approval *api.Approval
	// ArgumentsSHA256 is the hash of the arguments that the page shows. The form sends it back, so that a vote counts
	// only for those arguments.
	ArgumentsSHA256 string
	// FullArguments and Editable are set only if the person has asked to see the arguments in full.
	FullArguments string
	Editable      []editableArgument
}

// newApprovalPage returns the page for an approval. The argument full is nil unless the person has asked for it.
func newApprovalPage(approval *api.Approval, full *api.ApprovalArguments) *approvalPage {
	if full == nil {
		return &approvalPage{Approval: approval, ArgumentsSHA256: approval.ArgumentsSHA256}
	}
	page := &approvalPage{Approval: approval, ArgumentsSHA256: full.ArgumentsSHA256, FullArguments: formatJSON(full.Arguments)}
	var members map[string]jsontext.Value
	_ = json.Unmarshal(full.Arguments, &members) // if the call has no arguments, there are no members
	for _, name := range approval.EditableArguments {
		page.Editable = append(page.Editable, newEditableArgument(name, members[name]))
	}
	return page
}

// editableArgument is the input for an argument that an approver may change.
type editableArgument struct {
	Name string
	// Text is what the input holds before any edit.
	Text string
	// IsJSON is true if the argument is edited as JSON, and false if it is edited as plain text.
	IsJSON bool
}

// newEditableArgument edits a string as plain text, unless it has characters that would be invisible or that a browser
// would change, such as a carriage return. Such a string, and any other value, is edited as JSON.
func newEditableArgument(name string, value jsontext.Value) editableArgument {
	var text string
	if value.Kind() == '"' && json.Unmarshal(value, &text) == nil && showInvisible(text) == text {
		return editableArgument{Name: name, Text: text}
	}
	return editableArgument{Name: name, Text: formatJSON(value), IsJSON: true}
}

// Field returns the name of the input in the form.
func (a editableArgument) Field() string {
	if a.IsJSON {
		return jsonPrefix + a.Name
	}
	return textPrefix + a.Name
}

// OriginalField returns the name of the hidden field that holds Text.
func (a editableArgument) OriginalField() string { return originalPrefix + a.Name }

// readDecision reads an approval's form. Edits are read only with a verdict that lets the call run.
func readDecision(form input) (api.ApprovalDecision, error) {
	decision := api.ApprovalDecision{
		Verdict:         api.VoteVerdict(form.Posted("verdict")),
		ArgumentsSHA256: form.Posted("hash"),
		Comment:         strings.TrimSpace(form.Posted("comment")),
	}
	if decision.Verdict == standingVerdict {
		decision.Verdict = api.VoteApprove
		decision.Standing = readStandingTerms(form)
	}
	var err error
	if decision.Verdict == api.VoteApprove || decision.Verdict == api.VoteBypass {
		decision.Arguments, err = readEdits(form)
	}
	return decision, err
}

// readStandingTerms reads the terms of a standing approval. A count that is no number becomes 0, which the API refuses with
// the allowed range.
func readStandingTerms(form input) *api.StandingTerms {
	calls, err := strconv.ParseInt(strings.TrimSpace(form.Posted("max_calls")), 10, 64)
	if err != nil {
		calls = 0
	}
	terms := &api.StandingTerms{MaxCalls: &calls, MaxFor: form.Posted("max_for")}
	for field := range form.posted {
		if name, isFixed := strings.CutPrefix(field, fixPrefix); isFixed {
			terms.FixedArguments = append(terms.FixedArguments, name)
		}
	}
	return terms
}

// readEdits returns a JSON object of the arguments whose text differs from what the page showed, or nil if none does.
// The form's own record of what was shown is enough to compare with, because the API checks the hash.
func readEdits(form input) ([]byte, error) {
	edits := map[string]any{}
	for field := range form.posted {
		_, name, _ := strings.Cut(field, ":")
		text := form.Posted(field)
		if text == form.Posted(originalPrefix+name) {
			continue
		}
		switch field {
		case textPrefix + name:
			edits[name] = text
		case jsonPrefix + name:
			if !jsontext.Value(text).IsValid() {
				return nil, api.CodeInvalid.Problemf(`%s must be JSON, such as 3, true, or "text in quotes"`, name)
			}
			edits[name] = jsontext.Value(text)
		}
	}
	if len(edits) == 0 {
		return nil, nil
	}
	return json.Marshal(edits)
}
