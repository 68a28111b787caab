package mcpserver

import (
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/internal/transport/loosejson"
)

// result is a handler's answer. Only lists, and the members that differ between revisions, are changed.
type result struct {
	mcp.ResultBase
	members map[string]json.RawMessage
}

func newResult(method string, answer json.RawMessage, isModern bool) (*result, error) {
	r := &result{members: loosejson.Members(answer)}
	if kind, found := listKinds[method]; found {
		fitted, err := fitList(kind, r.members[kind.Field], isModern)
		if err != nil {
			return nil, err
		}
		r.members[kind.Field] = fitted
	}
	if method == CallTool && !isModern {
		r.fitStructuredContent()
	}
	r.Meta = mcp.Meta{}
	for name, value := range loosejson.Members(r.members["_meta"]) {
		if name != mcp.MetaKeyServerInfo {
			r.Meta[name] = value
		}
	}
	isInterim := string(r.members["resultType"]) == `"input_required"`
	for _, name := range []string{"_meta", "ttlMs", "cacheScope"} {
		delete(r.members, name)
	}
	switch {
	case !isModern:
		delete(r.members, "resultType")
	case isInterim:
	case isList(method) || method == ReadResource: // what is shown depends on the key, and each read is judged
		r.members["ttlMs"], r.members["cacheScope"] = json.RawMessage("0"), json.RawMessage(`"private"`)
		fallthrough
	default:
		r.members["resultType"] = json.RawMessage(`"complete"`)
	}
	return r, nil
}

// fitStructuredContent removes a structuredContent that is no object, at which clients of the older revisions refuse the result.
// If the result has no content, the value becomes its text.
func (r *result) fitStructuredContent() {
	structured := r.members["structuredContent"]
	if structured == nil || structured[0] == '{' {
		return
	}
	delete(r.members, "structuredContent")
	var content []json.RawMessage
	_ = jsonv2.Unmarshal(r.members["content"], &content) // what is no list is no content
	if len(content) == 0 && string(structured) != "null" {
		r.members["content"], _ = jsonv2.Marshal([]map[string]string{{"type": "text", "text": string(structured)}})
	}
}

func (r *result) MarshalJSON() (encoded []byte, err error) {
	if len(r.Meta) > 0 {
		if r.members["_meta"], err = jsonv2.Marshal(r.Meta, jsonv2.Deterministic(true)); err != nil {
			return nil, err
		}
	}
	return jsonv2.Marshal(r.members, jsonv2.Deterministic(true), jsontext.PreserveRawStrings(true))
}
