package catalog

import (
	"slices"

	"github.com/remit-gateway/remit/events"
)

// endSecrets removes the secrets of a session that has ended. Their keys stay, since a person's sessions share them.
func (x *keyIndex) endSecrets(hashes []string) {
	for _, hash := range hashes {
		ended := x.renewals[hash]
		if ended == nil {
			continue
		}
		// dropRenewals takes a key's secrets from the front, so this one is moved there.
		held := x.renewalsOf[ended.KeyID]
		at := slices.IndexFunc(held, func(renewal *events.KeyRenewed) bool { return renewal.SecretSHA256 == hash })
		copy(held[1:], held[:at])
		held[0] = ended
		x.dropRenewals(ended.KeyID, 1)
	}
}
