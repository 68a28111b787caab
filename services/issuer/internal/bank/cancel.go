package bank

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

var errNoTransfer = api.CodeNotFound.Problemf("this key can see no transfer with this nonce")

// cancel returns the events that void a transfer and revoke its token. They free the transfer's amount, which is safe
// only while it is in no file. Cancelling a transfer that is already void causes nothing.
func cancel(view rail.View, keyID, nonce string, now time.Time) ([]events.Data, error) {
	operator, err := view.Registry().Authorize(keyID, needReconcile, now)
	if err != nil {
		return nil, err
	}
	t, err := visibleTransfer(view, keyID, nonce, now)
	switch {
	case err != nil:
		return nil, err
	case t.voided:
		return nil, nil
	case t.fileID != "":
		return nil, api.CodeConflict.Problemf("this transfer is in the file %s, so only the bank can stop it", t.fileID)
	}
	return void(t, operator.Actor(), ""), nil
}

// void returns the events that free a transfer's amount, and keep its token from being used again.
func void(t *transfer, by events.Actor, reasonCode string) []events.Data {
	return []events.Data{
		&events.UseEnded{TokenRef: t.TokenRef, UseID: t.UseID, VoidedMinor: t.AmountMinor, By: by, ReasonCode: reasonCode},
		&events.TokenRevoked{TokenRef: t.TokenRef, By: by},
	}
}

// visibleTransfer returns the transfer of a token that a key can see.
func visibleTransfer(view rail.View, keyID, nonce string, now time.Time) (*transfer, error) {
	token, err := view.VisibleToken(keyID, nonce, now)
	if err != nil {
		return nil, errNoTransfer
	}
	t := stateOf(view).transfers[token.Nonce]
	if t == nil {
		return nil, errNoTransfer
	}
	return t, nil
}
