package arguments

import "testing"

func TestTheShapeOfJSONLeavesOutWhatIsInStrings(t *testing.T) {
	for text, want := range map[string]Shape{
		`{"a":[1,2],"b":{}}`:   {Objects: 2, Members: 2, Elements: 3},
		`{"{,:[":"{,:["}`:      {Objects: 1, Members: 1},
		`["\"{",{}]`:           {Objects: 1, Elements: 2},
		`["\\",{},"\\\"{",""]`: {Objects: 1, Elements: 4},
		`[{},"never ends, {`:   {Objects: 1, Elements: 2},
		`"`:                    {},
	} {
		if got := ShapeOf([]byte(text)); got != want {
			t.Errorf("%s: %+v, want %+v", text, got, want)
		}
	}
}
