// Package catalog is the registry's state as any service learns it from the log: the policy, the keys and the freezes.
//
// The registry service decides every change, and appends it as an event. Every service, the registry included, folds
// those events into its own Catalog. So a service can check a key or a freeze without asking the registry, and all
// services agree at any position in the log. The package is pure. Package judge applies its contents to a call.
//
// catalog.go folds events, and says which judgements a change has made void. key.go has keys, call.go attributes a call
// to its key, and authorize.go checks what a key may do. freeze.go, revocation.go, sign_outs.go and recovery.go cover
// the ways in which access ends. delegation.go keeps a sub-agent's key within what its parent has. renewal.go has the
// short-lived secrets of an identity's key, and key_index.go stores the keys and forgets those that have ended.
package catalog
