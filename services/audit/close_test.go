package audit

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/logkeys"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const booksPolicy = "version: 1\ntenants: [{tenant_id: acme}, {tenant_id: globex}, {tenant_id: initech}]\n"

// booksFixture is a log in memory and audit's state of it. The log begins in January 2026.
type booksFixture struct {
	*testbed.Log
	t     *testing.T
	state *state
	// folded is how many commits the state has.
	folded int
}

func newBooksFixture(t *testing.T) *booksFixture {
	f := &booksFixture{Log: testbed.NewLog(), t: t, state: newState(Settings{}, testbed.Must(logkeys.New(keyring.History{{1}})))}
	f.Apply(booksPolicy)
	f.CreateKey("finance", api.Grant{User: "fay", Scopes: []string{"admin:reconcile"}})
	f.CreateKey("acme-finance", api.Grant{Tenant: "acme", Scopes: []string{"admin:reconcile"}})
	f.CreateKey("auditor", api.Grant{Scopes: []string{"admin:audit"}})
	f.CreateKey("agent", api.Grant{Tenant: "acme", Agent: "helper", Scopes: []string{"admin:reconcile"}})
	return f
}

// current returns the state, once it has folded the whole log.
func (f *booksFixture) current() *state {
	for _, commit := range f.Commits[f.folded:] {
		testbed.Check(f.t, testbed.Fold(events.Audit, f.state, commit))
	}
	f.folded = len(f.Commits)
	return f.state
}

func (f *booksFixture) mustPlan(tenant, month string) closingPlan {
	return testbed.Must(f.current().planClosing("finance", commands.MonthName{Month: month, Tenant: tenant}, f.Now))
}

// mustClose appends each event of a closing in a commit of its own, and returns the last.
func (f *booksFixture) mustClose(plan closingPlan, draft api.ClosingPreview) (closed *events.MonthClosed) {
	for _, data := range testbed.Must(f.current().closeMonth("finance", api.CloseRequest{AllowOpen: true}, &plan, &draft, f.Now)) {
		f.Append(events.Audit, data)
		closed, _ = data.(*events.MonthClosed)
	}
	return closed
}

func draftOf(plan closingPlan, journal string) api.ClosingPreview {
	return api.ClosingPreview{Month: string(plan.Through), Tenant: plan.Tenant, Journal: journal, JournalSHA256: events.HashJournal([]byte(journal))}
}

func (f *booksFixture) closeEmpty(tenant, month string) *events.MonthClosed {
	plan := f.mustPlan(tenant, month)
	return f.mustClose(plan, draftOf(plan, "entry\r\n"))
}

func expectError(t *testing.T, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
		t.Errorf("%s: got %v; want %q", what, err, want)
	}
}

func TestWhichMonthsAKeyMayPlanToClose(t *testing.T) {
	f := newBooksFixture(t)
	f.Now = time.Date(2026, time.May, 1, 0, 0, 0, 0, time.UTC)
	f.closeEmpty("", "2026-02")
	f.closeEmpty("globex", "2026-04")
	for _, c := range []struct{ key, tenant, month, want string }{
		{"finance", "", "2026-04", ""},
		{"auditor", "acme", "2026-03", ""},
		{"acme-finance", "", "2026-03", ""},
		{"agent", "", "2026-03", "needs a key with the scope"},
		{"acme-finance", "globex", "2026-04", "no such tenant"},
		{"finance", "acmee", "2026-03", "no such tenant"},
		{"finance", "", "2026-05", "has not ended; it can be closed from 2026-06-01T00:00:00Z"},
		{"finance", "", "2026-01", "locked without a statement"},
		{"finance", "globex", "2026-03", "locked without a statement"},
		{"acme-finance", "", "2026-02", "closed for all tenants at once"},
		{"finance", "", "2026-13", "as in 2026-12"},
		{"finance", "", "2026-4", "as in 2026-12"},
		{"finance", "", "0026-04", "as in 2026-12"},
	} {
		_, err := f.current().planClosing(c.key, commands.MonthName{Month: c.month, Tenant: c.tenant}, f.Now)
		expectError(t, c.key+" "+c.tenant+" "+c.month, err, c.want)
	}
	_, err := f.current().planClosing("finance", commands.MonthName{Month: "2026-04"}, f.Now.Add(-time.Millisecond))
	expectError(t, "in the month's last millisecond", err, "has not ended")
	_, err = f.current().findClosing("acme-finance", commands.MonthName{Month: "2026-02"}, f.Now)
	expectError(t, "a tenant reads the statement of all", err, "closed for all tenants at once")
	if f.mustPlan("globex", "2026-04").done == nil || f.mustPlan("", "2026-03").tenantsLeftOut != 1 {
		t.Error("globex's own closing is not taken into account")
	}
}

