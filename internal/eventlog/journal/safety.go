package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
)

// SettingsSubject is where servers say how JetStream is set up. It belongs to the system account, which must export it.
const SettingsSubject = "$SYS.REQ.SERVER.PING.JSZ"

// ErrSyncUnseen means that no server would say whether it syncs.
var ErrSyncUnseen = errors.New("the NATS server does not show whether it has sync_interval: always; import " + SettingsSubject + " from its system account")

// CheckStream returns the first setting by which the stream could lose a commit that it has acknowledged, or hide one.
func (j *Journal) CheckStream(replicas int) error {
	var fault string
	switch config := j.stream.CachedInfo().Config; {
	case config.Storage != jetstream.FileStorage || config.PersistMode != jetstream.DefaultPersistMode:
		fault = "acknowledges what is only in memory"
	case !config.DenyDelete || !config.DenyPurge || config.AllowRollup:
		fault = "allows deleting, purging or rolling up"
	case config.Retention != jetstream.LimitsPolicy || config.MaxAge > 0 || config.AllowMsgTTL || config.MaxMsgsPerSubject > 0:
		fault = "lets messages expire"
	case config.Discard != jetstream.DiscardNew:
		fault = "discards old messages when it is full"
	case config.AllowDirect:
		fault = "lets a replica that is behind say where it ends"
	case config.Replicas < replicas:
		fault = fmt.Sprintf("has %d of the %d replicas that nats_replicas asks for", config.Replicas, replicas)
	default:
		return nil
	}
	return fmt.Errorf("the stream %s could lose commits: it %s", Stream, fault)
}

// CheckServers returns an error unless the servers sync each write. One that is down just now is not asked.
func (j *Journal) CheckServers(ctx context.Context) error {
	const forTheRest = 300 * time.Millisecond
	conn := j.js.Conn()
	answers, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return err
	}
	defer answers.Unsubscribe() //nolint:errcheck // it goes with its connection
	if err := conn.PublishRequest(SettingsSubject, answers.Subject, nil); err != nil {
		return err
	}
	for verdict, patience := ErrSyncUnseen, attemptTimeout; ctx.Err() == nil; verdict, patience = nil, forTheRest {
		var said struct {
			Server struct{ Name string }
			Data   struct {
				Disabled bool
				Config   struct {
					SyncAlways bool `json:"sync_always"`
				}
			}
		}
		answer, err := answers.NextMsg(patience)
		if err != nil || json.Unmarshal(answer.Data, &said, json.MatchCaseInsensitiveNames(true)) != nil {
			return verdict
		} else if !said.Data.Disabled && !said.Data.Config.SyncAlways {
			return fmt.Errorf("the NATS server %s lacks sync_interval: always, so a power cut could lose decisions", said.Server.Name)
		}
	}
	return ctx.Err()
}
