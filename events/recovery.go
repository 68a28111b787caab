package events

// LogRecovered records that Remit continues after a loss of data. The commands `remit recover` and `remit restore`
// write it.
//
// Unless LogIsWhole is true, it suspends every key except the root key, and voids all earlier tokens, grants and
// permits.
type LogRecovered struct {
	Revision
	// Cause is damage or restore.
	Cause string `json:"cause"`
	// Kept is the last position that the log still has.
	Kept uint64 `json:"kept"`
	// Reached is the last position that the log is known to have had. The real loss may be greater.
	Reached uint64 `json:"reached"`
	// LogIsWhole is true if the log lost nothing, and only other streams did.
	LogIsWhole bool `json:"log_is_whole,omitzero"`
	// Streams names the other streams that have lost entries.
	Streams []string `json:"streams,omitempty"`
}

// KeyConfirmed reactivates a key that a recovery suspended.
type KeyConfirmed struct {
	Revision
	KeyID  string `json:"key_id"`
	Tenant string `json:"tenant,omitempty"`
}

// Type returns "remit.log.recovered.v1".
func (*LogRecovered) Type() string { return "remit.log.recovered.v1" }

// Type returns "remit.key.confirmed.v1".
func (*KeyConfirmed) Type() string { return "remit.key.confirmed.v1" }

// lossesIn returns the recoveries in a commit that were made after the log had lost commits.
func lossesIn(commit *Commit) (losses []*LogRecovered) {
	if commit.Writer() != Registry {
		return nil
	}
	// The error is ignored, so that a log with event types from a later version can still be verified.
	decoded, _ := commit.Events()
	for _, event := range decoded {
		if recovered, ok := event.Data.(*LogRecovered); ok && !recovered.LogIsWhole {
			losses = append(losses, recovered)
		}
	}
	return losses
}