func TestAClosingIsRefusedUnlessItIsWhatWasAgreed(t *testing.T) {
	f := newBooksFixture(t)
	f.Now = f.Now.AddDate(0, 2, 0)
	acme, all := f.mustPlan("acme", "2026-01"), f.mustPlan("", "2026-01")
	try := func(key string, plan closingPlan, request api.CloseRequest, open ...api.OpenItems) error {
		draft := draftOf(plan, "entry\r\n")
		draft.Open = open
		_, err := f.current().closeMonth(key, request, &plan, &draft, f.Now)
		return err
	}
	held := api.OpenItems{Kind: api.OpenHold, Count: 2}
	expectError(t, "an auditor", try("auditor", acme, api.CloseRequest{}), "admin:reconcile")
	expectError(t, "an agent", try("agent", acme, api.CloseRequest{}), "an agent's key")
	expectError(t, "open items", try("finance", acme, api.CloseRequest{}, held), "has open items (2)")
	expectError(t, "allowed open items", try("finance", acme, api.CloseRequest{AllowOpen: true}, held), "")
	expectError(t, "another journal", try("finance", acme, api.CloseRequest{JournalSHA256: "00"}), "changed since the preview")

	f.closeEmpty("globex", "2026-01")
	expectError(t, "after another tenant's closing", try("finance", acme, api.CloseRequest{}), "")
	expectError(t, "all, after a tenant's closing", try("finance", all, api.CloseRequest{}), errOvertaken.Detail)

	// This closing has been decided, and is not in the log yet.
	testbed.Check(t, f.current().Apply(events.Event{Data: new(events.MonthClosed)}))
	expectError(t, "during a closing of all", try("finance", f.mustPlan("acme", "2026-01"), api.CloseRequest{}), errOvertaken.Detail)
}

func TestALargeJournalIsReadBackWholeAfterAnInterruptedClosing(t *testing.T) {
	f := newBooksFixture(t)
	f.Now = f.Now.AddDate(0, 2, 0)
	f.Append(events.Audit, &events.JournalChunk{Month: "2026-01", Text: "left by a crash"})
	plan := f.mustPlan("", "2026-01")
	want := strings.Repeat("a€\"", maxJournalChunkBytes)
	f.mustClose(plan, draftOf(plan, want))

	service := new(audit)
	service.Log = testbed.StartNATS(t).Journal()
	for _, commit := range f.Commits {
		testbed.Must(service.Log.Append(t.Context(), commit, testbed.Must(service.Log.Last(t.Context(), commit.Subject))))
	}
	_, got, err := service.readClosing(t.Context(), *f.mustPlan("", "2026-01").done)
	if err != nil || string(got) != want {
		t.Errorf("got %d bytes and %v; want %d", len(got), err, len(want))
	}
}

func TestAStatementVerifiesOnlyAsItWasSigned(t *testing.T) {
	f := newBooksFixture(t)
	f.Now = f.Now.AddDate(0, 2, 0)
	closed := f.closeEmpty("acme", "2026-01")
	key := f.state.keys.Newest
	otherKey := testbed.Must(logkeys.New(keyring.History{{2}})).Newest
	file := closed.File(events.Handovers{{EarlierKey: key, VerifierKey: otherKey}})
	if err := file.Verify(key); err != nil || file.Handovers != nil || file.Statement.By.User != "fay" {
		t.Errorf("%+v gives %v", file, err)
	}
	if err := file.Verify(otherKey); !errors.Is(err, events.ErrOtherKey) {
		t.Errorf("another key gives %v", err)
	}
	for what, edit := range map[string]func(*events.Statement){
		"tenant":   func(s *events.Statement) { s.Tenant = "" },
		"position": func(s *events.Statement) { s.LogPosition++ },
		"totals":   func(s *events.Statement) { s.Totals = []api.ClosingTotal{{}} },
		"journal":  func(s *events.Statement) { s.JournalSHA256 = "" },
	} {
		forged := file
		edit(&forged.Statement)
		expectError(t, "a change of the "+what, forged.Verify(key), "not what was signed")
	}
	if _, err := f.state.keys.Open(key, closed.Note); err == nil {
		t.Error("the statement's note passes for a checkpoint")
	}
}
