package audit

import (
	"time"
	"unicode/utf8"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/audit/internal/books"
	"github.com/remit-gateway/remit/services/audit/internal/queries"
)

// maxJournalChunkBytes keeps a chunk within one event, even if JSON escapes every character of it.
const maxJournalChunkBytes = events.MaxDataBytes / 8

var (
	needClose    = catalog.Need{Scope: scope.AdminReconcile}
	errOvertaken = api.CodeConflict.Problemf("another closing was recorded meanwhile; try again")
)

// closingPlan is what the state knows when a closing begins. The closing covers the log up to that moment, however far
// the log and ClickHouse move while its costs are added up.
type closingPlan struct {
	queries.OpenPeriods
	root            events.Hash
	accounting      policy.Accounting
	registryVersion uint64
	tenantsLeftOut  int
	// earlierClosings is how many closings the log had.
	earlierClosings int
	// done is set if the month is closed already. Nothing else is then.
	done *closing
}

// authorizeClosings checks that a key may read closings. It returns the tenant that the request is about, or "" for all.
func (s *state) authorizeClosings(keyID, asked string, now time.Time) (tenant string, err error) {
	key, err := s.ActiveKey(keyID, now)
	if err != nil {
		return "", err
	}
	if !s.Allows(key, scope.AdminReconcile) && !s.Allows(key, scope.AdminAudit) {
		return "", api.CodeForbidden.Problemf("this needs a key with the scope %s or %s", scope.AdminReconcile, scope.AdminAudit)
	}
	return catalog.VisibleTenant(key.Tenant, asked)
}

// findClosing returns a closed month that a key may read.
func (s *state) findClosing(keyID string, name commands.MonthName, now time.Time) (closing, error) {
	tenant, month, err := s.resolveMonth(keyID, name, now)
	if err != nil {
		return closing{}, err
	}
	if found, ok := s.closings.find(tenant, month); ok {
		return found, nil
	}
	if month <= s.closings.lastClosed(tenant) {
		return closing{}, api.CodeNotFound.Problemf("%s", s.explainLock(month))
	}
	return closing{}, api.CodeNotFound.Problemf("%s is not closed for %s", month, describeTenant(tenant))
}

func (s *state) resolveMonth(keyID string, name commands.MonthName, now time.Time) (tenant string, month books.Month, err error) {
	tenant, err = s.authorizeClosings(keyID, name.Tenant, now)
	if err != nil {
		return "", "", err
	}
	month, err = books.ParseMonth(name.Month)
	return tenant, month, err
}

// explainLock says why a month is locked although it has no statement for the tenant that was asked about.
func (s *state) explainLock(month books.Month) string {
	if _, forAll := s.closings.find("", month); forAll {
		return string(month) + " was closed for all tenants at once, so its statement needs a key with no tenant, and no tenant in the request"
	}
	return string(month) + " had no costs, and was locked without a statement when a later month was closed"
}

func describeTenant(tenant string) string {
	if tenant == "" {
		return "all tenants"
	}
	return tenant
}

// planClosing checks that a month can be closed, and fixes the position that the closing covers.
func (s *state) planClosing(keyID string, name commands.MonthName, now time.Time) (closingPlan, error) {
	tenant, month, err := s.resolveMonth(keyID, name, now)
	if err != nil {
		return closingPlan{}, err
	}
	if done, ok := s.closings.find(tenant, month); ok {
		return closingPlan{done: &done}, nil
	}
	lastClosed := s.closings.lastClosed(tenant)
	switch {
	case tenant != "" && !s.Policy.Tenants[tenant]:
		return closingPlan{}, catalog.ErrNoSuchTenant
	case now.Before(month.End()):
		return closingPlan{}, api.CodeConflict.Problemf("%s has not ended; it can be closed from %s", month, month.End().Format(time.RFC3339))
	case month <= lastClosed:
		return closingPlan{}, api.CodeConflict.Problemf("%s", s.explainLock(month))
	}
	log := s.verifier.Checkpoint()
	plan := closingPlan{
		OpenPeriods:     queries.OpenPeriods{Tenant: tenant, After: lastClosed, Through: month, Position: log.Size},
		root:            log.Root,
		accounting:      s.Policy.Document.Accounting,
		registryVersion: s.Version,
		earlierClosings: len(s.closings.stored),
	}
	if tenant == "" {
		plan.tenantsLeftOut = s.closings.countClosedAlone(month)
	}
	return plan, nil
}

// closeMonth returns the events that store a journal and lock its month. The draft must have been made from the plan.
// The statement comes last, so a month is never locked without its journal.
func (s *state) closeMonth(
	keyID string, request api.CloseRequest, plan *closingPlan, draft *api.ClosingPreview, now time.Time,
) ([]events.Data, error) {
	key, err := s.Authorize(keyID, needClose, now)
	open := api.CountOpen(draft.Open)
	switch {
	case err != nil:
		return nil, err
	case s.closings.decidedSince(plan.earlierClosings, plan.Tenant):
		return nil, errOvertaken
	case request.JournalSHA256 != "" && request.JournalSHA256 != draft.JournalSHA256:
		return nil, api.CodeConflict.Problemf("the journal of %s has changed since the preview, so nothing was closed; review it again", draft.Month)
	case open > 0 && !request.AllowOpen:
		return nil, api.CodeConflict.Problemf("%s has open items (%d), so nothing was closed; settle them, or close it with allow_open "+
			"(or --allow-open), and what they cost later becomes an adjustment", draft.Month, open)
	}
	statement := events.Statement{
		Month:           draft.Month,
		Tenant:          plan.Tenant,
		TenantsLeftOut:  plan.tenantsLeftOut,
		By:              key.Actor(),
		ClosedAt:        now,
		LogPosition:     plan.Position,
		LogRoot:         plan.root.String(),
		RegistryVersion: plan.registryVersion,
		Totals:          draft.Totals,
		Open:            draft.Open,
		JournalSHA256:   draft.JournalSHA256,
	}
	closed, err := statement.Sign(s.keys.Signer(), s.keys.Newest)
	if err != nil {
		return nil, err
	}
	return append(journalChunks(draft), closed), nil
}

// journalChunks cuts a journal into events, between its characters.
func journalChunks(draft *api.ClosingPreview) (chunks []events.Data) {
	for rest := draft.Journal; rest != ""; {
		size := min(len(rest), maxJournalChunkBytes)
		for size < len(rest) && !utf8.RuneStart(rest[size]) {
			size--
		}
		chunks = append(chunks, &events.JournalChunk{Month: draft.Month, Tenant: draft.Tenant, Index: len(chunks), Text: rest[:size]})
		rest = rest[size:]
	}
	return chunks
}
