package events

import (
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
)

// KeyChain says through which delegations a sub-agent's key came to be. It is zero for any other key. Its lists are
// strings, so that calls can be compared with ==.
type KeyChain struct {
	// Ancestors has one key id on each line, from the top key, which an operator created, down to the parent.
	Ancestors string `json:"ancestors"`
	// SubAgents has on each line the name that the ancestor on the same line gave to its child. So the last is the name
	// of the key that makes the call. These names grant nothing.
	SubAgents string `json:"sub_agents"`
}

// chainSeparator joins the entries of a KeyChain. No identifier can contain it.
const chainSeparator = "\n"

// Extend returns the chain of a sub-agent whose parent has the chain c.
func (c KeyChain) Extend(parentKeyID, subAgent string) KeyChain {
	if c.Ancestors == "" {
		return KeyChain{Ancestors: parentKeyID, SubAgents: subAgent}
	}
	return KeyChain{Ancestors: c.Ancestors + chainSeparator + parentKeyID, SubAgents: c.SubAgents + chainSeparator + subAgent}
}

// HasAncestor reports whether the key with this id is among the ancestors.
func (c KeyChain) HasAncestor(keyID string) bool {
	return c.Ancestors != "" && slices.Contains(strings.Split(c.Ancestors, chainSeparator), keyID)
}

// IsDelegated reports whether a sub-agent's key makes the call.
func (c *Call) IsDelegated() bool { return c.Chain.Ancestors != "" }

// TopKeyID returns the key at the top of the call's chain, or the call's own key if it is not delegated. Whatever is
// counted or remembered for each key must use this id, so that a sub-agent gets no fresh count.
func (c *Call) TopKeyID() string {
	if !c.IsDelegated() {
		return c.KeyID
	}
	top, _, _ := strings.Cut(c.Chain.Ancestors, chainSeparator)
	return top
}

// Links returns the call's chain from the top key down to the call's own key, or nil if the call is not delegated.
func (c *Call) Links() []api.ChainLink {
	if !c.IsDelegated() {
		return nil
	}
	keyIDs := append(strings.Split(c.Chain.Ancestors, chainSeparator), c.KeyID)
	agents := append([]string{c.Verified().Agent}, strings.Split(c.Chain.SubAgents, chainSeparator)...)
	links := make([]api.ChainLink, min(len(keyIDs), len(agents)))
	for i := range links {
		links[i] = api.ChainLink{KeyID: keyIDs[i], Agent: agents[i]}
	}
	return links
}

// HasAgent reports whether an id is that of the call's agent, or of any sub-agent in its chain. Only a rule that
// restricts the call may use it.
func (c *Call) HasAgent(id string) bool {
	return id == c.Agent || (c.IsDelegated() && slices.Contains(strings.Split(c.Chain.SubAgents, chainSeparator), id))
}
