package issuer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/issuer/internal/bank/pain001"
)

// bankRail makes a credit transfer of a token, to the account that the policy has for its merchant.
type bankRail struct{ *issuer }

type transferOrder = commands.OnToken[api.TransferRequest]

func (b bankRail) Read(ctx context.Context, by commands.By[transferOrder]) (reading, error) {
	order, text := by.Input.Request, strings.TrimSpace(by.Input.Request.Remittance)
	if err := payment.CheckAmount("amount_minor", order.AmountMinor); err != nil {
		return nil, err
	} else if utf8.RuneCountInString(text) > pain001.MaxRemittance || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return nil, api.CodeInvalid.Problemf("remittance must be one line of at most %d characters", pain001.MaxRemittance)
	}
	use, err := b.keepRemittance(ctx, by, text)
	use.Rail, use.UseID, use.KeyID, use.AmountMinor = api.RailBank, string(api.RailBank), by.KeyID, order.AmountMinor
	return func(s *state, now time.Time) (*attempt, error) {
		t, holder, err := s.held(by.KeyID, by.Input.Nonce, now)
		if err != nil {
			return nil, err
		}
		a := &attempt{Use: use, token: t, holder: holder}
		a.MerchantID, a.Currency = t.MerchantID, t.Currency
		switch route := s.Policy.Route(t.MerchantID); {
		case t.transfer != nil: // it is a retry or a refusal, whatever the policy now says
		case route.Rail != api.RailBank:
			a.objection = api.ReasonWrongRail
		case t.Currency == money.USDC:
			a.objection = api.ReasonCurrencyMismatch
		default:
			debtor := s.Policy.Rails.Bank.Debtor
			a.Payer, a.Payee = events.Account{ID: string(debtor.IBAN), Name: debtor.Name}, events.Account{ID: route.Accounts[0], Name: route.Name}
		}
		return a, nil
	}, err
}

// keepRemittance stores the text outside the log, unless the token can make no transfer any more.
func (b bankRail) keepRemittance(ctx context.Context, by commands.By[transferOrder], text string) (kept events.Use, err error) {
	if text == "" {
		return kept, nil
	}
	var owner payloads.Owner
	if err := b.Peek(func(s *state, now time.Time) error {
		t, _, err := s.held(by.KeyID, by.Input.Nonce, now)
		if err == nil {
			if kept.RemittanceDigest = b.Digester.DigestLike(t.remittanceDigest(), t.Tenant, sha256.Sum256([]byte(text))); !t.Closed {
				owner = payloads.OwnerOf(payloads.Remittance, t.call)
			}
		}
		return err
	}); err != nil || owner.ID == "" {
		return kept, err
	}
	if !b.remittances.Take(owner.Tenant, by.KeyID, 1) {
		return kept, service.ErrTooManyRefusals
	}
	kept.RemittanceRef, err = b.Payloads.Put(ctx, owner, []byte(text), b.NotesLifetime)
	return kept, err
}

// remittanceDigest is that of the token's transfer, or "" if it has none.
func (t *token) remittanceDigest() string {
	for _, u := range t.uses {
		if u.detail != nil && u.detail.RemittanceDigest != "" {
			return u.detail.RemittanceDigest
		}
	}
	return ""
}

func (bankRail) Answer(_ context.Context, _ transferOrder, result outcome) (api.Redemption, error) {
	return result.Redemption, nil
}

func (b bankRail) list(ctx context.Context, by commands.By[commands.TaskPage]) (api.List[api.Transfer], error) {
	return runner.Look(ctx, b.Runner, func(s *state, now time.Time) (api.List[api.Transfer], error) {
		return s.listTransfers(by.KeyID, by.Input, now)
	})
}

func (b bankRail) cancel(ctx context.Context, by commands.By[string]) (api.Transfer, error) {
	if err := b.Record(ctx, func(s *state, now time.Time) ([]events.Data, error) { return s.cancel(by.KeyID, by.Input, now) }); err != nil {
		return api.Transfer{}, err
	}
	return runner.Look(ctx, b.Runner, func(s *state, now time.Time) (api.Transfer, error) {
		t, err := s.visible(by.KeyID, by.Input, now)
		if err != nil {
			return api.Transfer{}, err
		}
		return s.describeTransfer(t), nil
	})
}

// export writes a file from what the log says of it, so it is the same each time, but for a text that is no longer kept.
func (b bankRail) export(ctx context.Context, by commands.By[commands.TransferExport]) (api.TransferFile, error) {
	answer, err := runner.Change(ctx, b.Runner, func(s *state, now time.Time) ([]events.Data, api.TransferFile, error) {
		return s.export(by.KeyID, by.Input, now)
	})
	if err != nil {
		return answer, err
	}
	made, err := runner.Look(ctx, b.Runner, func(s *state, _ time.Time) (*file, error) { return s.bank.files[by.Input.FileID], nil })
	if err != nil || made == nil || made.transfers == nil {
		return answer, err
	}
	transfers := make([]pain001.Transfer, len(made.transfers))
	for i, used := range made.transfers {
		text, err := b.Payloads.Find(ctx, used.RemittanceRef, payloads.Remittance, used.CallID)
		if err != nil {
			return answer, err
		}
		transfers[i] = pain001.Transfer{
			EndToEndID: used.Nonce, Debtor: used.Payer, Creditor: used.Payee, AmountMinor: used.AmountMinor, Currency: used.Currency,
			Remittance: cmp.Or(string(text), used.Nonce),
		}
	}
	answer.FileID, answer.Transfers = made.FileID, len(transfers)
	answer.XML, err = pain001.Write(made.Version, made.FileID, made.createdAt, transfers)
	return answer, err
}
