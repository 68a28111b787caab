package console

import "github.com/remit-gateway/remit/api"

// loadAccess asks about the tool or the user in the page's address. With neither, the page has only its forms.
func loadAccess(r *request) (any, error) {
	switch {
	case r.Value("tool") != "":
		return r.api.ToolAccess(r.ctx, r.Value("tool"), r.listPage())
	case r.Value("user") != "":
		return r.api.UserAccess(r.ctx, r.Value("user"), r.listPage())
	default:
		return new(api.Access), nil
	}
}
