package election

import (
	"testing"

	"github.com/remit-gateway/remit/api"
)

func TestWhoShouldHoldTheLease(t *testing.T) {
	as := func(id string, role api.Role, term uint64) *heartbeat {
		return &heartbeat{Instance: api.Instance{ID: id, Role: role}, Term: term}
	}
	for name, c := range map[string]struct {
		own                  *heartbeat
		other                *heartbeat
		ready, trusted, want bool
	}{
		"a standby that hears nobody":                  {as("b", api.RoleStandby, 0), nil, true, true, true},
		"a standby that has not heard itself":          {as("b", api.RoleStandby, 0), nil, true, false, false},
		"one that is still reading":                    {as("b", api.RoleStarting, 0), nil, false, true, false},
		"beside an active one":                         {as("a", api.RoleStandby, 9), as("b", api.RoleActive, 1), true, true, false},
		"beside one that is taking over":               {as("a", api.RoleStandby, 0), as("b", api.RoleTakingOver, 1), true, true, false},
		"the first of two standbys":                    {as("a", api.RoleStandby, 0), as("b", api.RoleStandby, 0), true, true, true},
		"the second of them":                           {as("b", api.RoleStandby, 0), as("a", api.RoleStandby, 0), true, true, false},
		"beside one that is still reading":             {as("b", api.RoleStandby, 0), as("a", api.RoleStarting, 0), true, true, true},
		"the older of two active ones":                 {as("a", api.RoleActive, 1), as("b", api.RoleActive, 2), true, true, false},
		"the newer of them":                            {as("b", api.RoleActive, 2), as("a", api.RoleActive, 1), true, true, true},
		"the second of two with one term":              {as("b", api.RoleActive, 2), as("a", api.RoleActive, 2), true, true, false},
		"an active one that rebuilds, with a standby":  {as("a", api.RoleActive, 1), as("b", api.RoleStandby, 0), false, true, false},
		"an active one that rebuilds alone, or unsure": {as("a", api.RoleActive, 1), nil, false, false, true},
	} {
		var others []*heartbeat
		if c.other != nil {
			others = append(others, c.other)
		}
		if got := shouldHold(c.own, c.ready, c.trusted, others); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
