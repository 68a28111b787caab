package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/app/machine"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/probe"
)

// maxProjectionLag is how many commits ClickHouse may be behind the log without a warning.
const maxProjectionLag = 100_000

// diagnose makes every check that it can. The server checks its own machine, so this one is checked only if the server is
// meant to run here and cannot be asked.
func diagnose(ctx context.Context, flags *pflag.FlagSet) *api.Diagnosis {
	settings, loaded := checkSettings(flags)
	diagnosis := &api.Diagnosis{Findings: []api.SetupFinding{loaded.Of(probe.Remit, "settings")}}
	remit, status, findings := checkConnection(ctx, settings)
	diagnosis.Findings = append(diagnosis.Findings, findings...)
	if status != nil {
		diagnosis.Findings = append(diagnosis.Findings, judgeStatus(status)...)
	}
	if _, isLocal := cmdutil.LoopbackHost(cmdutil.URL()); remit == nil && isLocal && settings != nil {
		diagnosis.Findings = append(diagnosis.Findings, probe.Run(ctx, machine.Checks(settings, false))...)
	}
	if remit != nil {
		addServersChecks(ctx, remit, diagnosis)
	}
	diagnosis.Findings = probe.Sort(diagnosis.Findings)
	return diagnosis
}

// checkSettings loads the settings as `remit up` would. They are nil if their file cannot be read.
func checkSettings(flags *pflag.FlagSet) (*config.Settings, probe.Result) {
	settings, err := config.Load(flags)
	if err == nil {
		_, err = settings.LoadTLS()
	}
	if err == nil {
		_, err = settings.LoadSecrets()
	}
	if err != nil {
		return settings, probe.Failure("%v.", err).WithFix("Correct the settings file, the flag or the variable. remit up --help lists the settings.")
	}
	if _, err := os.Stat(settings.File); err != nil {
		return settings, probe.OK("They are valid. There is no %s, and --config names no other file.", settings.File)
	}
	return settings, probe.OK("%s is valid.", settings.File)
}

// checkConnection checks that Remit answers and accepts the key. The client is nil unless it does both, and the status is
// nil unless the key may read it. The settings may be nil.
func checkConnection(ctx context.Context, settings *config.Settings) (*client.Client, *api.Status, []api.SetupFinding) {
	ctx, cancel := context.WithTimeout(ctx, probe.Timeout)
	defer cancel()
	remit, keyErr := connectWith(settings)
	if keyErr == nil {
		_, keyErr = remit.CurrentSecret(ctx)
	}
	if keyErr != nil {
		remit = cmdutil.AnonymousClient()
	}
	status, err := remit.Status(ctx)
	problem, answered := errors.AsType[*api.Problem](err)
	if err != nil && !answered {
		return nil, nil, []api.SetupFinding{notAnswering(err, settings).Of(probe.Remit, "server")}
	}

	const setKey = "Set REMIT_KEY to the root key, which is in admin.key in the data folder, or give that folder with --data."
	findings := []api.SetupFinding{probe.OK("It answers at %s.", probe.Host(cmdutil.URL())).Of(probe.Remit, "server")}
	switch {
	case errors.Is(keyErr, client.ErrNoSecret):
		fix := "Run remit login."
		if variable := cmdutil.CredentialVariable(); variable != "" {
			fix = "Check " + variable + ", and identity_providers in the policy."
		}
		return nil, nil, append(findings, probe.Failure("There is none: %v.", keyErr).WithFix("%s", fix).Of(probe.Remit, "key"))
	case keyErr != nil:
		return nil, nil, append(findings, probe.Failure("There is none: %v.", keyErr).WithFix(setKey).Of(probe.Remit, "key"))
	case err == nil:
		return remit, status, append(findings, probe.OK("It is accepted.").Of(probe.Remit, "key"))
	case problem.Code == api.CodeUnauthorized:
		refused := probe.Failure("It is unknown to this server, or is expired, suspended or revoked.").WithFix(setKey)
		return nil, nil, append(findings, refused.Of(probe.Remit, "key"))
	case problem.Code == api.CodeForbidden:
		return remit, nil, append(findings, probe.Warning("They were not checked: %v.", err).WithFix(setKey).Of(probe.Remit, "services"))
	default:
		failure := probe.Failure("They cannot report: %v.", err).WithFix("If Remit is starting, wait. Otherwise read its output.")
		return nil, nil, append(findings, failure.Of(probe.Remit, "services"))
	}
}

