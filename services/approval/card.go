package approval

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/outbox"
	"github.com/remit-gateway/remit/services/approval/internal/channel"
)

// cardState tracks an approval's card: where it is, and how far it lags behind the approval.
type cardState struct {
	// channel and address say where the card is to be posted. They are empty if the approval policy used no channel
	// when the approval was opened.
	channel, address string
	// location is where the card has been posted. It is zero until then.
	location channel.Location

	// revision counts the changes to the approval that a card would show.
	revision int
	// nextRevision is the lowest revision that has been neither shown nor given up on.
	nextRevision int

	// partition is the outbox partition in which the card waits, or "" if it is not queued.
	partition string
	// failure says why the last delivery was given up on. A successful delivery clears it.
	failure string
}

func (c *cardState) isPosted() bool { return c.location.MessageID != "" }

// destination is the card's channel and address as the log has them, such as "slack:C012AB3CD".
func (c *cardState) destination() string { return c.channel + ":" + c.address }

// reviseCard notes that an approval has changed in a way that its card shows.
func (s *state) reviseCard(a *approval) {
	a.card.revision++
	s.queueCard(a)
}

// queueCard moves an approval's card to the outbox partition that it now belongs in, or out of the outbox. A card has at
// most one job, however many changes are waiting, because the job shows the approval as it is when the job runs.
func (s *state) queueCard(a *approval) {
	partition := a.cardPartition()
	if partition == a.card.partition {
		return
	}
	s.cards.Remove(a.card.partition, a.ApprovalID)
	a.card.partition = partition
	if partition != "" {
		s.cards.Add(outbox.Job[string]{ID: a.ApprovalID, Partition: partition, Value: a.card.channel})
	}
}

// cardPartition returns the outbox partition for the approval's card, or "" if there is nothing to deliver. An approval that
// ends before its card is posted gets no card. Updates have their own partition, so that the card of an ended approval
// loses its buttons promptly even when many new cards are waiting.
func (a *approval) cardPartition() string {
	switch {
	case a.card.address == "" || a.card.nextRevision > a.card.revision:
		return ""
	case a.card.isPosted():
		return "update " + a.card.destination()
	case a.endedAt.IsZero() && a.isVisible():
		return "post " + a.card.destination()
	default:
		return ""
	}
}

func (s *state) applyCardShown(a *approval, shown *events.ApprovalShown) {
	a.card.location = channel.Location{Conversation: shown.Channel, MessageID: shown.TS}
	a.card.nextRevision = shown.Revision + 1
	a.card.failure = ""
	s.queueCard(a)
}

// applyCardFailed gives up on the card's current revision. The next change to the approval queues the card again.
func (s *state) applyCardFailed(a *approval, failed *events.DeliveryFailed) {
	a.card.nextRevision = a.card.revision + 1
	a.card.failure = failed.Cause
	s.queueCard(a)
}

// cardFailed returns the event that gives up on delivering the approval's card.
func (a *approval) cardFailed(cause string) *events.DeliveryFailed {
	topic := "approval.card.post"
	if a.card.isPosted() {
		topic = "approval.card.update"
	}
	delivery := events.Delivery{ID: a.ApprovalID, Destination: a.card.destination(), Topic: topic, Tenant: a.Tenant}
	return &events.DeliveryFailed{Delivery: delivery, Cause: cause}
}

// handle returns the approval's id, followed by a slash and the number of edits if there have been any. Cards that are
// already posted hold handles, so the format must not change.
func (a *approval) handle() string {
	if a.editCount == 0 {
		return a.ApprovalID
	}
	return a.ApprovalID + "/" + strconv.Itoa(a.editCount)
}

// approvalIDOf returns the id of the approval that a handle refers to.
func approvalIDOf(handle string) string {
	id, _, _ := strings.Cut(handle, "/")
	return id
}

// newCard returns what a channel may show of an approval, given its description with payloads. A channel's server
// keeps what it is sent, so the card of an ended approval has no arguments, no memo, and no summary of sensitive ones.
func (v *view) newCard(described api.Approval) *channel.Card {
	card := &channel.Card{
		Approval:   described,
		Handle:     v.handle(),
		Revision:   v.card.revision,
		Subject:    described.Tool,
		Supporters: len(v.supporters),
		CanEdit:    len(v.editableArguments()) > 0,
		CanAsk:     !v.request.Call.Metering.HidesArguments(),
	}
	card.RedactedArguments = nil
	if !card.Pending() {
		card.Memo, card.OrderReference = "", ""
	}
	switch {
	case !v.isForCall():
		card.Subject = "more budget"
	case v.isForPurchase():
		card.Subject = "a payment"
	case !card.Pending() && v.isSensitive():
		card.Summary = ""
	}
	if card.Pending() && v.hasArguments() && len(described.RedactedArguments) > 0 {
		remaining := maps.Clone(described.RedactedArguments)
		for _, name := range v.tool.VisibleArguments {
			if value, given := remaining[name]; given {
				card.Arguments = append(card.Arguments, argumentOf(name, value))
				delete(remaining, name)
			}
		}
		card.HiddenArguments = slices.Sorted(maps.Keys(remaining))
	}
	return card
}

// isSensitive reports whether the policy forbids logging the tool's arguments, or classifies them as restricted.
func (a *approval) isSensitive() bool {
	return a.tool != nil && (a.tool.Logging == policy.LogForbidden || a.tool.DataClassification.Restricted())
}
