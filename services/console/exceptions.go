package console

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func loadExceptions(v *visit) (any, error) {
	return v.remit.Exceptions(v.Context(), client.Filter{Status: cmp.Or(v.FormValue("status"), string(api.ExceptionOpen))}, v.page())
}

func resolveException(v *visit) (string, error) {
	_, err := v.remit.ResolveException(v.Context(), v.typed("exception_id"), v.typed("note"))
	return link("exceptions", "done", "resolved"), err
}
