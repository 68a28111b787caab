package issuer

import (
	"fmt"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// maxShared limits how many other keys can be given one token.
//
//remit:limit Spending | count | Other keys that are given one token
const maxShared = 100

// handOut decides whether a key whose purchase was allowed gets the token itself. Any spender of the task may retry a
// purchase, so the key need not be the one that asked first. If it is new to the token, the event in shared lets it
// use the token.
//
// If the key does not get the token, withheld is the message that says why.
func (s *state) handOut(keyID string, t *token, now time.Time) (withheld string, shared []events.Data, err error) {
	key, err := s.ActiveKey(keyID, now)
	switch {
	case err != nil:
		return "", nil, err
	case !t.task.HasSpender(key):
		return "", nil, errNoToken
	case s.isRevoked(t):
		return "This token has been revoked. A new purchase needs a new intent_id.", nil, nil
	case s.signingKeys.IsRetired(t.SigningKeyID):
		return "The key that signed this token has been retired. A new purchase needs a new intent_id.", nil, nil
	case !t.Closed && s.isFrozen(t, key):
		return "This token is frozen, so it is not given out.", nil, nil
	case t.isHeldBy(keyID):
		return "", nil, nil
	case len(t.sharedWith) >= maxShared:
		return fmt.Sprintf("This token has been given to %d other keys, which is the limit.", maxShared), nil, nil
	default:
		return "", []events.Data{&events.TokenShared{TokenRef: t.TokenRef, KeyID: keyID}}, nil
	}
}

// claimsOf returns the claims to sign for a token. They depend only on the event, so a retry gets the same token.
func claimsOf(issued *events.TokenIssued) *api.SpendToken {
	return &api.SpendToken{
		Issuer:             issued.Issuer,
		Subject:            issued.RunID,
		Tenant:             issued.Tenant,
		Rail:               issued.Rail,
		TaskID:             issued.TaskID,
		MerchantCategory:   issued.MerchantCategory,
		MerchantID:         issued.MerchantID,
		AmountCeilingMinor: issued.AmountCeilingMinor,
		Currency:           issued.Currency,
		NotBefore:          issued.NotBefore,
		NotAfter:           issued.NotAfter,
		MaxUses:            issued.MaxUses,
		Nonce:              issued.Nonce,
		NBF:                issued.NotBefore.Unix(),
		EXP:                issued.NotAfter.Unix(),
		Provenance:         issued.Provenance,
	}
}
