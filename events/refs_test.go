package events

import (
	"reflect"
	"testing"
)

// The projection labels each row with RefOf. A row without its tenant would be hidden from that tenant's analysts, and a
// row without its run would be missing from the run's trail.
func TestRefOfFindsTheTenantRunAndCallOfEveryEvent(t *testing.T) {
	for _, data := range Types() {
		got := func(name string) string { return reflect.ValueOf(RefOf(data)).Elem().FieldByName(name).String() }
		for _, name := range []string{"Tenant", "RunID", "CallID"} {
			if field := reflect.ValueOf(data).Elem().FieldByName(name); field.IsValid() {
				field.SetString("value")
				if got(name) != "value" {
					t.Errorf("RefOf(%s).%s = %q; want the event's own value", data.Type(), name, got(name))
				}
			}
		}
	}
}
