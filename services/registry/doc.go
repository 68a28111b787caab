// Package registry is the service that owns the policy, the keys and the freezes. Each change to them is an event with
// a new registry version.
//
// The gateway sends it operators' commands. It is not on the path of an intent: every other service folds the
// registry's events into its own catalog.Catalog, and checks keys and policies there.
//
// state.go folds events, and history.go remembers where past policies are in the log. The rules are pure:
//
//   - apply.go applies a policy, with diff.go, bind.go and asserted_names.go.
//   - observe.go starts and ends observing, observe_stale.go keeps an old file from undoing that, and
//     observe_notices.go has the events that say when it ends.
//   - create_key.go and no_stronger.go create a key that is no stronger than its creator.
//   - delegate.go creates and lists the keys of sub-agents, and delegation_quota.go limits their number.
//   - issue_key.go gives keys to whom an identity provider vouches for, with user_names.go and revoked_identities.go.
//   - admit_to_console.go finds the key of someone who has signed in to the console.
//   - root_key.go, list_keys.go, revoke_key.go, revoke_user.go, confirm_key.go and sign_out.go manage keys.
//   - forget_keys.go removes expired keys from every service's memory.
//   - access.go says who could call a tool or act in a person's name, with internal/access.
//   - freeze.go sets, lifts and lists freezes.
//   - connections.go opens and closes people's connections to MCP servers, and lets one gateway at a time refresh them.
//
// service.go connects the registry to the bus, and the files whose names end in _handler.go take its commands.
// observe_worker.go keeps the metrics of observing.
package registry
