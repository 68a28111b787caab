package policy

import "github.com/remit-gateway/remit/api"

// DirectRail is for merchants who redeem tokens at Remit, which is all who are no payee of another rail.
type DirectRail struct {
	// How long a use of a token may go without a charge before Remit raises a missing_charge exception. The default is
	// 7d.
	SettlementDeadline Duration `json:"settlement_deadline,omitzero"`
}

func (r *DirectRail) section() RailSection {
	section := RailSection{Rail: api.RailDirect, SettlementDeadline: 7 * day}
	if r != nil {
		section.setDeadline(r.SettlementDeadline)
	}
	return section
}
