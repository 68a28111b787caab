package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/remit-gateway/remit/api"
)

// ErrNotEnded means that a sub-agent's work is over, but its key could not be ended. The key may stay valid until it
// expires, its parent ends, or [Client.EndDelegation] succeeds.
var ErrNotEnded = errors.New("the sub-agent's key could not be ended")

// SubAgent is a client with a sub-agent's key, which [Client.Delegate] passes to the function that does its work.
// Printing or logging it never shows the secret.
type SubAgent struct {
	*Client
	// Key describes the sub-agent's key. If it has a RunID, every call belongs to that run, whichever run it names.
	Key api.Key
}

// Secret returns the secret of the sub-agent's key, to give to another process or to a model's SDK.
func (s *SubAgent) Secret() string { return *s.secret }

// Delegate creates a key for a sub-agent, calls work with a client that has that key, and then ends the key and all that
// it has delegated in turn. The key is ended even if work panics or the context ends. The client's own key needs the scope
// delegate.
//
// Set the request's RunID to the run that the sub-agent shares, unless the client's key is bound to one. If no key can be
// created, work is not called. Otherwise the error is that of work, joined with [ErrNotEnded] if ending the key fails.
func (c *Client) Delegate(ctx context.Context, request api.DelegationRequest, work func(context.Context, *SubAgent) error) (err error) {
	key, err := c.CreateDelegation(ctx, request)
	if err != nil {
		return err
	}
	defer func() {
		if _, endErr := c.EndDelegation(context.WithoutCancel(ctx), key.KeyID); endErr != nil {
			err = errors.Join(err, fmt.Errorf("%w: %w", ErrNotEnded, endErr))
		}
	}()
	stopRenewing := c.KeepRenewed(ctx, nil)
	defer stopRenewing()
	child := *c
	child.secret, child.renewing, child.token = &key.Secret, nil, nil
	return work(ctx, &SubAgent{Client: &child, Key: key.Key})
}
