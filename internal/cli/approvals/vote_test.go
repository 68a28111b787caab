package approvals

import "testing"

func TestAnEditGivesEachArgumentOneValue(t *testing.T) {
	for object, assignments := range map[string][]string{`{}`: {"to=a", "to=b"}, `{"to":"a"}`: {"to=b"}} {
		if changes, err := mergeChanges(object, assignments); err == nil {
			t.Errorf("%s and %v were merged into %s", object, assignments, changes)
		}
	}
}

func TestAnEditKeepsNumbersAsWrittenAndSetsStrings(t *testing.T) {
	changes, err := mergeChanges(`{"price": 1.50}`, []string{"copies=2", "note=a=b"})
	if want := `{"copies":"2","note":"a=b","price":1.50}`; err != nil || string(changes) != want {
		t.Errorf("got %s, %v; want %s", changes, err, want)
	}
}
