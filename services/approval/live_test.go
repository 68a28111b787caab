package approval

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/eventlog/election"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// livePolicy takes the account fields of ann, bob and eve, and then the address field. Eve has an account, but is not
// an approver of any approval policy.
const livePolicy = `
version: 1
tenants: [{tenant_id: acme}]
tools:
  - {tool_id: email, owner_team: t, execution_type: local_sdk, risk_tier: financial, cost_per_call_usd: 0, rollback_owner: t,
     summary: "Send {subject}", visible_arguments: [subject, copies], editable_arguments: [subject, copies]}
approvers: [{user: ann, %s}, {user: bob, %s}, {user: eve, %s}]
approval_policies: [{name: default, approvers: [ann, bob], quorum: 2, %s}]
`

// liveService is the whole approval service, running on a real NATS server and connected to a fake channel. The test
// plays the other services, by appending their events and sending the gateway's commands.
type liveService struct {
	t      *testing.T
	config Config
	server *testbed.NATS
	// others makes the commits of the other services.
	others *testbed.Log
	fake   fakeChannel
}

func startService(t *testing.T, fake fakeChannel) *liveService {
	server := testbed.StartNATS(t)
	masterKeys := keyring.History{{1}}
	config := Config{
		Platform: service.Platform{
			Bus:      &bus.Bus{Conn: server.Conn, Members: testbed.Must(election.Join(server.Conn, election.Process{SingleProcess: true}))},
			Log:      server.Journal(),
			Payloads: testbed.Must(payloads.Open(t.Context(), server.JS, masterKeys, 1)),
			Memory:   fair.NewMemory(256 << 20),
		},
		Settings: Settings{RetryWindow: time.Hour, NotesLifetime: time.Hour, DeliveryPatience: time.Hour},
		Digester: keyring.NewDigester(masterKeys),
	}
	fake.configure(&config.Settings)
	live := &liveService{t: t, config: config, server: server, others: testbed.NewLog(), fake: fake}

	live.others.Now = time.Now().UTC()
	live.publish(live.others.Apply(
		fmt.Sprintf(livePolicy, fake.accountField("ann"), fake.accountField("bob"), fake.accountField("eve"), fake.addressField())))
	live.publish(live.others.CreateKey(agentKeyID, api.Grant{Tenant: "acme", Scopes: []string{"tool:email"}}))
	for _, user := range []string{"ann", "bob"} {
		live.publish(live.others.CreateKey("key_"+user, api.Grant{User: user, Scopes: []string{"approval:decide"}}))
	}

	started := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		if err := New(config).Run(t.Context(), func() { close(started) }); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	<-started
	testbed.Eventually(t, "the service is active", func() bool { return config.Bus.Members.Leadership(events.Approval).Active.ID != "" })
	return live
}

func (l *liveService) publish(commit *events.Commit) {
	testbed.Must(l.server.JS.Publish(l.t.Context(), commit.Subject, commit.Bytes))
}

func (l *liveService) append(writer events.Service, data events.Data) {
	l.others.Now = time.Now().UTC()
	l.publish(l.others.Append(writer, data))
}

// open opens an approval for a call of the tool email. The approval, the call and the intent all get the same id.
func (l *liveService) open(id, rawArguments string) {
	digest := l.config.Digester.Digest("acme", testbed.Must(arguments.Parse([]byte(rawArguments))).SHA256)
	call := events.Call{CallRef: callRef(id), Tool: "email", ArgumentsDigest: digest}
	ref := testbed.Must(l.config.Payloads.Put(l.t.Context(), payloads.OwnerOf(payloads.Arguments, &call), []byte(rawArguments), time.Hour))
	l.append(events.Ledger, &events.BudgetDeferred{
		CallRef: call.CallRef, ApprovalID: id, ExpiresAt: time.Now().Add(time.Hour), Opens: &events.ApprovalRequest{Call: call, Policy: "default"},
	})
	l.append(events.Authorization, &events.IntentKept{CallRef: call.CallRef, ApprovalID: id, ArgumentsRef: ref})
}

