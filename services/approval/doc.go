// Package approval is the service that asks people whether a call may run or a budget may grow, and records their
// votes, edits and questions.
//
// The ledger opens an approval by appending budget.deferred. People act on it through the gateway's API, or through a
// channel such as Slack, where the approval is shown as a card. The service ends each approval exactly once, with
// approval.ended, which authorization and the ledger read from the log. Arguments and people's text never go into the
// log: events hold only references to them in the payload store.
//
// The state and the rules are pure, and are given the time:
//
//	state.go      folds events into the state, and ends or forgets approvals when they are due
//	approval.go   one approval
//	action.go     the checks that every action of a person goes through
//	authorize.go  who may act on an approval, and who may see it
//	vote.go       approving, denying and bypassing
//	groups.go     approvers who count as members of a group, and telling people apart
//	edit.go       changing a call's arguments
//	ask.go        questions to the agent, and its answers
//	revoke.go     what the revocation of a key does to approvals and votes
//	list.go       finding approvals for a reader
//	describe.go   an approval as the API shows it
//	card.go       which cards need posting or updating, and what a card may show
//	channels.go   the list of channels
//
//	standing_vote.go      the terms on which votes approve further calls, and those that a quorum agrees on
//	standing.go           following, listing and withdrawing standing approvals, whose uses the ledger counts
//	standing_describe.go  a standing approval as the API shows it
//
// These files do the I/O:
//
//	service.go          connects the service to the bus
//	handlers.go         the commands that only read
//	action_handler.go   the commands by which a person acts
//	answer_handler.go   the command by which an agent answers a question
//	channel_handler.go  the actions that arrive through a channel
//	standing_handler.go the commands and channel actions for standing approvals
//	card_worker.go      posts and updates cards in the background
//
// Package internal/channel defines what a channel is, and says how to add one. Package internal/slack implements it.
package approval
