package projection

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/testbed"
)

// BenchmarkInsert measures what it costs to store allowed decisions in the real engine, without the merges that follow.
// It reports the CPU time of both processes, which depends much less than wall time on what else the machine is doing.
func BenchmarkInsert(b *testing.B) {
	server := startServer(b)
	server.createSchema(b)
	server.exec(b, "SYSTEM STOP MERGES remit.call_rows", "SYSTEM STOP MERGES remit.event_rows")
	for _, decisions := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint("decisions=", decisions), func(b *testing.B) {
			server.exec(b, "TRUNCATE remit.call_rows", "TRUNCATE remit.event_rows")
			commits := allowedCalls(decisions)
			b.ReportAllocs()
			remitBefore, engineBefore := ownCPUTime(b), childrenCPUTime()
			for b.Loop() {
				next := server.newInsertBatch(b.Context())
				registry := catalog.New()
				for _, commit := range commits {
					testbed.Check(b, next.addAndEncode(commit, registry))
				}
				testbed.Check(b, next.send(), server.writeProgress(b.Context(), next.advance(progress{})))
				next.close()
			}
			total := float64(b.N * decisions)
			b.ReportMetric(float64((ownCPUTime(b)-remitBefore).Microseconds())/total, "remit-µs/decision")
			b.ReportMetric(float64((childrenCPUTime()-engineBefore).Microseconds())/total, "engine-µs/decision")
		})
	}
}

// allowedCalls returns a recent log in which a number of calls are allowed. Its commits are already decoded.
func allowedCalls(count int) []*events.Commit {
	const callsPerCommit, callsPerRun = 50, 20
	log := testbed.NewLog()
	log.Now = time.Now()
	log.Apply(policyWithTier("read_only"))
	log.CreateKey("k", api.Grant{})
	for first := 0; first < count; first += callsPerCommit {
		var cleared, reserved []events.Data
		for i := first; i < first+callsPerCommit; i++ {
			ref := events.CallRef{
				CallID:    ident.NewAt("call_", log.Now),
				IntentKey: events.IntentKey{KeyID: "k", IntentID: fmt.Sprint("intent-", i)},
				Tenant:    "acme",
				RunID:     fmt.Sprint("run-", i/callsPerRun),
			}
			call := events.Call{CallRef: ref, Tool: "t", RegistryVersion: log.Version, ArgumentsDigest: strings.Repeat(ref.CallID, 2)}
			cleared = append(cleared, &events.IntentCleared{Call: call})
			reserved = append(reserved, &events.BudgetReserved{CallRef: ref, HoldUSD: api.Dollar})
		}
		testbed.Must(log.Append(events.Authorization, cleared...).Events())
		testbed.Must(log.Append(events.Ledger, reserved...).Events())
	}
	return log.Commits
}

// ownCPUTime returns the user and system time of this process.
func ownCPUTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	testbed.Check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// childrenCPUTime returns the user and system time of this process's running children, which getrusage does not count.
func childrenCPUTime() (total time.Duration) {
	// These index the fields of /proc/PID/stat that follow the command's name.
	const parentField, userField, systemField = 1, 11, 12
	const clockTick = 10 * time.Millisecond
	for _, path := range testbed.Must(filepath.Glob("/proc/[0-9]*/stat")) {
		stat, _ := os.ReadFile(path) // The process may have exited.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) > systemField && fields[parentField] == strconv.Itoa(os.Getpid()) {
			ticks := testbed.Must(strconv.Atoi(fields[userField])) + testbed.Must(strconv.Atoi(fields[systemField]))
			total += time.Duration(ticks) * clockTick
		}
	}
	return total
}
