package bank

import (
	"cmp"
	"context"
	"crypto/sha256"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/services/issuer/internal/bank/pain001"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// Handler answers the rail's commands.
type Handler struct {
	host *rail.Host
	// remittances limits how fast one key can store remittance texts. A text is stored before its transfer is judged,
	// so the limit on refusals would come too late.
	remittances *fair.Allowance
}

// NewHandler returns the handler that Serve connects to the bus.
func NewHandler(host *rail.Host) *Handler {
	return &Handler{host: host, remittances: service.NewRefusalAllowance(host.RefusalsPerSecond)}
}

// Transfer judges an agent's request for a transfer. An accepted transfer is pending until an operator exports it.
func (h *Handler) Transfer(ctx context.Context, by commands.By[commands.OnToken[api.TransferRequest]]) (api.Redemption, error) {
	request := by.Input.Request
	text := strings.TrimSpace(request.Remittance)
	if err := cmp.Or(payment.CheckAmount("amount_minor", request.AmountMinor), checkRemittance(text)); err != nil {
		return api.Redemption{}, err
	}
	ref, digest, err := h.storeRemittance(ctx, by.KeyID, by.Input.Nonce, text)
	if err != nil {
		return api.Redemption{}, err
	}
	var obstacle string
	outcome, err := h.host.Decide(ctx, by.KeyID, func(view rail.View, now time.Time) (*rail.Attempt, error) {
		token, holder, err := view.HeldToken(by.KeyID, by.Input.Nonce, now)
		if err != nil {
			return nil, err
		}
		obstacle = view.Registry().Policy.Rails.Bank.Obstacle(token.MerchantID, token.Currency)
		attempt := attemptOf(view, token, holder, request.AmountMinor)
		attempt.RemittanceRef = ref
		attempt.RemittanceDigest = digest
		return attempt, nil
	})
	if outcome.Reason == api.ReasonWrongRail {
		outcome.Message = cmp.Or(obstacle, outcome.Message)
	}
	return outcome.Redemption, err
}

// storeRemittance puts a transfer's text in the payload store, since the log may hold no payloads. It returns the
// reference, and the digest that tells a retry from a request with another text. A closed token can make no new
// transfer, so for one of those it stores nothing and returns only the digest.
func (h *Handler) storeRemittance(ctx context.Context, keyID, nonce, text string) (ref, digest string, err error) {
	if text == "" {
		return "", "", nil
	}
	var owner *payloads.Owner
	err = h.host.Peek(func(view rail.View, now time.Time) error {
		token, _, err := view.HeldToken(keyID, nonce, now)
		if err != nil {
			return err
		}
		// A retry must use the same digest key as the first request, even if that key has been replaced since.
		firstDigest := ""
		if first := stateOf(view).transfers[token.Nonce]; first != nil {
			firstDigest = first.RemittanceDigest
		}
		digest = h.host.Digester.DigestLike(firstDigest, token.Tenant, sha256.Sum256([]byte(text)))
		if !token.Closed {
			owner = new(payloads.OwnerOf(payloads.Remittance, token.Call))
		}
		return nil
	})
	if err != nil || owner == nil {
		return "", digest, err
	}
	if !h.remittances.Take(owner.Tenant, keyID, 1) {
		return "", "", service.ErrTooManyRefusals
	}
	ref, err = h.host.Payloads.Put(ctx, *owner, []byte(text), h.host.NotesLifetime)
	return ref, digest, err
}

// List returns one page of transfers.
func (h *Handler) List(ctx context.Context, by commands.By[commands.TaskPage]) (api.List[api.Transfer], error) {
	return rail.Look(ctx, h.host, func(view rail.View, now time.Time) (api.List[api.Transfer], error) {
		return list(view, by.KeyID, by.Input, now)
	})
}

// Cancel cancels the transfer of the token with a nonce, and returns it.
func (h *Handler) Cancel(ctx context.Context, by commands.By[string]) (api.Transfer, error) {
	_, err := rail.Change(ctx, h.host, func(view rail.View, now time.Time) ([]events.Data, commands.None, error) {
		caused, err := cancel(view, by.KeyID, by.Input, now)
		return caused, commands.None{}, err
	})
	if err != nil {
		return api.Transfer{}, err
	}
	return rail.Look(ctx, h.host, func(view rail.View, now time.Time) (api.Transfer, error) {
		t, err := visibleTransfer(view, by.KeyID, by.Input, now)
		if err != nil {
			return api.Transfer{}, err
		}
		return describe(view, t), nil
	})
}

// Export records a file of the pending transfers, unless one with that id exists, and returns the file. It writes the
// XML from what the log says of the file, so an id always gives the same XML, except that a remittance text which has
// expired or been erased is replaced by the nonce.
func (h *Handler) Export(ctx context.Context, by commands.By[commands.TransferExport]) (api.TransferFile, error) {
	answer, err := rail.Change(ctx, h.host, func(view rail.View, now time.Time) ([]events.Data, api.TransferFile, error) {
		return export(view, by.KeyID, by.Input, now)
	})
	if err != nil {
		return answer, err
	}
	exported, err := rail.Look(ctx, h.host, func(view rail.View, _ time.Time) (*file, error) {
		answer.Rejected = stateOf(view).rejectedIn(by.Input.FileID)
		return stateOf(view).files[by.Input.FileID], nil
	})
	if err != nil || exported == nil || len(exported.transfers) == 0 {
		return answer, err
	}

	transfers := make([]pain001.Transfer, len(exported.transfers))
	for i, used := range exported.transfers {
		text, err := h.host.Payloads.Find(ctx, used.RemittanceRef, payloads.Remittance, used.CallID)
		if err != nil {
			return answer, err
		}
		transfers[i] = pain001.Transfer{
			EndToEndID:  used.Nonce,
			Debtor:      withDetails(used.Payer, exported.debtor),
			Creditor:    withDetails(used.Payee, exported.payees[used.MerchantID]),
			AmountMinor: used.AmountMinor,
			Currency:    used.Currency,
			Remittance:  cmp.Or(string(text), used.Nonce),
		}
	}
	answer.FileID = exported.FileID
	answer.Transfers = len(transfers)
	answer.XML, err = pain001.Write(exported.Version, exported.FileID, exported.createdAt, transfers)
	return answer, err
}

// Report reads a bank's status reports, and voids the transfers that the bank has rejected. A dry run only says what
// that would do.
func (h *Handler) Report(ctx context.Context, by commands.By[commands.TransferReports]) (api.TransferStatuses, error) {
	read, err := rail.Look(ctx, h.host, func(view rail.View, now time.Time) (*reading, error) {
		return readReports(view, by.KeyID, by.Input, now)
	})
	if err != nil {
		return api.TransferStatuses{}, err
	}
	// Each rejection is a rule of its own, so that a large file is spread over several commits.
	rejections := read.Rejections
	if len(rejections) == 0 {
		return read.TransferStatuses, nil
	}
	err = h.host.DoEach(ctx, len(rejections), func(i int, view rail.View, _ time.Time) ([]events.Data, error) {
		caused := reject(view, read.by, &rejections[i])
		if by.Input.DryRun {
			return nil, nil
		}
		return caused, nil
	})
	return read.TransferStatuses, err
}
