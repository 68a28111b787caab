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

// maxArgumentsBytes limits the request body that Require reads. It is twice the size that an intent can carry, because
// the tool may be sent the same arguments with different spacing.
const maxArgumentsBytes = 2 << 20

// permitKey is the context key of the accepted permit.
type permitKey struct{}

// PermitFrom returns the permit that [Verifier.Require] accepted, given the request's context. It returns nil if there
// is none.
func PermitFrom(ctx context.Context) *api.Permit {
	permit, _ := ctx.Value(permitKey{}).(*api.Permit)
	return permit
}

// Require returns HTTP middleware for a tool that takes its arguments as a JSON body. It passes a request to next only
// if the header [api.PermitHeader] has an unused permit for this tool and this body. The permit covers no other part of
// the request, such as the query string.
//
// Any other request gets an [api.Problem]: 403 if the permit is rejected, 413 if the body is unreadable or over 2 MiB,
// and 503 if the permit could not be checked.
func (v *Verifier) Require(tool string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxArgumentsBytes))
		if err != nil {
			writeProblem(w, api.CodeTooLarge.Problemf("the arguments could not be read, or are larger than %d MiB", maxArgumentsBytes>>20))
			return
		}
		permit, err := v.Verify(r.Context(), r.Header.Get(api.PermitHeader), tool, body)
		if err != nil {
			writeProblem(w, problemOf(err))
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), permitKey{}, permit))
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

// problemOf returns the response for an error of Verify.
func problemOf(err error) *api.Problem {
	for _, refusal := range []error{ErrBadPermit, ErrExpired, ErrFromTheFuture, ErrOtherTool, ErrOtherArguments, ErrObserved, ErrReplayed} {
		if errors.Is(err, refusal) {
			return api.CodeForbidden.Problemf("%v", refusal)
		}
	}
	return api.CodeUnavailable.Problemf("the permit could not be checked")
}

func writeProblem(w http.ResponseWriter, problem *api.Problem) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(problem.Status)
	_ = json.MarshalWrite(w, problem)
}
