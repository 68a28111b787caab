package console

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
)

func loadApprovals(v *visit) (any, error) {
	return v.remit.Approvals(v.Context(), api.ApprovalStatus(cmp.Or(v.FormValue("status"), string(api.ApprovalPending))), v.page())
}

// editable is an argument that an approver may change.
type editable struct {
	Name string
	// Text is what its field holds before any edit.
	Text string
	// AsJSON is true unless it is text that comes back from a browser as it went there.
	AsJSON bool
}

func editableOf(name string, value jsontext.Value) editable {
	var text string
	if value.Kind() == '"' && json.Unmarshal(value, &text) == nil && reveal(text) == text {
		return editable{Name: name, Text: text}
	}
	return editable{Name: name, Text: indented(value), AsJSON: true}
}

func loadApproval(v *visit) (any, error) {
	approval, err := v.remit.Approval(v.Context(), v.PathValue("id"))
	if err != nil {
		return nil, err
	}
	shown := map[string]any{"Approval": approval, "Hash": approval.ArgumentsSHA256}
	if v.FormValue("full") == "" || approval.Status != api.ApprovalPending {
		return shown, nil
	}
	full, err := v.remit.ApprovalArguments(v.Context(), approval.ApprovalID)
	if err != nil {
		return nil, err
	}
	var members map[string]jsontext.Value
	_ = json.Unmarshal(full.Arguments, &members) // a call without arguments has none
	var fields []editable
	for _, name := range approval.EditableArguments {
		fields = append(fields, editableOf(name, members[name]))
	}
	shown["Full"], shown["Fields"], shown["Hash"] = indented(full.Arguments), fields, full.ArgumentsSHA256
	return shown, nil
}

// Typed is what was posted in a field, or else the fallback.
func (v *visit) Typed(field, fallback string) string {
	if v.PostForm.Has(field) {
		return v.typed(field)
	}
	return fallback
}

func decideApproval(v *visit) (next string, err error) {
	decision := api.ApprovalDecision{Verdict: api.VoteVerdict(v.typed("verdict")), ArgumentsSHA256: v.typed("hash"), Comment: strings.TrimSpace(v.typed("comment"))}
	if decision.Verdict == api.VoteApprove || decision.Verdict == api.VoteBypass {
		if decision.Arguments, err = edits(v); err != nil {
			return "", err
		}
	}
	_, err = v.remit.DecideApproval(v.Context(), v.PathValue("id"), decision)
	return link("approvals/"+url.PathEscape(v.PathValue("id")), "done", string(decision.Verdict)), err
}

// edits gives the fields that differ from what the page showed, or nil. The hash proves that the call is still what it showed.
func edits(v *visit) ([]byte, error) {
	changes := map[string]any{}
	for field := range v.PostForm {
		form, name, _ := strings.Cut(field, ":")
		switch text := v.typed(field); {
		case text == v.typed("was:"+name):
		case form == "text":
			changes[name] = text
		case form == "json" && jsontext.Value(text).IsValid():
			changes[name] = jsontext.Value(text)
		case form == "json":
			return nil, api.CodeInvalid.Problemf("%s must be JSON, such as 3, true, or \"text in quotes\"", name)
		}
	}
	if len(changes) == 0 {
		return nil, nil
	}
	return json.Marshal(changes)
}
