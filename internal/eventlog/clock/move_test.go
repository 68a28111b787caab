package clock

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/remit-gateway/remit/events"
)

// unmoved lists the times in events that no correction moves, because Remit's clock did not give them or nothing expires by them.
var unmoved = []string{
	"cost.corrected.Before.AllowedAt", // it finds a call by the time that the log states
	"budget.deferred.Opens.Flow.Labels.Time", "intent.cleared.Approval.Flow.Held.Labels.Time",
	"observe.ending.Observe.Until", "observe.ended.Observe.Until", // an operator gave them, and they identify the entry
	"month.closed.Statement.ClosedAt", // it is signed
	"clock.corrected.From", "clock.corrected.To", "clock.corrected.After",
	"budget.deferred.Opens.Extension.Budget.ResetsAt", "limit.warned.Budget.ResetsAt",
	"rail.reported.Record.Settlement.ChargedAt", "settlement.recorded.Record.Settlement.ChargedAt", "settlement.repeated.Record.Settlement.ChargedAt",
	"settlement.withdrawn.SettlementRecorded.Record.Settlement.ChargedAt",
}

// eachTime visits the times in a value, and makes what leads to them where that is missing.
func eachTime(value reflect.Value, path string, visit func(path string, at *time.Time)) {
	switch at, isTime := reflect.TypeAssert[*time.Time](value.Addr()); {
	case isTime:
		visit(path, at)
	case value.Kind() == reflect.Pointer:
		if value.IsNil() {
			value.Set(reflect.New(value.Type().Elem()))
		}
		eachTime(value.Elem(), path, visit)
	case value.Kind() == reflect.Slice:
		if value.Len() == 0 {
			value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		}
		eachTime(value.Index(0), path, visit)
	case value.Kind() == reflect.Struct:
		for i := range value.NumField() {
			if field := value.Type().Field(i); field.IsExported() {
				eachTime(value.Field(i), path+"."+field.Name, visit)
			}
		}
	}
}

func TestEveryTimeInAnEventIsMovedOrKnownToStay(t *testing.T) {
	stated := time.Date(2026, time.January, 30, 12, 0, 0, 0, time.UTC)
	for _, data := range events.Types() {
		each := func(of events.Data, visit func(string, *time.Time)) {
			eachTime(reflect.ValueOf(of).Elem(), events.Name(of), visit)
		}
		each(data, func(_ string, at *time.Time) { *at = stated })
		each(moveData(data, -time.Hour), func(path string, at *time.Time) {
			if stays := slices.Contains(unmoved, path); at.Equal(stated) != stays || (!stays && stated.Sub(*at) != time.Hour) {
				t.Errorf("%s is moved by %v; move it in moveData, or list it as unmoved", path, at.Sub(stated))
			}
		})
		each(data, func(path string, at *time.Time) {
			if !at.Equal(stated) {
				t.Errorf("%s is changed in the event that all services share", path)
			}
		})
	}
}

func TestNoDeadlineIsMovedPastTheTimeThatItStates(t *testing.T) {
	stated := time.Date(2026, time.January, 30, 12, 0, 0, 0, time.UTC)
	for _, data := range []events.Data{
		&events.KeyCreated{ExpiresAt: stated}, &events.TokenIssued{NotAfter: stated}, &events.BudgetReserved{ExpiresAt: stated},
		&events.BudgetDeferred{ExpiresAt: stated}, &events.ApprovalEnded{Grant: &events.Grant{UseBy: stated}},
	} {
		if moved := moveData(data, time.Hour); !reflect.DeepEqual(moved, data) {
			t.Errorf("%s becomes %+v", data.Type(), moved)
		}
	}
	if moved := moveData(new(events.KeyCreated), -time.Hour); !reflect.DeepEqual(moved, new(events.KeyCreated)) {
		t.Errorf("a key that never expires becomes %+v", moved)
	}
}
