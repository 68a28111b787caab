package approval

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/outbox"
	"github.com/remit-gateway/remit/services/approval/internal/channel"
)

const (
	// attemptTimeout limits one attempt to post or update a card.
	attemptTimeout = 20 * time.Second
	// maxRateLimitPause limits how long a partition is paused when a channel's server asks for a pause.
	maxRateLimitPause = 10 * time.Minute
	// maxLocationBytes limits the size of a card's location, which comes from a channel's server and goes into the log.
	maxLocationBytes = 300
	// recordTimeout limits how long a shutdown waits for a delivered card to be recorded.
	recordTimeout = time.Second
)

// cardJob is the delivery of one card. Its id is the approval's, and its value is the channel's name.
type cardJob = outbox.Job[string]

// cardWorker posts and updates the cards that the state has queued, and records how each delivery ended.
type cardWorker struct {
	svc *approvalService
	// channels is keyed by name.
	channels map[string]titledChannel
	// pausedUntil maps each partition that has been rate limited to the time.Time at which it may be used again.
	pausedUntil sync.Map
}

type titledChannel struct {
	channel.Channel
	title string
}

func newCardWorker(svc *approvalService) *cardWorker {
	return &cardWorker{svc: svc, channels: map[string]titledChannel{}}
}

// addChannel must be called before run.
func (w *cardWorker) addChannel(binding channel.Binding, ch channel.Channel) {
	w.channels[binding.Name] = titledChannel{Channel: ch, title: binding.Title}
}

func (w *cardWorker) run(ctx context.Context) error {
	dispatcher := &outbox.Dispatcher[string]{
		Name:           "approval_cards",
		RetryFor:       w.svc.DeliveryPatience,
		AttemptTimeout: attemptTimeout,
		Ready:          w.readyJobs,
		Wait:           w.waitForRateLimit,
		Deliver:        w.deliver,
		GiveUp:         w.giveUp,
	}
	return dispatcher.Run(ctx)
}

// readyJobs returns the jobs at the front of each partition, or none while the state is being rebuilt.
func (w *cardWorker) readyJobs() []cardJob {
	var jobs []cardJob
	_ = w.svc.Peek(func(s *state, _ time.Time) error {
		jobs = s.cards.Ready()
		return nil
	})
	return jobs
}

// deliver makes one attempt to show an approval as it is now. The text of its error may be written to the log.
func (w *cardWorker) deliver(ctx context.Context, job cardJob) error {
	// Do, unlike Peek, waits until what it has read is durable, so a card never shows a vote that could still be lost.
	var v *view
	err := w.svc.Do(ctx, func(s *state, now time.Time) ([]events.Data, error) {
		if a := s.byID[job.ID]; a != nil && a.card.partition == job.Partition {
			v = s.view(a, now)
		}
		return nil, nil
	})
	if err != nil || v == nil {
		return err
	}
	described, err := w.svc.describeWithPayloads(ctx, v)
	if err != nil {
		return errors.New("the payload store could not be read")
	}

	location, err := w.postOrUpdate(ctx, &v.card, v.newCard(described))
	if limited, ok := errors.AsType[*channel.RateLimitError](err); ok {
		w.pausedUntil.Store(job.Partition, time.Now().Add(min(limited.RetryAfter, maxRateLimitPause)))
	}
	if err != nil {
		return err
	}

	// The location is recorded even during a shutdown. Otherwise the next start would post the card a second time.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	shown := &events.ApprovalShown{
		ApprovalRef: v.ApprovalRef,
		Channel:     location.Conversation,
		TS:          location.MessageID,
		Revision:    v.card.revision,
	}
	return w.svc.Do(ctx, func(*state, time.Time) ([]events.Data, error) { return []events.Data{shown}, nil })
}

// postOrUpdate sends a card to its channel, and returns where the card is.
func (w *cardWorker) postOrUpdate(ctx context.Context, current *cardState, card *channel.Card) (channel.Location, error) {
	ch := w.channels[current.channel]
	if current.isPosted() {
		return current.location, ch.Update(ctx, current.location, card)
	}
	location, err := ch.Post(ctx, current.address, card)
	if err != nil {
		return location, err
	}
	if location.MessageID == "" || len(location.Conversation)+len(location.MessageID) > maxLocationBytes {
		return location, outbox.Permanent(errors.New("its answer does not say where the card is"))
	}
	location.Conversation = cmp.Or(location.Conversation, current.address)
	return location, nil
}

// waitForRateLimit returns once a job's partition is no longer paused.
func (w *cardWorker) waitForRateLimit(ctx context.Context, job cardJob) error {
	stored, _ := w.pausedUntil.Load(job.Partition)
	pausedUntil, _ := stored.(time.Time)
	select {
	case <-time.After(time.Until(pausedUntil)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// giveUp records that a card could not be delivered. The approval can still be decided through the API.
func (w *cardWorker) giveUp(ctx context.Context, job cardJob, cause string) error {
	title := w.channels[job.Value].title
	slog.Warn("gave up on a card in "+title+"; `remit approvals` still has it", "approval_id", job.ID, "cause", cause)
	return w.svc.Do(ctx, func(s *state, _ time.Time) ([]events.Data, error) {
		a := s.byID[job.ID]
		if a == nil || a.card.partition == "" {
			return nil, nil
		}
		return []events.Data{a.cardFailed(cause)}, nil
	})
}
