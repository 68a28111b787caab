package agents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

const runKeyEnded = "The run's key has ended, so Remit refuses this command's calls. That happens when this machine sleeps or is " +
	"offline for longer than your own key lasts, or when your access changes. Quit, and start again; a coding agent can " +
	"resume its conversation, as in: remit exec -- claude --continue"

// delegateRunKey gives a run its key if the user's own rests on an identity. Such a key lasts only minutes, and so would
// any key that it created. A key that it delegates lasts for as long as it is renewed, so this process does that until
// end is called.
func delegateRunKey(ctx context.Context, user *client.Client, own *api.Key, asked runRequest, stderr io.Writer) (*runKey, error) {
	if err := checkDelegatedRun(own, asked); err != nil {
		return nil, err
	}
	stepCtx, cancel := context.WithTimeout(ctx, execStepTimeout)
	defer cancel()
	key, err := user.CreateDelegation(stepCtx, api.DelegationRequest{
		Agent: cmp.Or(asked.Agent, otherCommand), RunID: asked.RunID, Scopes: scopesForCommand(own.Scopes),
		MaxCostUSD: asked.maxCost, TTL: cmp.Or(asked.TTL, defaultRunKeyTTL),
	})
	if hasCode(err, api.CodeForbidden) && !slices.Contains(own.Scopes, scope.Delegate) && own.Identity.Workload.ID != "" {
		return nil, fmt.Errorf("the command needs a key of its own, so add the scope %s to the workload's role or rule: %w", scope.Delegate, err)
	}
	if err != nil {
		return nil, fmt.Errorf("your key cannot give the command one of its own: %w", err)
	}

	watch := &runKeyWatch{agent: cmdutil.NewClient(key.Secret), stderr: stderr}
	stopRenewing := user.KeepRenewed(ctx, func(err error) { watch.afterRenewal(ctx, err) })
	end := func() {
		stopRenewing()
		if watch.hasEnded.Load() {
			notef(stderr, "%s", runKeyEnded) // An agent that draws the whole screen has hidden the first notice.
			return
		}
		ctx, cancel := context.WithTimeout(ctx, execStepTimeout)
		defer cancel()
		if _, err := user.EndDelegation(ctx, key.KeyID); err != nil {
			notef(stderr, "The run's key %s could not be ended (%v). It ends when your own key expires.", key.KeyID, err)
		}
	}
	return &runKey{NewKey: key, end: end}, nil
}

// checkDelegatedRun refuses the flags that a delegated key cannot honour, because it has its parent's tenant and role.
func checkDelegatedRun(own *api.Key, asked runRequest) error {
	switch {
	case own.Tenant == "":
		return errors.New("the identity provider's rule gives you no tenant, and a run needs one; set REMIT_KEY to a key instead")
	case asked.Tenant != "" && asked.Tenant != own.Tenant:
		return fmt.Errorf("with a login or a token, the run is in your own tenant, %s; leave out --tenant", own.Tenant)
	case asked.namesRole && asked.Role != own.Role:
		return fmt.Errorf("with a login or a token, the run has your own role, %s; leave out --role", cmp.Or(own.Role, "which is none"))
	default:
		return nil
	}
}

// scopesForCommand returns the user's scopes that an agent may have, or nil for a delegation's default.
func scopesForCommand(held []string) []string {
	return listedIfNeeded(slices.DeleteFunc(slices.Clone(held), func(one string) bool {
		return scope.IsOperator(one) || one == scope.AssertUser
	}))
}

// runKeyWatch tells the user why a command's calls are refused, which the command itself cannot know.
type runKeyWatch struct {
	agent     *client.Client
	stderr    io.Writer
	hasEnded  atomic.Bool
	isFailing bool
}

// afterRenewal says once that renewals fail, and once that the run's key has ended.
func (w *runKeyWatch) afterRenewal(ctx context.Context, failure error) {
	if w.hasEnded.Load() {
		return
	}
	if failure != nil && !w.isFailing {
		notef(w.stderr, "Your own key, on which the run's key depends, was not renewed: %v", failure)
	}
	w.isFailing = failure != nil

	ctx, cancel := context.WithTimeout(ctx, execStepTimeout)
	defer cancel()
	if _, err := w.agent.OwnKey(ctx); hasCode(err, api.CodeUnauthorized) {
		w.hasEnded.Store(true)
		notef(w.stderr, "%s", runKeyEnded)
	}
}
