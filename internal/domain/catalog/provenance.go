package catalog

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// ProvenanceOf says how the names of a recorded call are known. Earlier releases did not mark a relayed name, which would
// then pass for one that the key states. So a call without marks is compared with its key, which may be nil.
func (s Snapshot) ProvenanceOf(key *Key, call *events.Call) api.Provenance {
	isMarked := call.Asserted != events.Asserted{} || call.Relayed != events.Relayed{}
	if isMarked || key == nil || key.suppliedNames(call) == (events.Asserted{}) {
		return call.Provenance()
	}
	marked := *call
	s.MarkNames(key, &marked)
	return marked.Provenance()
}
