package agents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// defaultRunKeyTTL covers a long day's work, and limits the life of a key whose revocation has failed.
const defaultRunKeyTTL = "24h"

// runRequest is the key that the flags of `remit exec` ask for.
type runRequest struct {
	api.KeyRequest
	// namesRole is false if Role is only the flag's default.
	namesRole bool
	// maxCost is nil if the run has no cap.
	maxCost *api.USD
}

// runKey is the key that the command gets.
type runKey struct {
	*api.NewKey
	// end revokes the key. It only reports a failure.
	end func()
}

// startRunKey gets the command's key, in the way that suits the user's own.
//
// With a fixed key and a cap, the run's key stays in this process, and the command gets a capped key that it has
// delegated. Revoking the run's key ends that one too.
func startRunKey(ctx context.Context, user *client.Client, asked runRequest, stderr io.Writer) (*runKey, error) {
	stepCtx, cancel := context.WithTimeout(ctx, execStepTimeout)
	defer cancel()
	own, err := user.OwnKey(stepCtx)
	if err != nil {
		return nil, err
	}
	if !own.Identity.IsZero() {
		return delegateRunKey(ctx, user, own, asked, stderr)
	}

	if asked.maxCost != nil {
		asked.Scopes = []string{scope.Delegate}
	}
	created, err := createRunKey(ctx, user, own, asked.KeyRequest)
	if err != nil {
		return nil, err
	}
	key := &runKey{NewKey: created, end: func() { revokeRunKey(ctx, user, created, stderr) }}
	if asked.maxCost == nil {
		return key, nil
	}
	key.NewKey, err = delegateCappedKey(ctx, created, *asked.maxCost, asked.TTL)
	if err != nil {
		key.end()
		return nil, fmt.Errorf("the run's cap could not be set: %w", err)
	}
	return key, nil
}

// createRunKey creates the key for one run of `remit exec`. The key is for the operator's own user, who can then approve
// its calls as their requester.
func createRunKey(ctx context.Context, operator *client.Client, own *api.Key, request api.KeyRequest) (key *api.NewKey, err error) {
	ctx, cancel := context.WithTimeout(ctx, execStepTimeout)
	defer cancel()
	request.User = own.User
	request.Tenant = cmp.Or(request.Tenant, own.Tenant)
	if request.Tenant == "" {
		request.Tenant, err = firstTenant(ctx, operator)
		if err != nil {
			return nil, err
		}
	}
	if request.TTL != "" {
		return operator.CreateKey(ctx, request)
	}

	request.TTL = defaultRunKeyTTL
	key, err = operator.CreateKey(ctx, request)
	if hasCode(err, api.CodeInvalid) || hasCode(err, api.CodeForbidden) {
		// The role or the operator's key may allow only a shorter life, which is what a request without a ttl gets.
		// If the refusal had any other cause, it is simply repeated.
		request.TTL = ""
		return operator.CreateKey(ctx, request)
	}
	return key, err
}

// firstTenant returns the first tenant in the current policy.
func firstTenant(ctx context.Context, operator *client.Client) (string, error) {
	current, err := operator.Policy(ctx)
	if hasCode(err, api.CodeForbidden) {
		return "", errors.New("your key has no tenant; name one with --tenant")
	}
	if err != nil {
		return "", err
	}
	var document policy.Document
	if err := json.Unmarshal(current.Policy, &document); err != nil {
		return "", err
	}
	if len(document.Tenants) == 0 {
		return "", errors.New("the policy has no tenant yet; run `remit init`, and then `remit apply`")
	}
	return document.Tenants[0].TenantID, nil
}

// revokeRunKey only reports a failure, so that `remit exec` still exits with the child's code.
func revokeRunKey(ctx context.Context, operator *client.Client, key *api.NewKey, stderr io.Writer) {
	ctx, cancel := context.WithTimeout(ctx, execStepTimeout)
	defer cancel()
	if _, err := operator.RevokeKey(ctx, key.KeyID); err != nil {
		notef(stderr, "The run's key is good until %s, because it could not be revoked (%v). Run: remit key revoke %s",
			cmdutil.CellText(key.ExpiresAt), err, key.KeyID)
	}
}

// hasCode reports whether err is an error of the API with the given code.
func hasCode(err error, code api.Code) bool {
	problem, ok := errors.AsType[*api.Problem](err)
	return ok && problem.Code == code
}
