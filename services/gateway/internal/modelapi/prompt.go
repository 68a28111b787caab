package modelapi

import (
	"fmt"
	"hash/maphash"
	"slices"
)

// HumanPromptID tells the request's human prompt from others. It is "" unless the request ends with one.
//
// A request that offers no tool for the agent to run has none: it asks for a title or a search, or its tools' results
// look like prompts. Text that shares a message with a tool's result counts only if besideResults is set,
// since most clients put their own reminders there.
func (p *Plan) HumanPromptID(hasher Hasher, besideResults bool) string {
	if !p.WithTools || !p.content.clientTools {
		return ""
	}
	for place, message := range slices.Backward(p.conversation().items()) {
		role := message.at("role").text()
		if role == "system" || role == "developer" {
			continue
		}
		if message.kind() == '"' || (role == "user" && isFromPerson(message.at("content"), besideResults)) {
			prompt := fmt.Appendf(nil, "%s %d %s", p.get("previous_response_id").raw(), place, message.raw())
			return fmt.Sprintf("%016x", maphash.Bytes(hasher.seed, prompt))
		}
		break
	}
	return ""
}

func isFromPerson(content *node, besideResults bool) bool {
	parts := content.items()
	isResult := func(part *node) bool { return part.at("type").text() == "tool_result" }
	if besideResults {
		return len(parts) > 0 && !isResult(parts[len(parts)-1])
	}
	return len(parts) > 0 && !slices.ContainsFunc(parts, isResult)
}
