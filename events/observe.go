package events

import "github.com/remit-gateway/remit/api"

// ObserveEnding warns that an entry under the policy's observe will soon end. It comes a day before the end, or halfway
// through an entry that lasts less than two days. It does not change the registry version.
type ObserveEnding struct {
	api.Observe
}

// ObserveEnded records that an entry under the policy's observe is no longer in effect. Another entry may still cover the
// same keys. It does not change the registry version.
type ObserveEnded struct {
	api.Observe
	// Early is true if a change of the policy ended the entry before Until. By is then the operator who made the change.
	Early bool  `json:"early,omitzero"`
	By    Actor `json:"by,omitzero"`
}

// Type returns "remit.observe.ending.v1".
func (*ObserveEnding) Type() string { return "remit.observe.ending.v1" }

// Type returns "remit.observe.ended.v1".
func (*ObserveEnded) Type() string { return "remit.observe.ended.v1" }
