package audit

import (
	"cmp"
	"context"
	"crypto/x509"
	"strings"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/logkeys"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/audit/internal/projection"
	"github.com/remit-gateway/remit/services/audit/internal/queries"
)

// Settings holds what operators can tune.
type Settings struct {
	// CheckpointInterval is the longest that a commit stays unsigned.
	CheckpointInterval time.Duration
	// DeliveryPatience is how long a webhook delivery is retried before it is given up.
	DeliveryPatience time.Duration
	// DSN reaches ClickHouse as a user that owns the remit database.
	DSN func() string
	// QueryDSN reaches ClickHouse as the user that runs analysts' SQL. If it is empty, DSN is used.
	QueryDSN func() string
	// Trusted returns the authorities that ClickHouse's certificate is checked against, or nil for the system's. It and
	// the DSNs are asked for each new connection.
	Trusted func() *x509.CertPool
}

// Config is what the service needs.
type Config struct {
	service.Platform
	Settings
	// Keys signs the log's checkpoints.
	Keys *logkeys.Keys
	// Engine is the embedded ClickHouse, or nil for an external server.
	Engine projection.Engine
	// LostEventsDir is where the events that ClickHouse has and the log does not are saved before a rebuild.
	LostEventsDir string
}

// audit is the service. Its handlers and workers are in the files named after them.
type audit struct {
	Config
	*runner.Runner[*state]
	projector *projection.Projector
	views     queries.Views
	analyst   queries.Analyst
	limiter   queries.TenantLimiter
}

// New returns the service. It does not need ClickHouse to be up.
func New(config Config) (service.Service, error) {
	// There are three pools, so that neither kind of reader can take the connections of the projector or of the other
	// kind. The first two name no default database, because the projector may not have created it yet.
	writerConn, writerErr := projection.Connect(config.DSN, "", config.Trusted)
	viewsConn, viewsErr := projection.Connect(config.DSN, "", config.Trusted)
	queryDSN := func() string { return cmp.Or(config.QueryDSN(), config.DSN()) }
	analystConn, analystErr := projection.Connect(queryDSN, projection.Database, config.Trusted)
	if err := cmp.Or(writerErr, viewsErr, analystErr); err != nil {
		return nil, err
	}
	a := &audit{
		Config: config,
		Runner: service.NewRunner(config.Platform, events.Audit, func() *state { return newState(config.Settings, config.Keys) }),
	}
	a.projector = projection.New(projection.Config{
		Log:           config.Log,
		Conn:          writerConn,
		OverHTTP:      strings.HasPrefix(config.DSN(), "http"),
		RegistryAt:    a.registryAt,
		Engine:        config.Engine,
		LostEventsDir: config.LostEventsDir,
	})
	a.views = queries.Views{Reader: a.projector.NewReader(viewsConn)}
	a.analyst = queries.Analyst{Reader: a.projector.NewReader(analystConn)}
	return a, nil
}

// Run implements service.Service.
func (a *audit) Run(ctx context.Context, started func()) error {
	defer a.projector.Conn.Close()
	defer a.views.Reader.Close()
	defer a.analyst.Reader.Close()
	return service.Parts{
		Runner:  a.Runner,
		Prepare: a.handOver,
		Routes: []bus.Route{
			commands.Checkpoint.Handle(a.checkpoint),
			commands.GetLogKey.Handle(a.getLogKey),
			commands.GetProjection.Handle(a.getProjection),
			commands.Rebuild.Handle(a.rebuild),
			commands.GetFailures.Handle(a.getFailures),
			commands.CheckWebhooks.Handle(a.doctor),
			commands.ListRuns.Handle(a.listRuns),
			commands.GetTrail.Handle(a.getTrail),
			commands.LocateCall.Handle(a.locateCall),
			commands.GetReport.Handle(a.getReport),
			commands.SuggestPolicy.Handle(a.suggestPolicy),
			commands.Query.Handle(a.query),
			commands.CompareBill.Handle(a.compareBill),
			commands.GetEvidence.Handle(a.getEvidence),
			commands.GetPayload.Handle(a.getPayload),
			commands.Erase.Handle(a.erase),
			commands.PreviewClosing.Handle(a.previewClosing),
			commands.Close.Handle(a.closeMonth),
			commands.ListClosings.Handle(a.listClosings),
			commands.GetStatement.Handle(a.getStatement),
			commands.GetJournal.Handle(a.getJournal),
		},
		Workers: []func(context.Context) error{a.projector.Run, a.sendWebhooks, a.exportFailureCount, a.sweepPayloads},
		Finish:  a.signFinalCheckpoint,
	}.Run(ctx, a.Platform, started)
}

// handOver hands the log over to the newest key if necessary, and waits until the state has read the handover back.
func (a *audit) handOver(ctx context.Context) error {
	return a.DoUntil(ctx, func(s *state, _ time.Time) ([]events.Data, error) { return s.handOver() }, (*state).isHandedOver)
}

// signFinalCheckpoint runs at shutdown. Commits that were left unsigned could be altered unnoticed while Remit is
// stopped.
func (a *audit) signFinalCheckpoint(ctx context.Context) error {
	_, err := runner.Change(ctx, a.Runner, func(s *state, _ time.Time) ([]events.Data, commands.SignedCheckpoint, error) {
		return s.checkpoint()
	})
	return err
}

// registryAt gives the projector the registry's state as it was at a position. Unless the projection is far behind, it
// reads only a few of the registry's own commits, and does not scan the log.
func (a *audit) registryAt(ctx context.Context, position uint64) (*catalog.Catalog, error) {
	var commits []uint64
	registry, err := runner.Read(ctx, a.Runner, func(s *state, _ time.Time) (registry *catalog.Catalog, _ error) {
		registry, commits = s.registryAt(position)
		return registry, nil
	})
	if err != nil {
		return nil, err
	}
	if registry == nil {
		registry = catalog.New()
		return registry, a.Log.Read(ctx, journal.Everything, 1, position, registry.Observe)
	}
	return registry, a.Log.ReadAt(ctx, commits, registry.Observe)
}
