package audit

import (
	"cmp"
	"context"
	"crypto/x509"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/logkeys"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/services/audit/internal/projection"
)

var (
	auditTenant = catalog.Need{Scope: scope.AdminAudit}
	auditAll    = catalog.Need{Scope: scope.AdminAudit, Global: true}
)

// Settings is what operators can tune.
type Settings struct {
	// CheckpointInterval is the longest that a commit stays unsigned.
	CheckpointInterval time.Duration
	// DeliveryPatience is how long a webhook is tried.
	DeliveryPatience time.Duration
	// DSN reaches ClickHouse as a user who owns the remit database.
	DSN string
	// Trusted, if set, holds the authorities of its certificate.
	Trusted *x509.CertPool
	// QueryDSN, if set, is the user who runs analysts' SQL.
	QueryDSN string
}

// Config is what audit needs.
type Config struct {
	service.Platform
	Settings
	// Keys signs the log.
	Keys *logkeys.Keys
	// Engine is set if ClickHouse is the embedded one.
	Engine projection.Engine
	// LostEventsDir takes the events that ClickHouse has and the log does not.
	LostEventsDir string
}

type audit struct {
	Config
	*runner.Runner[*state]
	projector      *projection.Projector
	views, analyst reader
	readers        tenantReaders
}

// New returns the service. It does not need ClickHouse to be up.
func New(config Config) (service.Service, error) {
	owner, ownerErr := projection.Connect(config.DSN, "", config.Trusted) // the database may not exist yet
	views, viewsErr := projection.Connect(config.DSN, "", config.Trusted)
	analyst, analystErr := projection.Connect(cmp.Or(config.QueryDSN, config.DSN), projection.Database, config.Trusted)
	if err := cmp.Or(ownerErr, viewsErr, analystErr); err != nil {
		return nil, err
	}
	a := &audit{
		Config: config,
		Runner: service.NewRunner(config.Platform, events.Audit, func() *state { return newState(config.Settings, config.Keys) }),
	}
	a.projector = projection.New(projection.Config{
		Log: config.Log, Conn: owner, DSN: config.DSN, RegistryAt: a.registryAt, Engine: config.Engine, LostEventsDir: config.LostEventsDir,
	})
	a.views, a.analyst = reader{a.projector.NewReader(views)}, reader{a.projector.NewReader(analyst)}
	return a, nil
}

func (a *audit) Run(ctx context.Context, started func()) error {
	defer a.projector.Conn.Close()
	defer a.views.conn.Close()
	defer a.analyst.conn.Close()
	return service.Parts{
		Runner: a.Runner, Prepare: a.handOver, Workers: []func(context.Context) error{a.projector.Run, a.sendWebhooks, a.sweepPayloads, a.countFailures}, Finish: a.signLast,
		Routes: []bus.Route{
			commands.ListRuns.Handle(a.listRuns), commands.GetTrail.Handle(a.getTrail), commands.Query.Handle(a.query),
			commands.Checkpoint.Handle(a.checkpoint), commands.GetLogKey.Handle(a.getLogKey),
			commands.GetReport.Handle(a.getReport), commands.GetEvidence.Handle(a.getEvidence),
			commands.GetProjection.Handle(a.getProjection), commands.Rebuild.Handle(a.rebuild),
			commands.GetPayload.Handle(a.getPayload), commands.Erase.Handle(a.erase), commands.GetFailures.Handle(a.getFailures),
			commands.LocateCall.Handle(a.locateCall),
		},
	}.Run(ctx, a.Platform, started)
}

func (a *audit) registryAt(ctx context.Context, position uint64) (*catalog.Catalog, error) {
	var changes []uint64
	registry, err := runner.Look(ctx, a.Runner, func(s *state, _ time.Time) (registry *catalog.Catalog, _ error) {
		registry, changes = s.registryAt(position)
		return registry, nil
	})
	if err != nil {
		return nil, err
	}
	return registry, a.Log.ReadAt(ctx, changes, registry.Observe)
}

// handOver returns once the log is under the newest key, and the state has read that back.
func (a *audit) handOver(ctx context.Context) error {
	return a.DoUntil(ctx, func(s *state, _ time.Time) ([]events.Data, error) { return s.handOver() }, (*state).isHandedOver)
}

// signLast leaves no unsigned commits behind, which could be altered unseen while Remit is stopped.
func (a *audit) signLast(ctx context.Context) error {
	_, err := runner.Change(ctx, a.Runner, func(s *state, _ time.Time) ([]events.Data, commands.SignedCheckpoint, error) {
		return s.checkpoint()
	})
	return err
}

