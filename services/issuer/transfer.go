package issuer

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/issuer/internal/bank/pain001"
)

// MaxTransfersInFile bounds a pain.001 file. The rest wait for the next.
const MaxTransfersInFile = 5000

// transfer is the use of a token on the rail bank.
type transfer struct {
	*events.TokenUsed
	createdAt time.Time
	fileID    string
	cancelled bool
}

// isPending may be asked of a nil transfer.
func (t *transfer) isPending() bool { return t != nil && t.fileID == "" && !t.cancelled }

// file is a pain.001 file. It never changes.
type file struct {
	*events.TransfersExported
	createdAt time.Time
	transfers []*events.TokenUsed
}

type transfers struct {
	// listed holds the tokens that have one, in the order of their issue.
	listed []*token
	files  map[string]*file
}

func (b *transfers) applyUsed(t *token, used *events.TokenUsed, now time.Time) {
	if used.Rail == api.RailBank {
		t.transfer = &transfer{TokenUsed: used, createdAt: now}
		at, _ := slices.BinarySearchFunc(b.listed, t, func(a, b *token) int { return cmp.Compare(a.number, b.number) })
		b.listed = slices.Insert(b.listed, at, t)
	}
}

func (b *transfers) applyExported(exported *events.TransfersExported, now time.Time, tokens map[string]*token) {
	made := &file{TransfersExported: exported, createdAt: now}
	for _, nonce := range exported.Nonces {
		if t := tokens[nonce]; t != nil {
			t.transfer.fileID, t.call, made.transfers = exported.FileID, nil, append(made.transfers, t.transfer.TokenUsed)
		}
	}
	b.files[exported.FileID] = made
}

// forget keeps a file for as long as any of its transfers.
func (b *transfers) forget(tokens map[string]*token) {
	b.listed = slices.DeleteFunc(b.listed, func(t *token) bool { return tokens[t.Nonce] == nil })
	for id, made := range b.files {
		if !slices.ContainsFunc(made.Nonces, func(nonce string) bool { return tokens[nonce] != nil }) {
			delete(b.files, id)
		}
	}
}

var (
	reconcile = catalog.Need{Scope: scope.AdminReconcile}
	fileID    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,34}$`)
)

// export puts the pending transfers into a new file. It holds back those that are frozen, since they are further spending.
// For the id of a file that exists, it causes nothing.
func (s *state) export(keyID string, asked commands.TransferExport, now time.Time) (_ []events.Data, left api.TransferFile, err error) {
	operator, err := s.Authorize(keyID, reconcile, now)
	if err != nil {
		return nil, left, err
	}
	exported := &events.TransfersExported{By: operator.Actor(), FileID: asked.FileID, Version: cmp.Or(asked.Version, pain001.Version9)}
	exported.Tenant, err = commands.Page{Tenant: asked.Tenant}.TenantFor(operator.Tenant)
	switch known := s.bank.files[asked.FileID]; {
	case err != nil:
		return nil, left, err
	case !fileID.MatchString(asked.FileID):
		return nil, left, api.CodeInvalid.Problemf("file_id must be 1 to 35 letters, digits and hyphens")
	case exported.Version != pain001.Version3 && exported.Version != pain001.Version9:
		return nil, left, api.CodeInvalid.Problemf("version must be 3 or 9")
	case known != nil && (!policy.IsUnsetOr(exported.Tenant, known.Tenant) || cmp.Or(asked.Version, known.Version) != known.Version):
		return nil, left, api.CodeConflict.Problemf("this file_id was used for another tenant or version")
	case known != nil:
		return nil, left, nil
	}
	for _, t := range s.bank.listed {
		switch {
		case !t.transfer.isPending() || !policy.IsUnsetOr(exported.Tenant, t.Tenant) || s.tokens[t.Nonce] == nil:
		case s.isHeldBack(t):
			left.Held++
		case len(exported.Nonces) == MaxTransfersInFile:
			left.Remaining++
		default:
			exported.Nonces = append(exported.Nonces, t.Nonce)
		}
	}
	if exported.Nonces == nil {
		return nil, left, nil
	}
	return []events.Data{exported}, left, nil
}

// isHeldBack is also true if the policy no longer has the account, which may have been found to be a fraud's.
// A missing charge holds nothing back, since the transfer may be that very charge.
// One from before a loss is held back for good, since it may have gone to the bank in a file that the log has forgotten.
func (s *state) isHeldBack(t *token) bool {
	return t.precedesLoss || len(t.task.Exceptions) > t.task.Missing || s.Stopping(t.call) != nil || !slices.Contains(s.Policy.Route(t.MerchantID).Accounts, t.transfer.Payee.ID)
}

// cancel frees a transfer's amount, which is safe only while it is in no file.
func (s *state) cancel(keyID, nonce string, now time.Time) ([]events.Data, error) {
	operator, err := s.Authorize(keyID, reconcile, now)
	if err != nil {
		return nil, err
	}
	switch t, _ := s.visible(keyID, nonce, now); {
	case t == nil || t.transfer == nil:
		return nil, api.CodeNotFound.Problemf("this key can see no transfer with this nonce")
	case t.transfer.cancelled:
		return nil, nil
	case t.transfer.fileID != "":
		return nil, api.CodeConflict.Problemf("this transfer is in the file %s, so only the bank can stop it", t.transfer.fileID)
	default:
		return []events.Data{
			&events.UseEnded{TokenRef: t.TokenRef, UseID: t.transfer.UseID, VoidedMinor: t.transfer.AmountMinor, By: operator.Actor()},
			&events.TokenRevoked{TokenRef: t.TokenRef, By: operator.Actor()},
		}, nil
	}
}

func (s *state) describeTransfer(t *token) api.Transfer {
	made := t.transfer
	shown := api.Transfer{
		Nonce: t.Nonce, Status: api.TransferPending, Tenant: t.Tenant, TaskID: t.TaskID, MerchantID: t.MerchantID, IBAN: made.Payee.ID,
		AmountMinor: made.AmountMinor, Currency: t.Currency, CreatedAt: made.createdAt, FileID: made.fileID,
	}
	switch {
	case made.cancelled:
		shown.Status = api.TransferCancelled
	case made.fileID != "":
		shown.Status = api.TransferExported
	case s.isHeldBack(t):
		shown.Status = api.TransferHeld
	}
	return shown
}

func (s *state) listTransfers(keyID string, filter commands.TaskPage, now time.Time) (api.List[api.Transfer], error) {
	page, err := list(s, keyID, filter, now, s.bank.listed, func(t *token) string { return string(s.describeTransfer(t).Status) }, s.describeTransfer)
	return page, cmp.Or(err, filter.CheckStatus(
		string(api.TransferPending), string(api.TransferHeld), string(api.TransferExported), string(api.TransferCancelled)))
}
