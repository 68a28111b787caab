package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
)

// maxArgumentsBytes is twice what an intent can carry, since a tool may be sent the same arguments with other spacing.
const maxArgumentsBytes = 2 << 20

type permitKey struct{}

// PermitFrom returns the permit that Require accepted for a request, or nil.
func PermitFrom(ctx context.Context) *api.Permit {
	permit, _ := ctx.Value(permitKey{}).(*api.Permit)
	return permit
}

// Require is middleware for a tool whose arguments are its JSON body. It lets a request pass only with an unused permit
// for that tool and that body, in the header api.PermitHeader. The permit covers nothing else, such as the query string.
func (v *Verifier) Require(tool string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxArgumentsBytes))
		if err != nil {
			refuse(w, api.CodeTooLarge.Problemf("the arguments could not be read, or are larger than %d MiB", maxArgumentsBytes>>20))
			return
		}
		permit, err := v.Verify(r.Context(), r.Header.Get(api.PermitHeader), tool, body)
		if err != nil {
			refuse(w, problemOf(err))
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), permitKey{}, permit))
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

func problemOf(err error) *api.Problem {
	for _, refusal := range []error{ErrBadPermit, ErrExpired, ErrFromTheFuture, ErrOtherTool, ErrOtherArguments, ErrReplayed} {
		if errors.Is(err, refusal) {
			return api.CodeForbidden.Problemf("%v", refusal)
		}
	}
	return api.CodeUnavailable.Problemf("the permit could not be checked")
}

func refuse(w http.ResponseWriter, problem *api.Problem) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(problem.Status)
	_ = json.MarshalWrite(w, problem)
}
