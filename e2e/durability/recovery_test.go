package durability_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/app/recovery"
	"github.com/remit-gateway/remit/internal/testbed"
)

// logBlock returns the path of the first block file of the log's stream, which holds all of a small log.
func logBlock(data string) string {
	return testbed.Must(filepath.Glob(filepath.Join(data, "nats/jetstream/*/streams/REMIT_LOG/msgs/1.blk")))[0]
}

func flipBit(t *testing.T, path string, offset int64) {
	content := testbed.Must(os.ReadFile(path))
	content[offset] ^= 1
	testbed.Check(t, os.WriteFile(path, content, 0o600))
}

const guardedTool = `
tools:
  - {tool_id: free, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
  - {tool_id: guarded, owner_team: t, execution_type: local_sdk, risk_tier: external_communication, cost_per_call_usd: 0, summary: s, rollback_owner: t}
roles: [{name: buyer, scopes: [spend:request, tool:free, tool:guarded]}]`

// issued is what a server gave out before the commits that it is going to lose.
type issued struct {
	testkit.Task
	revokedKey    *api.NewKey
	token, permit *api.Decision
}

// issueGrants issues a token, a permit, a transfer and an approval.
func issueGrants(f *testkit.SpendingFixture) *issued {
	f.EditPolicy("\nroles: [{name: buyer, scopes: [spend:request]}]", guardedTool)
	g := &issued{Task: f.OpenTask("EUR", 1000), revokedKey: f.CreateKey(api.Grant{Tenant: "acme", Role: "buyer"})}
	ctx := f.T.Context()
	g.token = g.Token("direct", 100)
	g.permit = testbed.Must(f.As(f.Buyer).Ask(ctx, testkit.Intent("permitted", "run", "free")))
	testbed.Must(f.As(f.Buyer).Transfer(ctx, g.Token("bank", 50).Nonce, api.TransferRequest{AmountMinor: 50}))

	ann := f.CreateKey(api.Grant{Tenant: "acme", User: "ann", Scopes: []string{"approval:decide"}})
	approval := testbed.Must(f.Root().Approval(ctx,
		testbed.Must(f.As(f.Buyer).Ask(ctx, testkit.Intent("approved", "run", "guarded"))).ApprovalID))
	testbed.Must(f.As(ann).DecideApproval(ctx, approval.ApprovalID,
		api.ApprovalDecision{Verdict: api.VoteApprove, ArgumentsSHA256: approval.ArgumentsSHA256}))
	return g
}

// useUp uses the approval, the token and the transfer, and revokes a key. These are the commits that will be lost.
func (g *issued) useUp() {
	ctx := g.T.Context()
	testkit.Equal(g.T, "the approved call",
		testkit.Verdict(testbed.Must(g.As(g.Buyer).Ask(ctx, testkit.Intent("approved", "run", "guarded")))), "allow")
	testkit.Equal(g.T, "the token", testkit.Result(g.Redeem(g.token, 100, "first")), "accepted")
	testkit.Equal(g.T, "transfers sent", g.exportTransfers("first"), 1)
	testbed.Must(g.Root().RevokeKey(ctx, g.revokedKey.KeyID))
}

func (g *issued) exportTransfers(fileID string) int {
	return testbed.Must(g.Root().ExportTransfers(g.T.Context(), "acme", api.TransferFileRequest{FileID: fileID})).Transfers
}

