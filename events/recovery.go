package events

// LogRecovered records that Remit goes on after it has lost something. `remit recover` and `remit restore` write it.
//
// If LogIsWhole is not set, it suspends every key but the root key, and voids all earlier tokens, grants and permits.
type LogRecovered struct {
	Revision
	// Cause is damage or restore.
	Cause string `json:"cause"`
	// Kept is the last position that the log still has, and Reached the last that it is known to have had.
	// More may have been lost than Reached shows.
	Kept    uint64 `json:"kept"`
	Reached uint64 `json:"reached"`
	// LogIsWhole is set if only other streams have lost something.
	LogIsWhole bool `json:"log_is_whole,omitzero"`
	// Streams names the other streams that have lost entries.
	Streams []string `json:"streams,omitempty"`
}

// KeyConfirmed ends the suspension that a LogRecovered has put on a key.
type KeyConfirmed struct {
	Revision
	KeyID  string `json:"key_id"`
	Tenant string `json:"tenant,omitempty"`
}

func (*LogRecovered) Type() string { return "remit.log.recovered.v1" }
func (*KeyConfirmed) Type() string { return "remit.key.confirmed.v1" }

// lossesIn returns the recoveries in a commit that were made after the log had lost commits.
func lossesIn(commit *Commit) (losses []*LogRecovered) {
	if commit.Writer() != Registry {
		return nil
	}
	decoded, _ := commit.Events() // a verifier need not know every type of event
	for _, event := range decoded {
		if recovered, is := event.Data.(*LogRecovered); is && !recovered.LogIsWhole {
			losses = append(losses, recovered)
		}
	}
	return losses
}