// connectWith is cmdutil.Connect, but takes a local server's root key from where these settings say. They may be nil.
func connectWith(settings *config.Settings) (*client.Client, error) {
	hasKey := cmdutil.CredentialVariable() != "" || cmdutil.Login().Exists()
	if _, isLocal := cmdutil.LoopbackHost(cmdutil.URL()); hasKey || !isLocal || settings == nil {
		return cmdutil.Connect()
	}
	secret, err := os.ReadFile(settings.RootKeyFile)
	if err != nil {
		return nil, errors.New("REMIT_KEY is not set, and " + settings.RootKeyFile + " cannot be read")
	}
	return cmdutil.NewClient(string(secret)), nil
}

// notAnswering says what to do about a server that cannot be reached. The settings may be nil.
func notAnswering(err error, settings *config.Settings) probe.Result {
	failure := probe.Failure("%v.", err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch _, isLocal := cmdutil.LoopbackHost(cmdutil.URL()); {
	case isUntrusted:
		return failure.WithFix("Set REMIT_TLS_CA to the file of the authority that issued its certificate, and use a host that it names.")
	case isLocal && settings != nil && os.Getenv("REMIT_URL") == "" && cmdutil.DefaultURL != "http://"+settings.Listen:
		return failure.WithFix("Start it with remit up. Its settings have it listen at %s, so set REMIT_URL to match.", settings.Listen)
	case isLocal:
		return failure.WithFix("Start it with remit up. If it runs at another address, or with TLS, set REMIT_URL.")
	default:
		return failure.WithFix("Check REMIT_URL, and that Remit is running there.")
	}
}

// judgeStatus turns a status into findings. Decisions go on without ClickHouse, so its outage is only a warning.
func judgeStatus(status *api.Status) (findings []api.SetupFinding) {
	add := func(name string, result probe.Result) { findings = append(findings, result.Of(probe.Remit, name)) }
	aboutClickHouse := func(fault string) bool { return strings.Contains(fault, "ClickHouse") }
	faults := slices.DeleteFunc(slices.Clone(status.Faults), aboutClickHouse)
	for _, fault := range faults {
		add("services", probe.Failure("%s.", fault).WithFix("remit status lists the instances, and each one's output has the cause."))
	}
	if len(faults) == 0 {
		add("services", probe.OK("Each has an active instance."))
		add("log", probe.OK("It ends at position %d.", status.LogPosition))
	}

	switch projection := status.Projection; {
	case projection == nil:
		cause := "the audit service cannot be asked"
		if at := slices.IndexFunc(status.Faults, aboutClickHouse); at >= 0 {
			cause = status.Faults[at]
		}
		add("projection", probe.Warning("Runs, queries and reports do not work: %s.", cause).
			WithFix("Install the engine with scripts/install-clickhouse, or check the setting clickhouse_dsn. Remit's output has the cause."))
	case projection.LogPosition > projection.Position+maxProjectionLag:
		add("projection", probe.Warning("ClickHouse is %d commits behind the log.", projection.LogPosition-projection.Position).
			WithFix("Wait while it catches up. If it does not, check ClickHouse's load and disk."))
	default:
		add("projection", probe.OK("ClickHouse is at position %d.", projection.Position))
	}

	// The status lists failures of any age, and one that is long past says nothing about the set-up today.
	if failed := cmp.Or(status.FailedDeliveries, new(api.FailedDeliveries)); len(failed.Latest) > 0 {
		if latest := failed.Latest[0]; time.Since(latest.FailedAt) < 24*time.Hour {
			add("deliveries", probe.Warning("Remit gave up on a delivery at %s: %s.", cmdutil.CellText(latest.FailedAt), latest.Cause).
				WithFix("remit status lists the failed deliveries and their destinations."))
		}
	}
	return findings
}

// addServersChecks has the server make its checks, and compares its clock with this machine's.
func addServersChecks(ctx context.Context, remit *client.Client, diagnosis *api.Diagnosis) {
	ctx, cancel := context.WithTimeout(ctx, commands.Slow+probe.Timeout)
	defer cancel()
	server, err := remit.Doctor(ctx)
	if err != nil {
		failure := probe.Failure("The server did not make them: %v.", err).
			WithFix("Fix the faults above, and use the root key, or one with admin:policy and admin:audit and no tenant.")
		diagnosis.Findings = append(diagnosis.Findings, failure.Of(probe.Remit, "other checks"))
		return
	}
	now := time.Now() // the server reads its clock last, just before it answers
	diagnosis.Time = server.Time
	diagnosis.Findings = append(diagnosis.Findings, probe.CompareClocks(server.Time, now, now, "this machine's").Of(probe.Clock, "the server"))
	diagnosis.Findings = append(diagnosis.Findings, server.Findings...)
}
