package console

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func loadExceptions(r *request) (any, error) {
	filter := client.Filter{Status: cmp.Or(r.Value("status"), string(api.ExceptionOpen))}
	return r.api.Exceptions(r.ctx, filter, r.listPage())
}

func submitResolution(r *request) (next string, err error) {
	if nonce := r.Posted("nonce"); nonce != "" {
		_, err = r.api.MatchException(r.ctx, r.Posted("exception_id"), api.ExceptionMatch{Nonce: nonce})
		return link("exceptions", "done", "resolved"), err
	}
	_, err = r.api.ResolveException(r.ctx, r.Posted("exception_id"), r.Posted("note"))
	return link("exceptions", "done", "resolved"), err
}
