package doctor

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/transport/probe"
)

// notice is how near in time the end of observing, or a jump of the clock, must be to get a warning of its own.
const notice = 24 * time.Hour

// policyChecks reports what keeps the policy from being enforced as it is written.
func policyChecks(registry catalog.Snapshot, now time.Time) []probe.Check {
	document := registry.Policy.Document
	inForce := probe.OK("It has %s and %s.", preview.Count(len(document.Tools), "tool"), preview.Count(len(document.Models), "model"))
	if registry.PolicyVersion == 0 {
		inForce = probe.Warning("None has been applied, so every call is denied.").WithFix("Run remit init, and then remit apply.")
	}
	checks := []probe.Check{probe.Known(probe.Policy, "in force", inForce)}
	for _, freeze := range registry.Freezes {
		frozen := probe.Warning("It stops the calls that it matches.").WithFix("When it is no longer needed, run remit unfreeze %s.", freeze.FreezeID)
		checks = append(checks, probe.Known(probe.Policy, "freeze "+freeze.FreezeID, frozen))
	}
	for i := range document.Observe {
		entry := &document.Observe[i]
		// Nothing changes when an entry ends while its tenant's entry goes on, so only that one is reported.
		isOutlasted := registry.Policy.Observes(entry.Tenant, entry.Role, time.Time(entry.Until))
		if entry.IsActive(now) && !isOutlasted {
			checks = append(checks, probe.Known(probe.Policy, "observing "+entry.Name(), checkObserving(entry, now)))
		}
	}
	for i := range document.Limits {
		if limit := &document.Limits[i]; limit.Observe {
			tried := probe.Warning("It is only observed, and stops no call.").WithFix("To enforce it, remove its observe: true.")
			checks = append(checks, probe.Known(probe.Policy, "limit "+limit.Name, tried))
		}
	}
	return checks
}

func checkObserving(entry *policy.Observe, now time.Time) probe.Result {
	const prepare = "Run remit policy suggest, and apply what these agents need"
	if time.Time(entry.Until).Sub(now) < notice {
		return probe.Warning("It ends within a day, at %s. Calls that the policy does not allow are then denied.", entry.Until).
			WithFix(prepare + ", or extend it with remit observe.")
	}
	return probe.Warning("Calls that the policy does not allow pass until %s.", entry.Until).WithFix(prepare + ". Then end it with remit observe.")
}

// checkLogClock compares the time by which Remit decides with the machine's clock, and looks for a recent jump.
func checkLogClock(logTime, machineTime time.Time, corrections api.ClockCorrections) probe.Result {
	found := probe.CompareClocks(logTime, machineTime, machineTime, "the gateway's machine")
	if jump := corrections.Latest; found.Status == api.SetupOK && jump != nil && logTime.Sub(jump.To).Abs() < notice {
		return probe.Warning("The clock jumped from %s to %s.", jump.From.Format(time.RFC3339), jump.To.Format(time.RFC3339)).
			WithFix("Check that the clock is right now, and that time synchronization is on.")
	}
	return found
}
