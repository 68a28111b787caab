package reconciliation

import (
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// maxNoteBytes limits the note with which an operator resolves an exception.
//
//remit:limit Reconciliation | bytes | A note on an exception
const maxNoteBytes = 10_000

// needReconcile is what a key needs to send records or to resolve exceptions.
var needReconcile = catalog.Need{Scope: scope.AdminReconcile}

// checkResolution returns a copy of the exception that a request names, if the key may resolve it with this note.
func (s *state) checkResolution(keyID string, request commands.ExceptionResolution, now time.Time) (exception, error) {
	operator, err := s.Authorize(keyID, needReconcile, now)
	if err != nil {
		return exception{}, err
	}
	if strings.TrimSpace(request.Note) == "" || len(request.Note) > maxNoteBytes {
		return exception{}, api.CodeInvalid.Problemf("resolving an exception needs a note, of at most %d bytes", maxNoteBytes)
	}
	found := s.exceptions.byID[request.ExceptionID]
	if found == nil || !operator.Sees(found.Tenant) {
		return exception{}, api.CodeNotFound.Problemf("this key can see no exception with this id")
	}
	return *found, nil
}

// resolve returns the event that resolves an exception with a note that has been stored. It causes nothing if the
// exception is already resolved.
func (s *state) resolve(keyID string, request commands.ExceptionResolution, noteRef string, now time.Time) ([]events.Data, error) {
	found, err := s.checkResolution(keyID, request, now)
	if err != nil || found.resolved != nil {
		return nil, err
	}
	return []events.Data{found.resolution(s.Key(keyID).Actor(), noteRef)}, nil
}