func (a *audit) checkpoint(ctx context.Context, by commands.By[commands.None]) (commands.SignedCheckpoint, error) {
	return runner.Change(ctx, a.Runner, func(s *state, now time.Time) ([]events.Data, commands.SignedCheckpoint, error) {
		if _, err := s.Authorize(by.KeyID, auditAll, now); err != nil {
			return nil, commands.SignedCheckpoint{}, err
		}
		return s.checkpoint()
	})
}

func (a *audit) getLogKey(context.Context, commands.By[commands.None]) (key api.LogKey, err error) {
	err = a.Peek(func(s *state, _ time.Time) error {
		key = api.LogKey{VerifierKey: a.Keys.Newest, EarlierKeys: s.verifier.Handovers().EarlierKeys()}
		return nil
	})
	return key, err
}

func (a *audit) logPosition(ctx context.Context, keyID string) (uint64, error) {
	return runner.Look(ctx, a.Runner, func(s *state, now time.Time) (uint64, error) {
		_, err := s.Authorize(keyID, auditAll, now)
		return s.needsSigning, err
	})
}

func (a *audit) getProjection(ctx context.Context, by commands.By[commands.None]) (progress api.Projection, err error) {
	if progress.LogPosition, err = a.logPosition(ctx, by.KeyID); err == nil {
		progress.Position, err = a.projector.Position()
	}
	return progress, err
}

func (a *audit) rebuild(ctx context.Context, by commands.By[commands.None]) (progress api.Projection, err error) {
	if progress.LogPosition, err = a.logPosition(ctx, by.KeyID); err == nil {
		err = a.projector.Rebuild(ctx)
	}
	return progress, err
}

// viewer is a key that may read from ClickHouse, which now holds all that the log held when it asked.
type viewer struct {
	tenant                string
	actor                 events.Actor
	audits, readsPayloads bool
	now                   time.Time
}

func (a *audit) admit(ctx context.Context, keyID string, need catalog.Need, page commands.Page) (viewer, error) {
	var (
		position  uint64
		keyTenant string
	)
	admitted, err := runner.Look(ctx, a.Runner, func(s *state, now time.Time) (viewer, error) {
		key, err := s.Authorize(keyID, need, now)
		if err != nil {
			return viewer{}, err
		}
		tenant, err := page.TenantFor(key.Tenant)
		position, keyTenant = s.needsSigning, key.Tenant
		scopes := s.Scopes(key)
		return viewer{tenant: tenant, actor: key.Actor(), audits: scopes.Has(scope.AdminAudit), readsPayloads: scopes.Has(scope.AdminPayloads), now: now}, err
	})
	if err != nil {
		return viewer{}, err
	}
	if err := a.projector.Await(ctx, position); err != nil {
		return viewer{}, err
	}
	return admitted, a.readers.enter(ctx, keyTenant)
}

func (a *audit) query(ctx context.Context, by commands.By[api.Query]) ([]byte, error) {
	if _, err := a.admit(ctx, by.KeyID, auditAll, commands.Page{}); err != nil {
		return nil, err
	}
	claim := a.Memory.Claim(fair.Tenant(""))
	context.AfterFunc(ctx, claim.Release) // once the result has been encoded
	return a.analyst.query(ctx, by.Input, claim)
}

func (a *audit) listRuns(ctx context.Context, by commands.By[commands.RunFilter]) (api.List[api.Run], error) {
	who, err := a.admit(ctx, by.KeyID, auditTenant, by.Input.Page)
	if err != nil {
		return api.List[api.Run]{}, err
	}
	return a.views.runs(ctx, who.tenant, by.Input, who.now)
}

func (a *audit) locateCall(ctx context.Context, by commands.By[string]) ([]uint64, error) {
	who, err := a.admit(ctx, by.KeyID, catalog.Need{Scope: scope.AdminReconcile}, commands.Page{})
	if err != nil {
		return nil, err
	}
	call, err := a.views.loggedCall(ctx, who.tenant, by.Input)
	return call.positions, err
}

func (a *audit) getTrail(ctx context.Context, by commands.By[commands.RunPage]) (trail api.Trail, err error) {
	who, err := a.admit(ctx, by.KeyID, catalog.Need{}, by.Input.Page)
	if err != nil {
		return trail, err
	}
	participant := by.KeyID
	if who.audits {
		participant = ""
	}
	if trail.Run, err = a.views.run(ctx, who.tenant, by.Input.RunID, participant); err != nil {
		return trail, err
	}
	calls, err := a.views.calls(ctx, &trail.Run, by.Input.Page)
	trail.NextCursor = calls.NextCursor
	if err == nil {
		trail.Payments, err = a.views.payments(ctx, &trail.Run, calls.Items)
	}
	if err == nil && who.audits {
		err = a.addNotes(ctx, who, &trail.Run, calls.Items)
	}
	for _, call := range calls.Items {
		if call.correction.By != "" {
			call.Correction = &call.correction
		}
		trail.Calls = append(trail.Calls, call.Call)
	}
	return trail, err
}
