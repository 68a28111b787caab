package events

import (
	"fmt"
	"strings"

	"github.com/remit-gateway/remit/api"
)

// LinksOf returns the chain of the sub-agent whose call an event judges. For any other event it returns nil.
func LinksOf(data Data) []api.ChainLink {
	if judgement, ok := data.(interface{ Links() []api.ChainLink }); ok {
		return judgement.Links()
	}
	return nil
}

// ChainKeys checks the chain of each sub-agent's call among the events against the events that created its keys: the
// first key must be one that an operator created, and each other key must have been delegated by the one before it, under
// the name that the chain gives. It returns the keys of all the chains, with each parent before its children.
func ChainKeys(all []Event) ([]*KeyCreated, error) {
	created := map[string]*KeyCreated{}
	for _, event := range all {
		if key, ok := event.Data.(*KeyCreated); ok {
			created[key.KeyID] = key
		}
	}
	var keys []*KeyCreated
	listed := map[string]bool{}
	for _, event := range all {
		parentKeyID := ""
		for _, link := range LinksOf(event.Data) {
			key := created[link.KeyID]
			if err := checkLink(link, key, parentKeyID); err != nil {
				return nil, fmt.Errorf("the chain of the call %s %w", RefOf(event.Data).CallID, err)
			}
			if !listed[key.KeyID] {
				listed[key.KeyID] = true
				keys = append(keys, key)
			}
			parentKeyID = key.KeyID
		}
	}
	return keys, nil
}

// checkLink compares a link of a chain with the creation of its key, which may be nil.
func checkLink(link api.ChainLink, key *KeyCreated, parentKeyID string) error {
	if key == nil {
		return fmt.Errorf("has the key %s, whose creation is missing", link.KeyID)
	}
	name, _, _ := strings.Cut(key.Agent, "@")
	if key.ParentKeyID != parentKeyID || (parentKeyID != "" && name != link.Agent) {
		return fmt.Errorf("does not agree with the creation of the key %s", link.KeyID)
	}
	return nil
}
