package events

import (
	"reflect"
	"testing"
)

// A row without its tenant would be hidden from that tenant's analysts, and one without its run from the trail.
func TestEveryEventIsFiledUnderItsTenantRunAndCall(t *testing.T) {
	for _, data := range Types() {
		got := func(name string) string { return reflect.ValueOf(RefOf(data)).Elem().FieldByName(name).String() }
		for _, name := range []string{"Tenant", "RunID", "CallID"} {
			if field := reflect.ValueOf(data).Elem().FieldByName(name); field.IsValid() {
				if field.SetString("its own"); got(name) != "its own" {
					t.Errorf("%s is filed under the %s %q", data.Type(), name, got(name))
				}
			}
		}
	}
}
