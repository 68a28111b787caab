// Package bank is the rail that turns a token into one credit transfer, to the account that the policy has for its
// merchant. Remit does not talk to a bank: an operator exports the pending transfers as a pain.001 file, and uploads
// that. The transfer's end-to-end id is the token's nonce, by which reconciliation finds it on a statement.
//
// The state and the rules do no I/O: bank.go folds the rail's events, and transfer.go, export.go, cancel.go, reject.go and
// list.go each have one command's rule. handlers.go answers the commands, and package pain001 writes the XML.
package bank

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// useID is the id of a token's one use on this rail.
const useID = string(api.RailBank)

// needReconcile is what a key needs to export or cancel transfers, and to import the bank's reports on them.
var needReconcile = catalog.Need{Scope: scope.AdminReconcile}

// Rail implements rail.Rail.
type Rail struct {
	rail.Base
	transfers map[string]*transfer // by nonce
	// listed holds the transfers in the order in which their tokens were issued. It is compacted lazily, so it may hold
	// some that are forgotten.
	listed []*transfer
	files  map[string]*file // by file id
}

// transfer is the accepted use of a token.
type transfer struct {
	*events.TokenUsed
	// sequence is the Sequence of its token.
	sequence  uint64
	createdAt time.Time
	// fileID is empty until the transfer is exported.
	fileID string
	// voided is true once an operator has cancelled the transfer or, if it is in a file, once the bank has rejected it.
	voided bool
	// reasonCode is the bank's reason for a rejection, if it gave one.
	reasonCode string
}

func (t *transfer) isPending() bool  { return t.fileID == "" && !t.voided }
func (t *transfer) isRejected() bool { return t.fileID != "" && t.voided }

// file is an exported pain.001 file. It never changes, so a handler may read it outside the state's lock.
type file struct {
	*events.TransfersExported
	createdAt time.Time
	transfers []*events.TokenUsed
	// debtor and payees are the policy's entries at the time of the export, the payees by merchant id. They supply the
	// BICs and the addresses, which are in no event about a payment.
	debtor policy.BankAccount
	payees map[string]policy.BankAccount
}

func stateOf(view rail.View) *Rail { return view.Rail(api.RailBank).(*Rail) }

func (*Rail) Traits() rail.Traits { return rail.Traits{Name: api.RailBank, SingleUse: true} }

func (*Rail) Serve(host *rail.Host) rail.Endpoints {
	h := NewHandler(host)
	return rail.Endpoints{Routes: []bus.Route{
		commands.Transfer.Handle(h.Transfer),
		commands.ListTransfers.Handle(h.List),
		commands.CancelTransfer.Handle(h.Cancel),
		commands.ExportTransfers.Handle(h.Export),
		commands.ReportTransfers.Handle(h.Report),
	}}
}

func (r *Rail) Init() {
	r.transfers = map[string]*transfer{}
	r.files = map[string]*file{}
}

func (r *Rail) Apply(event events.Event, view rail.View) {
	switch data := event.Data.(type) {
	case *events.TokenUsed:
		token := view.Token(data.Nonce)
		token.Unsent = true
		r.add(&transfer{TokenUsed: data, sequence: token.Sequence, createdAt: event.Time})
	case *events.UseEnded:
		if ended := r.transfers[data.Nonce]; ended != nil {
			ended.voided = true
			ended.reasonCode = data.ReasonCode
			view.Token(data.Nonce).ClearUnsent()
		}
	case *events.TransfersExported:
		r.applyExported(data, event.Time, view)
	}
}

func (r *Rail) add(added *transfer) {
	r.transfers[added.Nonce] = added
	at, _ := slices.BinarySearchFunc(r.listed, added, func(a, b *transfer) int { return cmp.Compare(a.sequence, b.sequence) })
	r.listed = slices.Insert(r.listed, at, added)
}

func (r *Rail) applyExported(exported *events.TransfersExported, now time.Time, view rail.View) {
	added := &file{TransfersExported: exported, createdAt: now, payees: map[string]policy.BankAccount{}}
	accounts := view.Registry().Policy.Rails.Bank
	for _, nonce := range exported.Nonces {
		if t := r.transfers[nonce]; t != nil {
			t.fileID = exported.FileID
			added.transfers = append(added.transfers, t.TokenUsed)
			view.Token(nonce).ClearUnsent()
			if payee := accounts.Payee(t.MerchantID); payee != nil {
				added.debtor = accounts.Debtor
				added.payees[t.MerchantID] = payee.BankAccount
			}
		}
	}
	r.files[exported.FileID] = added
}

// rejectedIn counts the transfers of a file that the bank has rejected.
func (r *Rail) rejectedIn(fileID string) (count int) {
	if exported := r.files[fileID]; exported != nil {
		for _, nonce := range exported.Nonces {
			if t := r.transfers[nonce]; t != nil && t.isRejected() {
				count++
			}
		}
	}
	return count
}

// Forget drops a token's transfer. A file is kept for at least as long as any of its transfers.
func (r *Rail) Forget(nonce string) {
	delete(r.transfers, nonce)
	if len(r.listed) <= 2*len(r.transfers) {
		return
	}
	r.listed = slices.DeleteFunc(r.listed, r.isForgotten)
	maps.DeleteFunc(r.files, func(_ string, f *file) bool {
		return !slices.ContainsFunc(f.Nonces, func(nonce string) bool { return r.transfers[nonce] != nil })
	})
}

func (r *Rail) isForgotten(t *transfer) bool { return r.transfers[t.Nonce] != t }
