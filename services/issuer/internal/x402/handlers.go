package x402

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// Handler answers the rail's command.
type Handler struct{ host *rail.Host }

// NewHandler returns the handler that Serve connects to the bus.
func NewHandler(host *rail.Host) *Handler { return &Handler{host: host} }

// Pay judges a challenge as a use of a token and, once that use is in the log, signs the transfer that pays it.
func (h *Handler) Pay(ctx context.Context, by commands.By[commands.OnToken[api.X402Request]]) (api.X402Payment, error) {
	challenge, err := ReadChallenge(by.Input.Request.PaymentRequired)
	if err != nil {
		return api.X402Payment{}, api.CodeInvalid.Problemf("payment_required %v", err)
	}
	wallet, config, walletErr := currentWallet(ctx, h.host)
	if wallet != nil { // without a node, Remit would neither see the payment nor ever free its hold
		if _, err := outbound.Resolve(policy.SharedAddress(config.RPCURL), h.host.Getenv); err != nil {
			walletErr = api.CodeUnavailable.Problemf("%v", err)
		}
	}
	asked := &payment{challenge: challenge, digester: h.host.Digester}
	if wallet != nil {
		asked.walletAddress = wallet.Address
	}
	outcome, err := h.host.Decide(ctx, by.KeyID, func(view rail.View, now time.Time) (*rail.Attempt, error) {
		token, holder, err := view.HeldToken(by.KeyID, by.Input.Nonce, now)
		if err != nil {
			return nil, err
		}
		// A token of another rail is refused as such, whether the wallet can be opened or not.
		if walletErr != nil && token.Rail == api.RailX402 {
			return nil, walletErr
		}
		attempt := asked.attempt(view, token, holder, now)
		if attempt.Objection == api.ReasonBadChallenge {
			return nil, api.CodeInvalid.Problemf("payment_required %v", errAmbiguous)
		}
		return attempt, nil
	})
	if err != nil || outcome.Used == nil {
		return api.X402Payment{Redemption: outcome.Redemption}, err
	}
	return h.sign(ctx, challenge, outcome)
}

// sign returns the answer to an accepted use. It signs only with the wallet that the use names: the chain tracks nonces
// for each payer, so a signature of another wallet would be a second payment.
func (h *Handler) sign(ctx context.Context, challenge *Challenge, outcome rail.Outcome) (api.X402Payment, error) {
	answer := api.X402Payment{Redemption: outcome.Redemption}
	used := outcome.Used
	wallet, _, err := currentWallet(ctx, h.host)
	if err != nil {
		return answer, err
	}
	if outcome.Stopped || wallet == nil || wallet.Address != used.Payer.ID {
		answer.Message = "The token has since been revoked or frozen, or the wallet has changed, so the signature is not given again."
		return answer, nil
	}
	network := used.Payer.Name
	offer, _, _ := chooseOffer(challenge, network, used.Payee.ID) // the attempt was accepted, so there is one
	answer.PaymentSignature, err = challenge.Pay(offer, wallet, Asset(policy.X402Networks[network]), Transfer{
		From:        used.Payer.ID,
		To:          offer.payTo,
		Value:       uint64(used.AmountMinor),
		ValidAfter:  uint64(outcome.Issued.NotBefore.Unix()),
		ValidBefore: uint64(used.ValidBefore),
		Nonce:       ChainNonce(used.Nonce),
	})
	return answer, err
}

// currentWallet opens the wallet that the current policy names. It returns nil if the policy has no rails.x402.
func currentWallet(ctx context.Context, host *rail.Host) (*Wallet, *policy.X402Rail, error) {
	rails, err := host.Config(ctx)
	if err != nil || rails.X402 == nil {
		return nil, nil, err
	}
	secret, err := host.Secret(rails.X402.Credential)
	if err != nil {
		return nil, nil, err
	}
	wallet, err := OpenWallet(secret)
	if err != nil {
		return nil, nil, api.CodeUnavailable.Problemf("%s %v", policy.SecretVariable(rails.X402.Credential, ""), err)
	}
	return wallet, rails.X402, nil
}