// checkSafeAfter follows the steps that a recovery prints, and checks that nothing issued before the loss can be used a
// second time.
func (g *issued) checkSafeAfter(report *recovery.Report) {
	t := g.T
	ctx := g.T.Context()
	testkit.Equal(t, "revoked again", fmt.Sprint(report.Revoked), "["+g.revokedKey.KeyID+"]")
	testkit.Equal(t, "keys suspended", report.Suspended, 3)
	g.Restart()
	testkit.Contains(t, g.CLI("log", "verify"), fmt.Sprintf("what came after position %d was lost", report.Kept))
	testkit.Equal(t, "a suspended key", g.Status(g.Buyer.Secret, "GET /v1/me", ""), http.StatusUnauthorized)
	testkit.Equal(t, "suspended in the list", strings.Count(g.CLI("key", "list"), "suspended"), 3)
	testkit.Contains(t, g.CLIError("key", "confirm", g.revokedKey.KeyID), "revoked")

	testkit.Contains(t, g.CLI("key", "confirm", g.Buyer.KeyID), g.Buyer.KeyID)
	testkit.Equal(t, "a call in the freeze",
		testkit.Verdict(testbed.Must(g.As(g.Buyer).Ask(ctx, testkit.Intent("frozen", "run", "free")))), "frozen")
	testkit.Contains(t, g.CLI("freeze", "list"), report.FreezeID, "has lost")
	testkit.Equal(t, "the other keys", strings.Count(g.CLI("key", "confirm", "--all"), "Confirmed"), 2)
	g.CLI("unfreeze", report.FreezeID)

	testkit.Equal(t, "the revoked key", g.Status(g.revokedKey.Secret, "GET /v1/me", ""), http.StatusUnauthorized)
	testkit.Equal(t, "the token", testkit.Result(g.Redeem(g.token, 100, "second")), "revoked")
	testkit.Equal(t, "transfers sent again", g.exportTransfers("second"), 0)
	testkit.Equal(t, "the approved call",
		testkit.Verdict(testbed.Must(g.As(g.Buyer).Ask(ctx, testkit.Intent("approved", "run", "guarded")))), "approval_expired")
	testkit.Equal(t, "the permit", testbed.Must(g.As(g.Buyer).Ask(ctx, testkit.Intent("permitted", "run", "free"))).Permit, "")

	verifier := client.NewVerifier(g.URL)
	testbed.Must(verifier.Verify(ctx,
		testbed.Must(g.As(g.Buyer).Ask(ctx, testkit.Intent("new", "run", "free"))).Permit, "free", []byte("{}")))
	g.UseToken(100, 100)
	g.Restart()
	g.UseToken(100, 100)
}

func TestALogThatHasLostCommitsIsRefusedUntilItIsRecovered(t *testing.T) {
	for name, end := range map[string]func(*testkit.SpendingFixture){
		"crash": (*testkit.SpendingFixture).Kill, "stop": func(f *testkit.SpendingFixture) { testbed.Check(f.T, f.Stop()) },
	} {
		t.Run(name, func(t *testing.T) {
			f := testkit.StartSpending(t, testkit.NoEngine)
			g := issueGrants(f)
			testkit.Contains(t, f.CLIError("recover", "--data", f.Data), "another Remit is running")
			nextCommit := testbed.Must(os.Stat(logBlock(f.Data))).Size()
			g.useUp()
			end(f)
			testkit.Contains(t, f.CLIError("recover", "--data", f.Data), "no loss shows")

			f.Restart()
			end(f)
			flipBit(t, logBlock(f.Data), nextCommit+200)
			for range 2 {
				testkit.Contains(t, fmt.Sprint(f.Start()), "the log fails at position", "remit recover", "remit restore")
			}
			testkit.Contains(t, f.CLIError("backup", filepath.Join(t.TempDir(), "backup.zip"), "--data", f.Data),
				"no backup was made", "remit recover")
			report := testkit.Decode[recovery.Report](f.CLI("recover", "--data", f.Data, "--json"))
			testkit.Equal(t, "commits are lost", report.Kept < report.Reached, true)
			g.checkSafeAfter(&report)
		})
	}
}

func TestARestoreVoidsWhatMayHaveEndedSinceTheBackup(t *testing.T) {
	f := testkit.StartSpending(t)
	g := issueGrants(f)
	file := filepath.Join(t.TempDir(), "backup.zip")
	f.CLI("backup", file, "--data", f.Data)
	g.useUp()
	testbed.Check(t, f.Stop(), os.RemoveAll(filepath.Join(f.Data, "nats")))
	testkit.Contains(t, f.CLIError("restore", file, "--data", f.Data, "--nothing-lost"), "something is lost")

	old := f.Data
	f.Data = filepath.Join(t.TempDir(), "new")
	testkit.Contains(t, f.CLIError("restore", file, "--data", f.Data, "--old-data", old, "--nothing-lost"), "something is lost")
	testkit.Contains(t, f.CLIError("restore", file, "--data", f.Data, "--old-data", t.TempDir()), "names no data folder")
	testkit.Contains(t, f.CLIError("recover", "--data", old), "nothing of the log is left")
	g.checkSafeAfter(testkit.Decode[struct{ Loss *recovery.Report }](f.CLI("restore",
		file, "--data", f.Data, "--old-data", old, "--json")).Loss)
	testkit.Equal(t, "the record",
		f.SQL("SELECT action, count() FROM admin_actions WHERE action IN ('log.recovered', 'key.confirmed') GROUP BY 1 ORDER BY 1"),
		"key.confirmed,3 log.recovered,1")
	testkit.Equal(t, "the keys", f.SQL("SELECT status, count() FROM keys GROUP BY 1 ORDER BY 1"), "active,4 revoked,1")
}
