package console

import (
	"strings"

	"github.com/remit-gateway/remit/client"
)

func loadKeys(r *request) (any, error) {
	return r.api.KeysOfUser(r.ctx, strings.TrimSpace(r.Value("user")), r.listPage())
}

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

// loadUserRevocation is like loadRevocation, for all of a user's keys.
func loadUserRevocation(r *request) (any, error) {
	options := client.RevokeOptions{DryRun: true, KeepChildren: r.Value("keep_children") != ""}
	return r.api.RevokeUser(r.ctx, r.listPage().Tenant, strings.TrimSpace(r.Value("user")), options)
}

func submitUserRevocation(r *request) (next string, err error) {
	options := client.RevokeOptions{KeepChildren: r.Value("keep_children") != ""}
	_, err = r.api.RevokeUser(r.ctx, r.listPage().Tenant, strings.TrimSpace(r.Value("user")), options)
	return link("keys", "done", "user"), err
}
