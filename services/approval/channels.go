package approval

import (
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/approval/internal/channel"
	"github.com/remit-gateway/remit/services/approval/internal/slack"
)

// channels lists every channel. An approval has at most one card, in the first channel that its approval policy uses.
var channels = []registration{
	{slack.Binding, func(s Settings, approvals channel.Approvals) channel.Channel { return slack.New(s.Slack, approvals) }},
}

// SlackSettings says how Slack is reached.
type SlackSettings = slack.Settings

// registration is a channel's binding to the policy, and its constructor.
type registration struct {
	channel.Binding
	new func(Settings, channel.Approvals) channel.Channel
}

// cardDestination returns the name of the channel in which an approval policy wants its cards, and the address there.
// Both are empty if it uses no channel.
func cardDestination(approvalPolicy *policy.ApprovalPolicy) (name, address string) {
	for _, registered := range channels {
		if address := registered.Address(approvalPolicy); address != "" {
			return registered.Name, address
		}
	}
	return "", ""
}

// channelAccount returns the channel through which a person acted, and their account id there. The id is empty if they
// acted through the API.
func channelAccount(person events.Person) (binding channel.Binding, account string) {
	for _, registered := range channels {
		if account := registered.Account(person); account != "" {
			return registered.Binding, account
		}
	}
	return channel.Binding{}, ""
}
