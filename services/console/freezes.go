package console

import (
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
)

func changeFreezes(v *visit) (string, error) {
	if freezeID := v.typed("lift"); freezeID != "" {
		_, err := v.remit.Unfreeze(v.Context(), freezeID)
		return link("freezes", "done", "lifted"), err
	}
	freeze := api.FreezeRequest{Reason: v.typed("reason")}
	freeze.Tenant = strings.TrimSpace(v.typed("in"))
	kind, name := v.typed("kind"), strings.TrimSpace(v.typed("name"))
	at := slices.IndexFunc(freezable(&freeze.FreezeTarget), func(f freezeField) bool { return f.Kind == kind })
	switch {
	case at >= 0 && name != "":
		*freezable(&freeze.FreezeTarget)[at].Name = name
	case kind == "all" && name == "":
		freeze.All = freeze.Tenant == ""
	default: // a slip must not stop more than was meant
		return "", api.CodeInvalid.Problemf("name what to freeze, or choose everything and leave the name empty")
	}
	_, err := v.remit.Freeze(v.Context(), freeze)
	return link("freezes", "done", "frozen"), err
}

type freezeField struct {
	Kind string
	Name *string
}

func freezable(t *api.FreezeTarget) []freezeField {
	return []freezeField{
		{"tool", &t.Tool}, {"agent", &t.Agent}, {"run", &t.RunID}, {"key", &t.KeyID}, {"user", &t.User}, {"customer", &t.Customer},
		{"model", &t.Model}, {"MCP server", &t.MCPServer}, {"task", &t.TaskID}, {"merchant", &t.MerchantID},
	}
}
