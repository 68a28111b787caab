// Package offline joins the rules of the registry, authorization, the ledger and the approval service over a log in
// memory. It is the scenario.System on which `remit policy test` plays its tests, and it needs no server, NATS, data
// folder or network. Each service's part is in its own offline.go.
package offline

import (
	"encoding/json"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scenario"
	"github.com/remit-gateway/remit/internal/eventlog/memlog"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/services/approval"
	"github.com/remit-gateway/remit/services/authorization"
	"github.com/remit-gateway/remit/services/ledger"
	"github.com/remit-gateway/remit/services/registry"
)

// Starter starts systems with the default settings. The zero value is ready to use. It is not safe for concurrent use.
type Starter struct {
	// catalogs holds each policy as it is once applied, so that it is loaded and compiled only once for all tests.
	catalogs map[*policy.Document]*catalog.Catalog
}

// Start returns a system in which a valid policy has been applied, and nothing else has happened.
func (s *Starter) Start(document *policy.Document, now time.Time) (scenario.System, error) {
	settings, err := config.Defaults()
	if err != nil {
		return nil, err
	}
	applied, err := s.apply(document)
	if err != nil {
		return nil, err
	}

	return join(memlog.New(now), applied, settings), nil
}

// join starts each service on a log, with its own copy of a catalog.
func join(log *memlog.Log, applied *catalog.Catalog, settings *config.Settings) *system {
	digester := keyring.NewDigester(keyring.History{{1}}) // the digests never leave the process, so the key is no secret
	keys := applied.Clone()
	return &system{
		log:      log,
		catalog:  keys,
		registry: registry.NewOffline(log, keys),
		authorization: authorization.NewOffline(log, applied.Clone(), authorization.Settings{
			RetryWindow: settings.RetryWindow, MaxIntents: settings.MaxIntents, PaymentMemory: settings.PaymentMemory,
		}, digester),
		ledger: ledger.NewOffline(log, applied.Clone(), ledger.Settings{
			RetryWindow: settings.RetryWindow, HoldGrace: settings.HoldGrace, RunIdle: settings.RunIdle, PaymentMemory: settings.PaymentMemory,
		}),
		approval: approval.NewOffline(log, applied.Clone(), digester),
	}
}

func (s *Starter) apply(document *policy.Document) (*catalog.Catalog, error) {
	if known := s.catalogs[document]; known != nil {
		return known, nil
	}
	applied, err := registry.OfflineCatalog(document)
	if err != nil {
		return nil, err
	}
	// A run of tests has the enforced policy and, in turn, copies of it that observe.
	const maxKept = 4
	if s.catalogs == nil || len(s.catalogs) == maxKept {
		s.catalogs = map[*policy.Document]*catalog.Catalog{}
	}
	s.catalogs[document] = applied
	return applied, nil
}

// system implements scenario.System.
type system struct {
	log *memlog.Log
	// catalog is the registry's own, and is only read here.
	catalog       *catalog.Catalog
	registry      *registry.Offline
	authorization *authorization.Offline
	ledger        *ledger.Offline
	approval      *approval.Offline
}

func (s *system) Wait(duration time.Duration) error         { return s.log.Wait(duration) }
func (s *system) CreateKey(grant api.Grant) (string, error) { return s.registry.CreateKey(grant) }

func (s *system) CreateMember(grant api.Grant, groups []string) (string, error) {
	return s.registry.CreateMember(grant, groups)
}

func (s *system) CreateKeyForPerson(workload, person api.Grant) (string, error) {
	return s.registry.CreateKeyForPerson(workload, person)
}

func (s *system) Delegate(parentKeyID string, request api.DelegationRequest) (string, error) {
	return s.registry.Delegate(parentKeyID, request)
}

func (s *system) OpenTask(task api.TaskRequest) error {
	return s.ledger.OpenTask(registry.OfflineRootKey, task)
}

func (s *system) Decide(keyID string, intent api.Intent) (api.Decision, error) {
	return s.authorization.Decide(keyID, intent)
}

func (s *system) Spend(keyID string, spend api.SpendRequest) (api.Decision, error) {
	return s.authorization.Spend(keyID, spend)
}

func (s *system) Complete(keyID string, report api.Completion) error {
	return s.ledger.Complete(keyID, report)
}

func (s *system) Vote(keyID, approvalID string, verdict api.VoteVerdict, changes json.RawMessage) error {
	return s.approval.Vote(keyID, approvalID, verdict, changes)
}

func (s *system) VoteStanding(keyID, approvalID string, terms api.StandingTerms) error {
	return s.approval.VoteStanding(keyID, approvalID, terms)
}

func (s *system) Explain(keyID string, intent api.Intent) []api.Check {
	parsed, _ := arguments.Parse(intent.Arguments) // the intent has been decided, so its arguments are valid
	key := s.catalog.Key(keyID)
	call := s.catalog.Call(key, &intent, events.Metering{})
	checks := judge.Explain(s.catalog.Snapshot, key, call, parsed.Values, s.log.Now()).Checks
	return append(checks, s.ledger.HistoryChecks(keyID, intent.IntentID)...)
}
