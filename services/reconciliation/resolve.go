package reconciliation

import (
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// maxNoteBytes limits the note with which an operator resolves an exception.
//
//remit:limit Reconciliation | bytes | A note on an exception
const maxNoteBytes = 10_000

// needReconcile is what a key needs to send records or to resolve exceptions.
var needReconcile = catalog.Need{Scope: scope.AdminReconcile}

// findException returns a copy of an exception, if the key may resolve it.
func (s *state) findException(keyID, exceptionID string, now time.Time) (exception, error) {
	operator, err := s.Authorize(keyID, needReconcile, now)
	if err != nil {
		return exception{}, err
	}
	found := s.exceptions.byID[exceptionID]
	if found == nil || !operator.Sees(found.Tenant) {
		return exception{}, api.CodeNotFound.Problemf("this key can see no exception with the id %.60q", exceptionID)
	}
	return *found, nil
}

// recordOf returns the booked record that an exception is about, or nil if it has none that can still be withdrawn.
func (s *state) recordOf(e *exception) *events.SettlementRecorded {
	if t := s.tokenFor(sender{tenant: e.Tenant}, e.Nonce); t != nil && e.RunID == t.RunID && e.Tenant == t.Tenant {
		at := slices.IndexFunc(t.booked, func(recorded *events.SettlementRecorded) bool {
			isRefund := e.Kind == api.RefundAboveCharge && payment.IsRepayment(recorded.Record.Type)
			return recorded.ExceptionID == e.ExceptionID || (isRefund && recorded.Record.SettlementID == e.SettlementID)
		})
		if at >= 0 {
			return t.booked[at]
		}
	}
	charge := &events.Record{Settlement: api.Settlement{SettlementID: e.SettlementID, Type: api.Charge}}
	if found := s.entries.unmatched[keyOf(e.Tenant, e.Rail, charge)]; found != nil && found.ExceptionID == e.ExceptionID {
		return found.SettlementRecorded
	}
	return nil
}

// isOnlyRecord reports whether a record, which may be nil, has a token that has no other record in its direction.
func (s *state) isOnlyRecord(recorded *events.SettlementRecorded) bool {
	if recorded == nil || s.tokenOf(recorded) == nil {
		return false
	}
	return !slices.ContainsFunc(s.tokenOf(recorded).booked, func(other *events.SettlementRecorded) bool {
		return other != recorded && payment.IsIncoming(&other.Record.Settlement) == payment.IsIncoming(&recorded.Record.Settlement)
	})
}

// checkResolutions returns copies of the exceptions that a request names, each once, if the key may resolve them all
// in this way.
func (s *state) checkResolutions(keyID string, request api.Resolutions, now time.Time) (found []exception, err error) {
	_, err = s.Authorize(keyID, needReconcile, now)
	switch {
	case err != nil:
		return nil, err
	case strings.TrimSpace(request.Note) == "" || len(request.Note) > maxNoteBytes:
		return nil, api.CodeInvalid.Problemf("resolving an exception needs a note, of at most %d bytes", maxNoteBytes)
	case len(request.ExceptionIDs) == 0 || len(request.ExceptionIDs) > api.MaxResolutions:
		return nil, api.CodeInvalid.Problemf("exception_ids must list from 1 to %d exceptions", api.MaxResolutions)
	}
	for i, id := range request.ExceptionIDs {
		e, err := s.findException(keyID, id, now)
		switch {
		case err != nil:
			return nil, err
		case request.Duplicate && e.resolved == nil && s.recordOf(&e) == nil:
			return nil, api.CodeConflict.Problemf("the exception %s has no record that can be taken out of the books", id)
		case request.Duplicate && s.isOnlyRecord(s.recordOf(&e)):
			return nil, api.CodeConflict.Problemf("the record of %s is no duplicate, since its token has no other; if it is wrong, withdraw it", id)
		case !slices.Contains(request.ExceptionIDs[:i], id):
			found = append(found, e)
		}
	}
	return found, nil
}

// resolve returns the events that resolve exceptions, with the notes that have been stored for them. One that is already
// resolved keeps its note, but its record can still be taken out as a duplicate.
func (s *state) resolve(keyID string, request api.Resolutions, noteRefs map[string]string, now time.Time) (caused []events.Data, _ error) {
	found, err := s.checkResolutions(keyID, request, now)
	if err != nil {
		return nil, err
	}
	by := s.Key(keyID).Actor()
	withdrawn := map[*events.SettlementRecorded]bool{}
	for _, e := range found {
		if e.resolved == nil {
			caused = append(caused, e.resolution(by, noteRefs[e.ExceptionID]))
		}
		if recorded := s.recordOf(&e); request.Duplicate && recorded != nil && !withdrawn[recorded] {
			withdrawn[recorded] = true
			caused = append(caused, withdrawal(recorded, by, events.ReportedTwice))
		}
	}
	return caused, nil
}

// checkMatch returns a copy of the exception that a request names, and the token, if the key may match the two.
func (s *state) checkMatch(keyID string, request commands.ExceptionMatch, now time.Time) (exception, *token, error) {
	e, err := s.findException(keyID, request.ExceptionID, now)
	if err != nil {
		return e, nil, err
	}
	t := s.tokenFor(sender{tenant: e.Tenant}, payment.CleanNonce(request.Nonce))
	switch {
	case len(request.Note) > maxNoteBytes:
		return e, nil, api.CodeInvalid.Problemf("a note has at most %d bytes", maxNoteBytes)
	case t == nil:
		return e, nil, api.CodeNotFound.Problemf("there is no token with this nonce that the exception's record can belong to")
	default:
		return e, t, nil
	}
}

// matchByHand returns the events that resolve the exception of a charge without a token, and book the charge to a
// token. It also returns the exception that the charge raises there, or nil. A retry causes nothing. The payee is
// the record's, if that is still kept.
func (s *state) matchByHand(
	keyID string, request commands.ExceptionMatch, noteRef, payee string, now time.Time,
) ([]events.Data, *api.Discrepancy, error) {
	e, t, err := s.checkMatch(keyID, request, now)
	if err != nil {
		return nil, nil, err
	}
	isThisRecord := func(recorded *events.SettlementRecorded) bool { return recorded.Record.SettlementID == e.SettlementID }
	if at := slices.IndexFunc(t.booked, isThisRecord); at >= 0 && e.resolved != nil {
		return nil, discrepancyOf(t.booked[at]), nil
	}
	earlier := s.recordOf(&e)
	if earlier == nil || earlier.CallID != "" {
		return nil, nil, api.CodeConflict.Problemf("only a charge that has no token can be matched, and this exception has no such record")
	}

	record := incoming{Record: earlier.Record, detailsRef: earlier.DetailsRef}
	record.Nonce, record.TaskID, record.Payee = t.Nonce, "", payee
	record.Booking.CoversMinor = record.AmountMinor
	record.Booking.ThroughMinor = s.entries.seen[seenKey(&record.Booking, t.Nonce)] + record.AmountMinor
	by := s.Key(keyID).Actor()
	recorded := s.judge(sender{by: by, rail: earlier.Rail}, &record, t)
	recorded.ByHand = true
	caused := []events.Data{withdrawal(earlier, by, events.MatchedByHand), recorded}
	if t.reports.newMinor(&record.Record, record.AmountMinor) == 0 { // another source has reported it with the nonce
		caused[1], recorded.Message = repeated(recorded), ""
	}
	if e.resolved == nil {
		caused = slices.Insert(caused, 0, events.Data(e.resolution(by, noteRef)))
	}
	s.nameExceptions(caused, now)
	return caused, discrepancyOf(recorded), nil
}

func discrepancyOf(recorded *events.SettlementRecorded) *api.Discrepancy {
	if raised := exceptionOf(recorded); raised != nil {
		return &raised.Discrepancy
	}
	return nil
}
