package console

import "github.com/remit-gateway/remit/client"

// loadRevocation shows what would end with a key.
func loadRevocation(v *visit) (any, error) {
	return v.remit.RevokeKeyWith(v.Context(), v.PathValue("id"), client.RevokeOptions{DryRun: true, KeepChildren: v.keepsChildren()})
}

func revokeKey(v *visit) (string, error) {
	_, err := v.remit.RevokeKeyWith(v.Context(), v.PathValue("id"), client.RevokeOptions{KeepChildren: v.keepsChildren()})
	return link("keys", "done", "revoked"), err
}

func (v *visit) keepsChildren() bool { return v.FormValue("keep_children") != "" }
