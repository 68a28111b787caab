package modelapi

import (
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

// HumanPromptID returns an id for the human prompt that the request ends with, or "" if it ends with none.
//
// A request that offers no tool for the agent to run never has one: either it is a helper call, such as for a title or
// a search, or its tool results are sent as text and look like prompts. Text in the same message as a tool result
// counts only if withToolResults is set, because most clients put their own reminders there.
func (p *Plan) HumanPromptID(hasher Hasher, withToolResults bool) string {
	if !p.WithTools || !p.content.clientTools {
		return ""
	}
	for index, message := range slices.Backward(p.conversation().Items()) {
		role := message.Get("role").Text()
		if role == "system" || role == "developer" {
			continue
		}
		if message.Kind() == '"' || (role == "user" && isFromPerson(message.Get("content"), withToolResults)) {
			prompt := fmt.Appendf(nil, "%s %d %s", p.Get("previous_response_id").Raw(), index, message.Raw())
			return fmt.Sprintf("%016x", maphash.Bytes(hasher.seed, prompt))
		}
		break
	}
	return ""
}

func isFromPerson(content *jsondoc.Node, withToolResults bool) bool {
	parts := content.Items()
	isResult := func(part *jsondoc.Node) bool { return part.Get("type").Text() == "tool_result" }
	if withToolResults {
		return len(parts) > 0 && !isResult(parts[len(parts)-1])
	}
	return len(parts) > 0 && !slices.ContainsFunc(parts, isResult)
}
