package recovery_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/recovery"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/watermark"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/testbed"
)

// crashingJetStream cancels the context after a given number of changes to streams, as a crash would end the process.
type crashingJetStream struct {
	jetstream.JetStream
	changesLeft int
	crash       context.CancelFunc
}

func (f *crashingJetStream) change() {
	f.changesLeft--
	if f.changesLeft < 0 {
		f.crash()
	}
}

func (f *crashingJetStream) Publish(
	ctx context.Context, subject string, data []byte, options ...jetstream.PublishOpt,
) (*jetstream.PubAck, error) {
	f.change()
	return f.JetStream.Publish(ctx, subject, data, options...)
}

func (f *crashingJetStream) CreateStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	f.change()
	return f.JetStream.CreateStream(ctx, config)
}

func (f *crashingJetStream) UpdateStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	f.change()
	return f.JetStream.UpdateStream(ctx, config)
}

// damagedTarget has a log whose fourth commit was never written, and whose fifth revokes the key "leaver".
func damagedTarget(t *testing.T) recovery.Target {
	server := testbed.StartNATS(t)
	log := testbed.NewLog()
	folder := t.TempDir()
	server.Journal()
	log.Apply("{version: 1, tenants: [{tenant_id: acme}]}")
	log.CreateKey("leaver", api.Grant{Tenant: "acme"})
	log.CreateKey("stayer", api.Grant{Tenant: "acme"})
	log.CreateKey("lost", api.Grant{Tenant: "acme"})
	log.Append(events.Registry, &events.KeyRevoked{Revision: log.Revision(), KeyID: "leaver"})
	for _, commit := range append(log.Commits[:3], log.Commits[4]) {
		testbed.Must(server.JS.Publish(t.Context(), commit.Subject, commit.Bytes))
	}
	marks := testbed.Must(watermark.Open(folder))
	t.Cleanup(func() { _ = marks.Close() })
	return recovery.Target{
		JetStream:   server.JS,
		Folder:      folder,
		Marks:       marks,
		Revocations: testbed.Must(watermark.OpenRevocations(folder)),
		OpenLog:     func(context.Context) (*journal.Journal, error) { return server.Journal(), nil },
		OpenVaults:  func(context.Context) ([]*payloads.Vault, error) { return nil, nil },
	}
}

func TestARecoveryInterruptedAtAnyStepBlocksAStartAndCanBeRunAgain(t *testing.T) {
	for steps := 0; ; steps++ {
		target := damagedTarget(t)
		ctx, crash := context.WithCancel(t.Context())
		interrupted := target
		interrupted.JetStream = &crashingJetStream{target.JetStream, steps, crash}
		report, err := recovery.Recover(ctx, interrupted, false)
		finished := err == nil
		if !finished {
			if recovery.CheckFinished(target.Folder) == nil {
				t.Fatalf("after %d steps and %v, Remit could start", steps, err)
			}
			report = testbed.Must(recovery.Recover(t.Context(), target, false))
		}
		crash()

		setAside := string(testbed.Must(os.ReadFile(report.SetAside)))
		got := fmt.Sprint(report.Kept, report.Reached, report.Revoked, report.Suspended)
		if got != "3 4 [leaver] 1" || !strings.Contains(setAside, "key.revoked") {
			t.Errorf("after %d steps the report is %s, and this is set aside: %s", steps, got, setAside)
		}
		if _, err := recovery.Recover(t.Context(), target, false); !errors.Is(err, recovery.ErrNothingLost) {
			t.Errorf("after %d steps a further recovery ends with %v", steps, err)
		}
		if finished {
			return
		}
	}
}