// send sends a command as the gateway would for a key.
func send[Input, Reply any](l *liveService, command bus.Command[commands.By[Input], Reply], keyID string, input Input) (Reply, error) {
	return command.Decode(command.Call(l.t.Context(), l.config.Bus, commands.By[Input]{KeyID: keyID, Input: input}))
}

func codeOf(err error) api.Code {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem.Code
	}
	return ""
}

func (l *liveService) get(id string) api.Approval {
	l.t.Helper()
	a, err := send(l, commands.GetApproval, "key_ann", id)
	testbed.Check(l.t, err)
	return a
}

func (l *liveService) decideWithKey(id, user string, decision api.ApprovalDecision) {
	l.t.Helper()
	_, err := send(l, commands.DecideApproval, "key_"+user, commands.ApprovalDecision{ApprovalID: id, ApprovalDecision: decision})
	testbed.Check(l.t, err)
}

func (l *liveService) voteWithKey(id, user string, verdict api.VoteVerdict) {
	l.t.Helper()
	l.decideWithKey(id, user, api.ApprovalDecision{Verdict: verdict, ArgumentsSHA256: l.get(id).ArgumentsSHA256})
}

func (l *liveService) answer(id, text string) {
	l.t.Helper()
	_, err := send(l, commands.Answer, agentKeyID, api.Answer{IntentID: id, Text: text})
	testbed.Check(l.t, err)
}

func (l *liveService) deliver(request channelRequest) {
	l.t.Helper()
	testbed.Check(l.t, request.deliver(l))
}

// await returns an approval once it meets a condition.
func (l *liveService) await(id, what string, met func(api.Approval) bool) api.Approval {
	l.t.Helper()
	var a api.Approval
	testbed.Eventually(l.t, what, func() bool {
		a = l.get(id)
		return met(a)
	})
	return a
}

// awaitCard returns the card that names an approval, once it also shows some text.
func (l *liveService) awaitCard(id, text string) shownCard {
	l.t.Helper()
	var found shownCard
	testbed.Eventually(l.t, fmt.Sprintf("the card of %s shows %q", id, text), func() bool {
		for _, card := range l.fake.cards() {
			if strings.Contains(card.text, id) && strings.Contains(card.text, text) {
				found = card
				return true
			}
		}
		return false
	})
	return found
}

func (l *liveService) awaitPrivateMessage(user, text string) {
	l.t.Helper()
	testbed.Eventually(l.t, fmt.Sprintf("%s is told %q", user, text), func() bool {
		return slices.ContainsFunc(l.fake.privateMessages(user), func(message string) bool { return strings.Contains(message, text) })
	})
}

// clickForForm presses a button, and returns the inputs of the form that it opens.
func (l *liveService) clickForForm(card shownCard, user string, button actionKind) map[string]string {
	l.t.Helper()
	l.deliver(l.fake.click(card, user, button))
	testbed.Eventually(l.t, "the form opens", func() bool { return l.fake.openForm() != nil })
	return l.fake.openForm()
}

// history returns the votes, refusals and end that the log has for an approval, without what depends on the channel.
func (l *liveService) history(id string) []string {
	var history []string
	visit := func(event events.Event) error {
		about, ok := event.Data.(interface{ Approval() *events.ApprovalRef })
		if !ok || about.Approval().ApprovalID != id {
			return nil
		}
		switch data := event.Data.(type) {
		case *events.ApprovalVoted:
			history = append(history, fmt.Sprintln(data.By.User, data.Verdict, data.ArgumentsDigest))
		case *events.ApprovalRefused:
			history = append(history, fmt.Sprintln(data.By.User, "refused", data.Attempt))
		case *events.ApprovalEnded:
			end := string(data.Status)
			if grant := data.Grant; grant != nil {
				end += fmt.Sprintln(grant.Approvers, grant.ArgumentsDigest, grant.PolicyHash)
			}
			history = append(history, end)
		}
		return nil
	}
	ctx := l.t.Context()
	subject := events.Approval.Subject()
	last := testbed.Must(l.config.Log.Last(ctx, subject))
	testbed.Check(l.t, l.config.Log.Read(ctx, subject, 1, last, func(commit *events.Commit) error { return commit.Each(visit) }))
	return history
}
