package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/app/recovery"
	"github.com/remit-gateway/remit/internal/testbed"
)

// logBlock is the file that holds a small log.
func logBlock(data string) string {
	return must(filepath.Glob(filepath.Join(data, "nats/jetstream/*/streams/REMIT_LOG/msgs/1.blk")))[0]
}

func flipBit(t *testing.T, path string, offset int64) {
	content := must(os.ReadFile(path))
	content[offset] ^= 1
	succeeds(t, os.WriteFile(path, content, 0o600))
}

const guardedTool = `
tools:
  - {tool_id: free, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
  - {tool_id: guarded, owner_team: t, execution_type: local_sdk, risk_tier: external_communication, cost_per_call_usd: 0, summary: s, rollback_owner: t}
roles: [{name: buyer, scopes: [spend:request, tool:free, tool:guarded]}]`

// exposed is what a Remit has given out before the part of its log that it will lose.
type exposed struct {
	errand
	leaver        *api.NewKey
	token, permit *api.Decision
}

func giveOut(s *shop) *exposed {
	s.change("\nroles: [{name: buyer, scopes: [spend:request]}]", guardedTool)
	e, ctx := &exposed{errand: s.open("EUR", 1000), leaver: s.key(api.Grant{Tenant: "acme", Role: "buyer"})}, s.t.Context()
	e.token, e.permit = e.errand.token("direct", 100), must(s.as(s.buyer).Ask(ctx, intent("permitted", "run", "free")))
	must(s.as(s.buyer).Transfer(ctx, e.errand.token("bank", 50).Nonce, api.TransferRequest{AmountMinor: 50}))

	ann := s.key(api.Grant{Tenant: "acme", User: "ann", Scopes: []string{"approval:decide"}})
	approval := must(s.root().Approval(ctx, must(s.as(s.buyer).Ask(ctx, intent("approved", "run", "guarded"))).ApprovalID))
	must(s.as(ann).DecideApproval(ctx, approval.ApprovalID, api.ApprovalDecision{Verdict: api.VoteApprove, ArgumentsSHA256: approval.ArgumentsSHA256}))
	return e
}

// useUp does what the log will forget.
func (e *exposed) useUp() {
	ctx := e.t.Context()
	equal(e.t, "the approved call", verdict(must(e.as(e.buyer).Ask(ctx, intent("approved", "run", "guarded")))), "allow")
	equal(e.t, "the token", result(e.redeem(e.token, 100, "first")), "accepted")
	equal(e.t, "transfers sent", e.exportTransfers("first"), 1)
	must(e.root().RevokeKey(ctx, e.leaver.KeyID))
}

func (e *exposed) exportTransfers(fileID string) int {
	return must(e.root().ExportTransfers(e.t.Context(), "acme", api.TransferFileRequest{FileID: fileID})).Transfers
}

// staysSafe follows the steps that a recovery prints, and sees that nothing from before it can be used a second time.
func (e *exposed) staysSafe(report *recovery.Report) {
	t, ctx := e.t, e.t.Context()
	equal(t, "revoked again", fmt.Sprint(report.Revoked), "["+e.leaver.KeyID+"]")
	equal(t, "keys suspended", report.Suspended, 3)
	e.restart()
	contains(t, e.cli("log", "verify"), fmt.Sprintf("what came after position %d was lost", report.Kept))
	equal(t, "a suspended key", e.status(e.buyer.Secret, "GET /v1/me", ""), http.StatusUnauthorized)
	equal(t, "suspended in the list", strings.Count(e.cli("key", "list"), "suspended"), 3)
	contains(t, e.refused("key", "confirm", e.leaver.KeyID), "revoked")

	contains(t, e.cli("key", "confirm", e.buyer.KeyID), e.buyer.KeyID)
	equal(t, "a call in the freeze", verdict(must(e.as(e.buyer).Ask(ctx, intent("frozen", "run", "free")))), "frozen")
	contains(t, e.cli("freeze", "list"), report.FreezeID, "has lost")
	equal(t, "the other keys", strings.Count(e.cli("key", "confirm", "--all"), "Confirmed"), 2)
	e.cli("unfreeze", report.FreezeID)

	equal(t, "the revoked key", e.status(e.leaver.Secret, "GET /v1/me", ""), http.StatusUnauthorized)
	equal(t, "the token", result(e.redeem(e.token, 100, "second")), "revoked")
	equal(t, "transfers sent again", e.exportTransfers("second"), 0)
	equal(t, "the approved call", verdict(must(e.as(e.buyer).Ask(ctx, intent("approved", "run", "guarded")))), "approval_expired")
	equal(t, "the permit", must(e.as(e.buyer).Ask(ctx, intent("permitted", "run", "free"))).Permit, "")

	verifier := client.NewVerifier(e.URL)
	must(verifier.Verify(ctx, must(e.as(e.buyer).Ask(ctx, intent("new", "run", "free"))).Permit, "free", []byte("{}")))
	e.used(100, 100)
	e.restart()
	e.used(100, 100)
}

func TestALogThatHasLostCommitsIsRefusedUntilItIsRecovered(t *testing.T) {
	for name, end := range map[string]func(*shop){"crash": (*shop).Kill, "stop": func(s *shop) { succeeds(s.t, s.Stop()) }} {
		t.Run(name, func(t *testing.T) {
			s := startShop(t, noEngine)
			e := giveOut(s)
			contains(t, s.refused("recover", "--data", s.Data), "another Remit is running")
			nextCommit := must(os.Stat(logBlock(s.Data))).Size()
			e.useUp()
			end(s)
			contains(t, s.refused("recover", "--data", s.Data), "no loss shows")

			s.restart()
			end(s)
			flipBit(t, logBlock(s.Data), nextCommit+200)
			for range 2 {
				contains(t, fmt.Sprint(s.Start()), "the log fails at position", "remit recover", "remit restore")
			}
			contains(t, s.refused("backup", filepath.Join(t.TempDir(), "backup.zip"), "--data", s.Data), "no backup was made", "remit recover")
			report := decode[recovery.Report](s.cli("recover", "--data", s.Data, "--json"))
			equal(t, "commits are lost", report.Kept < report.Reached, true)
			e.staysSafe(&report)
		})
	}
}

func TestARestoreVoidsWhatMayHaveEndedSinceTheBackup(t *testing.T) {
	s := startShop(t)
	e, file := giveOut(s), filepath.Join(t.TempDir(), "backup.zip")
	s.cli("backup", file, "--data", s.Data)
	e.useUp()
	testbed.Check(t, s.Stop(), os.RemoveAll(filepath.Join(s.Data, "nats")))
	contains(t, s.refused("restore", file, "--data", s.Data, "--nothing-lost"), "something is lost")

	old := s.Data
	s.Data = filepath.Join(t.TempDir(), "new")
	contains(t, s.refused("restore", file, "--data", s.Data, "--old-data", old, "--nothing-lost"), "something is lost")
	contains(t, s.refused("restore", file, "--data", s.Data, "--old-data", t.TempDir()), "names no data folder")
	contains(t, s.refused("recover", "--data", old), "nothing of the log is left")
	e.staysSafe(decode[struct{ Loss *recovery.Report }](s.cli("restore", file, "--data", s.Data, "--old-data", old, "--json")).Loss)
	equal(t, "the record", s.sql("SELECT action, count() FROM admin_actions WHERE action IN ('log.recovered', 'key.confirmed') GROUP BY 1 ORDER BY 1"),
		"key.confirmed,3 log.recovered,1")
	equal(t, "the keys", s.sql("SELECT status, count() FROM keys GROUP BY 1 ORDER BY 1"), "active,4 revoked,1")
}
