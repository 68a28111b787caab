package issuer

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/issuer/internal/x402"
)

// idlePolls is how many intervals pass between two readings of the chain while no transfer is awaited.
const idlePolls = 12

// chainRail pays x402 challenges from Remit's wallet, and reads from the chain what has left it.
type chainRail struct {
	*issuer
	// These belong to watch. Blocks up to scanned are final, and have been read for payer.
	payer   events.Account
	scanned int64
	idle    int
}

type challengeOrder = commands.OnToken[api.X402Request]

// wallet returns nil if the policy has no such rail.
func (c *chainRail) wallet(ctx context.Context) (*x402.Wallet, *policy.X402Rail, error) {
	rails, err := c.rails(ctx)
	if err != nil || rails.X402 == nil {
		return nil, nil, err
	}
	secret, err := c.secret(rails.X402.Credential)
	if err != nil {
		return nil, nil, err
	}
	wallet, err := x402.OpenWallet(secret)
	if err != nil {
		return nil, nil, api.CodeUnavailable.Problemf("%s %v", policy.SecretVariable(rails.X402.Credential, ""), err)
	}
	return wallet, rails.X402, nil
}

func (c *chainRail) Read(ctx context.Context, by commands.By[challengeOrder]) (reading, error) {
	challenge, err := x402.ReadChallenge(by.Input.Request.PaymentRequired)
	if err != nil {
		return nil, api.CodeInvalid.Problemf("payment_required %v", err)
	}
	wallet, _, unusable := c.wallet(ctx)
	return func(s *state, now time.Time) (*attempt, error) {
		t, holder, err := s.held(by.KeyID, by.Input.Nonce, now)
		if err != nil {
			return nil, err
		} else if unusable != nil && t.Rail == api.RailX402 {
			return nil, unusable
		}
		address := ""
		if wallet != nil {
			address = wallet.Address
		}
		a := s.attemptOnChain(t, challenge, address)
		a.KeyID, a.holder = by.KeyID, holder
		return a, nil
	}, nil
}

// Answer signs only with the wallet that the use names. The chain counts nonces by payer, so another would pay a second time.
func (c *chainRail) Answer(ctx context.Context, order challengeOrder, result outcome) (api.X402Payment, error) {
	paid, used := api.X402Payment{Redemption: result.Redemption}, result.used
	if used == nil {
		return paid, nil
	}
	wallet, _, err := c.wallet(ctx)
	if err != nil || result.stopped || wallet == nil || wallet.Address != used.Payer.ID {
		paid.Message = "The token has since been revoked or frozen, or the wallet has changed, so the signature is not given again."
		return paid, err
	}
	challenge, _ := x402.ReadChallenge(order.Request.PaymentRequired) // it has been read before
	offer, _, _ := chooseOffer(challenge, used.Payer.Name, used.Payee.ID)
	paid.PaymentSignature, err = challenge.Pay(offer, wallet, x402.Asset(policy.X402Networks[used.Payer.Name]), x402.Transfer{
		From: used.Payer.ID, To: offer.PayTo, Value: uint64(used.AmountMinor), Nonce: x402.ChainNonce(used.Nonce),
		ValidAfter: uint64(result.issued.NotBefore.Unix()), ValidBefore: uint64(result.issued.NotAfter.Unix()),
	})
	return paid, err
}

func (c *chainRail) watch(ctx context.Context) error {
	return keepPolling(ctx, api.RailX402, c.ChainPoll, c.poll)
}

// poll books from the newest blocks, which errs on the safe side, and frees only by final ones. It begins with the wallet's first use.
func (c *chainRail) poll(ctx context.Context) error {
	var begun bool
	if err := c.Peek(func(s *state, _ time.Time) error { begun = s.usesChain; return nil }); err != nil || !begun {
		return err
	}
	wallet, rail, err := c.wallet(ctx)
	if err != nil || wallet == nil {
		return err
	}
	payer, since := events.Account{ID: wallet.Address, Name: rail.Network}, time.Time{}
	if err := c.Peek(func(s *state, _ time.Time) error {
		if signed := s.signedBy(payer); len(signed) > 0 {
			since = signed[0].NotBefore
		}
		if recorded, ok := s.reports.cursors[source{api.RailX402, payer}]; payer != c.payer {
			if c.payer, c.scanned = payer, -1; ok {
				c.scanned = recorded.at
			}
		}
		return nil
	}); err != nil {
		return err
	}
	if c.idle++; since.IsZero() && (c.scanned < 0 || c.idle < idlePolls) {
		return nil
	}
	err = c.scan(ctx, x402.Chain{URL: rail.RPCURL, Asset: x402.Asset(policy.X402Networks[rail.Network])}, since)
	if err == nil {
		c.idle = 0
	}
	return err
}

func (c *chainRail) scan(ctx context.Context, chain x402.Chain, since time.Time) error {
	if err := chain.Check(ctx); err != nil {
		return err
	}
	final, err := chain.Finalized(ctx)
	if err != nil {
		return err
	}
	latest, err := chain.Latest(ctx)
	if err == nil && c.scanned < 0 {
		var start x402.Block
		if start, err = chain.Before(ctx, since, latest); err == nil {
			c.scanned = min(start.Number, final.Number)
		}
	}
	for first := c.scanned + 1; err == nil && first <= latest.Number; first += x402.MaxBlocks {
		last := min(first+x402.MaxBlocks-1, latest.Number)
		if err = c.reportPayments(ctx, chain, first, last); err == nil {
			c.scanned = max(c.scanned, min(last, final.Number))
		}
	}
	if err != nil || c.scanned < final.Number {
		return err
	}
	return c.Do(ctx, func(s *state, now time.Time) ([]events.Data, error) {
		return append(s.voidUnused(c.payer, final.Time), s.advance(source{api.RailX402, c.payer}, c.scanned, now)...), nil
	})
}

func (c *chainRail) reportPayments(ctx context.Context, chain x402.Chain, first, last int64) error {
	payments, err := chain.Payments(ctx, c.payer.ID, first, last)
	if err != nil {
		return err
	}
	return c.DoEach(ctx, len(payments), func(i int, s *state, _ time.Time) ([]events.Data, error) {
		paid := payments[i]
		return s.report(api.RailX402, events.Record{Payee: paid.To, Settlement: api.Settlement{
			SettlementID: paid.ID, Type: api.Charge, Nonce: paid.Nonce, AmountMinor: min(paid.Value, api.MaxMinor), Currency: money.USDC, ChargedAt: paid.Time,
		}}), nil
	})
}
