package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
)

// SettingsSubject is where NATS servers report their JetStream settings. The system account must export it.
const SettingsSubject = "$SYS.REQ.SERVER.PING.JSZ"

// ErrSyncUnknown means that no server reported whether it syncs.
var ErrSyncUnknown = errors.New("the NATS server does not show whether it has sync_interval: always; import " + SettingsSubject + " from its system account")

// CheckStream returns an error if a setting of the stream lets it lose or hide a commit that it has acknowledged.
func (j *Journal) CheckStream(replicas int) error {
	var problem string
	switch config := j.stream.CachedInfo().Config; {
	case config.Storage != jetstream.FileStorage || config.PersistMode != jetstream.DefaultPersistMode:
		problem = "acknowledges what is only in memory"
	case !config.DenyDelete || !config.DenyPurge || config.AllowRollup:
		problem = "allows deleting, purging or rolling up"
	case config.Retention != jetstream.LimitsPolicy || config.MaxAge > 0 || config.AllowMsgTTL || config.MaxMsgsPerSubject > 0:
		problem = "lets messages expire"
	case config.Discard != jetstream.DiscardNew:
		problem = "discards old messages when it is full"
	case config.AllowDirect:
		problem = "lets a replica that is behind say where it ends"
	case config.Replicas < replicas:
		problem = fmt.Sprintf("has %d of the %d replicas that nats_replicas asks for", config.Replicas, replicas)
	default:
		return nil
	}
	return fmt.Errorf("the stream %s could lose commits: it %s", Stream, problem)
}

// CheckServers returns an error unless every server that answers syncs each write. A server that is down is not
// checked.
func (j *Journal) CheckServers(ctx context.Context) error {
	const laterAnswerTimeout = 300 * time.Millisecond
	conn := j.js.Conn()
	answers, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return err
	}
	defer answers.Unsubscribe() //nolint:errcheck // it fails only if the connection is closed
	if err := conn.PublishRequest(SettingsSubject, answers.Subject, nil); err != nil {
		return err
	}
	verdict, timeout := ErrSyncUnknown, attemptTimeout
	for ctx.Err() == nil {
		var report struct {
			Server struct{ Name string }
			Data   struct {
				Disabled bool
				Config   struct {
					SyncAlways bool `json:"sync_always"`
				}
			}
		}
		answer, err := answers.NextMsg(timeout)
		if err != nil || json.Unmarshal(answer.Data, &report, json.MatchCaseInsensitiveNames(true)) != nil {
			return verdict
		}
		if !report.Data.Disabled && !report.Data.Config.SyncAlways {
			return fmt.Errorf("the NATS server %s lacks sync_interval: always, so a power cut could lose decisions", report.Server.Name)
		}
		// The number of servers is unknown, so the check passes once no more answers come.
		verdict, timeout = nil, laterAnswerTimeout
	}
	return ctx.Err()
}
