package console

import "github.com/remit-gateway/remit/client"

func loadKeys(r *request) (any, error) { return r.api.Keys(r.ctx, r.listPage()) }

// loadRevocation makes a dry run of a key's revocation, to show what would end with the key.
func loadRevocation(r *request) (any, error) {
	options := client.RevokeOptions{DryRun: true, KeepChildren: r.Value("keep_children") != ""}
	return r.api.RevokeKeyWith(r.ctx, r.pathValue("id"), options)
}

func submitRevocation(r *request) (next string, err error) {
	options := client.RevokeOptions{KeepChildren: r.Value("keep_children") != ""}
	_, err = r.api.RevokeKeyWith(r.ctx, r.pathValue("id"), options)
	return link("keys", "done", "revoked"), err
}
