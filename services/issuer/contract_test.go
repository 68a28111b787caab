package issuer

import (
	"bytes"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// driver pays on one rail through that rail's own handlers. Each of its functions returns what the rail has released
// that lets money move, such as a card's number or a signature, or "" if it has released nothing.
type driver struct {
	currency string
	// prepare is the step that comes before paying, on a rail that has one.
	prepare func(f *fixture, nonce string) (released string)
	// pay makes a use of a token. The same id and amount again are a retry.
	pay func(f *fixture, nonce, id string, amount int64) (released string)
}

// drivers has an entry for every rail. Each pays the merchant <rail>-shop, which testPolicy must list.
//
// The drivers drop errors, because the contract is about what is released and recorded, whether a request ends in a
// refusal or in an error.
var drivers = map[api.Rail]driver{
	api.RailDirect: {
		currency: "EUR",
		pay: func(f *fixture, nonce, id string, amount int64) string {
			redemption, _ := f.redeem(f.redemption(nonce, id, amount))
			return redemption.RedemptionID
		},
	},
	api.RailCard: {
		currency: "EUR",
		prepare: func(f *fixture, nonce string) string {
			shown, _ := f.getCard(nonce)
			return shown.Number
		},
		pay: func(f *fixture, nonce, id string, amount int64) string {
			if approved, _ := f.authorize(f.stripeObject(nonce, id), amount); approved {
				return "approved"
			}
			return ""
		},
	},
	api.RailBank: {
		currency: "EUR",
		pay: func(f *fixture, nonce, id string, amount int64) string {
			_, _ = f.transfer(nonce, amount, "invoice "+id)
			file, _ := f.export(id)
			return file.XML
		},
	},
	api.RailX402: {
		currency: money.USDC,
		pay: func(f *fixture, nonce, _ string, amount int64) string {
			paid, _ := f.payChallenge(nonce, amount, policy.X402Networks[chainNetwork].Address, merchantAddress)
			return paid.PaymentSignature
		},
	},
}

const contractCeiling = 1000

// contract is one test's view of one rail, with a token for one use of up to contractCeiling.
type contract struct {
	*fixture
	name   api.Rail
	driver driver
	nonce  string
}

func onEveryRail(t *testing.T, test func(t *testing.T, c *contract)) {
	for _, name := range policy.RailNames() {
		t.Run(string(name), func(t *testing.T) {
			c := &contract{fixture: newFixture(t), name: name, driver: drivers[name]}
			c.nonce = c.buyOn(name)
			test(t, c)
		})
	}
}

func (c *contract) buyOn(name api.Rail) string {
	return c.buy("call-"+string(name), api.Purchase{
		MerchantID:         string(name) + "-shop",
		AmountCeilingMinor: contractCeiling,
		Currency:           drivers[name].currency,
		MaxUses:            1,
	})
}

func (c *contract) prepare() string {
	if c.driver.prepare == nil {
		return ""
	}
	return c.driver.prepare(c.fixture, c.nonce)
}

func (c *contract) pay(id string, amount int64) string {
	return c.driver.pay(c.fixture, c.nonce, id, amount)
}

// expectRefusal fails the test unless a request releases nothing, and records no use and a refusal for this reason.
func (c *contract) expectRefusal(reason api.Reason, request func() string) {
	c.t.Helper()
	before := len(c.log.Commits)
	if released := request(); released != "" {
		c.t.Errorf("the rail released %q", released)
	}
	if uses := recorded[*events.TokenUsed](c.fixture, before); len(uses) > 0 {
		c.t.Errorf("a use was recorded: %+v", uses[0])
	}
	refusals := recorded[*events.TokenRefused](c.fixture, before)
	if len(refusals) != 1 || refusals[0].Reason != reason || refusals[0].Rail != c.name {
		c.t.Errorf("the refusals are %s; want one, for %s", testbed.Must(json.Marshal(refusals)), reason)
	}
}

func TestEveryRailIsRegisteredAndHasPolicyFieldsAndADriver(t *testing.T) {
	var registered []api.Rail
	for _, each := range newState().rails {
		registered = append(registered, each.Traits().Name)
		if len(each.Serve(new(rail.Host)).Routes) == 0 {
			t.Errorf("%s serves no command", each.Traits().Name)
		}
	}
	slices.Sort(registered)
	inPolicy := slices.Sorted(slices.Values(policy.RailNames()))
	driven := slices.Sorted(maps.Keys(drivers))
	if !slices.Equal(registered, inPolicy) || !slices.Equal(registered, driven) {
		t.Errorf("the issuer has %v, the policy has %v, and there are drivers for %v", registered, inPolicy, driven)
	}
}

func TestEveryRailRecordsAnAcceptedUseOnce(t *testing.T) {
	onEveryRail(t, func(t *testing.T, c *contract) {
		c.prepare()
		released := c.pay("first", 600)
		uses := recorded[*events.TokenUsed](c.fixture, 0)
		if released == "" || len(uses) != 1 {
			t.Fatalf("the rail released %q, and recorded %d uses", released, len(uses))
		}
		use := uses[0]
		settleBy := c.Now().Add(c.state.Policy.SettlementDeadline(c.name))
		if use.Rail != c.name || use.Nonce != c.nonce || use.AmountMinor != 600 || !use.SettleBy.Equal(settleBy) {
			t.Errorf("the use is %+v", use)
		}
		if held, spent := c.state.tokens[c.nonce].Counts(); held+spent < 600 {
			t.Errorf("only %d is held and %d spent", held, spent)
		}
	})
}

func TestNoRailReleasesAnythingBeforeItsRecord(t *testing.T) {
	onEveryRail(t, func(t *testing.T, c *contract) {
		c.commitsFail = true
		if released := c.prepare(); released != "" {
			t.Errorf("preparing released %q without a record", released)
		}
		c.commitsFail = false
		c.prepare()

		c.commitsFail = true
		if released := c.pay("first", 600); released != "" {
			t.Errorf("paying released %q without a record", released)
		}
		c.commitsFail = false
		if c.pay("first", 600) == "" {
			t.Error("the retry is not accepted once commits succeed")
		}
	})
}

func TestEveryRailGivesARetryTheFirstOutcome(t *testing.T) {
	onEveryRail(t, func(t *testing.T, c *contract) {
		c.prepare()
		first := c.pay("first", 600)
		commits := len(c.log.Commits)
		for _, meanwhile := range []func(){func() {}, c.resume, func() { c.state = c.replay() }} {
			meanwhile()
			if again := c.pay("first", 600); again == "" || again != first {
				t.Errorf("the retry released %q, and the first request %q", again, first)
			}
		}
		if caused := recorded[events.Data](c.fixture, commits); len(caused) > 0 {
			t.Errorf("a retry recorded %s", caused[0].Type())
		}
	})
}

func TestEveryRailRefusesATokenThatHasEndedOrIsFrozen(t *testing.T) {
	for name, each := range map[string]struct {
		reason api.Reason
		stop   func(c *contract)
	}{
		"expired":         {api.ReasonExpired, func(c *contract) { c.tick(15 * time.Minute) }},
		"revoked":         {api.ReasonRevoked, func(c *contract) { testbed.Check(c.t, c.revoke("operator", c.nonce)) }},
		"task closed":     {api.ReasonRevoked, func(c *contract) { c.closeTask() }},
		"commits lost":    {api.ReasonRevoked, func(c *contract) { c.loseCommits() }},
		"tenant frozen":   {api.ReasonFrozen, func(c *contract) { c.freeze(api.FreezeTarget{Tenant: "acme"}) }},
		"merchant frozen": {api.ReasonFrozen, func(c *contract) { c.freeze(api.FreezeTarget{MerchantID: string(c.name) + "-shop"}) }},
		"open exception":  {api.ReasonFrozen, func(c *contract) { c.raise(api.OverCeiling) }},
		"other holder's key revoked": {api.ReasonRevoked, func(c *contract) {
			c.append(events.Issuer, &events.TokenShared{TokenRef: c.state.tokens[c.nonce].TokenRef, KeyID: "helper"})
			c.revokeKey("helper")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryRail(t, func(_ *testing.T, c *contract) {
				c.prepare()
				each.stop(c)
				c.expectRefusal(each.reason, func() string { return c.pay("first", 600) })
				if c.driver.prepare != nil {
					c.expectRefusal(each.reason, c.prepare)
				}
			})
		})
	}
}

func TestEveryRailKeepsToTheCeilingAndTheNumberOfUses(t *testing.T) {
	onEveryRail(t, func(t *testing.T, c *contract) {
		c.prepare()
		c.expectRefusal(api.ReasonOverCeiling, func() string { return c.pay("first", contractCeiling+1) })
		if c.pay("second", 600) == "" {
			t.Error("a refusal has used up the token")
		}
		c.expectRefusal(api.ReasonAlreadyUsed, func() string { return c.pay("third", 1) })
	})
}

func TestEveryRailRefusesTheTokensOfTheOthers(t *testing.T) {
	onEveryRail(t, func(_ *testing.T, c *contract) {
		for _, other := range policy.RailNames() {
			if other != c.name {
				c.nonce = c.buyOn(other)
				c.expectRefusal(api.ReasonWrongRail, func() string { return c.firstStep("first") })
			}
		}
	})
}

// firstStep makes the first request of a payment, which is the one that carries a key.
func (c *contract) firstStep(id string) string {
	if c.driver.prepare != nil {
		return c.prepare()
	}
	return c.pay(id, 600)
}

func TestNoRailLetsAnotherTenantUseAToken(t *testing.T) {
	onEveryRail(t, func(t *testing.T, c *contract) {
		c.agent = "outsider"
		c.merchant = "outsider"
		before := len(c.log.Commits)
		if released := c.prepare() + c.pay("first", 600); released != "" {
			t.Errorf("the rail released %q", released)
		}
		for _, data := range recorded[events.Data](c.fixture, before) {
			if refused, ok := data.(*events.TokenRefused); !ok || refused.Nonce != "" {
				t.Errorf("the rail recorded %+v", data)
			}
		}
	})
}

func TestEveryRailLimitsTheRefusalsThatAKeyCanRecord(t *testing.T) {
	onEveryRail(t, func(t *testing.T, c *contract) {
		c.closeTask()
		// This overdraws the tenant's allowance by so much that it cannot refill during the test.
		c.host.Refusals.Take("acme", "helper", 1_000_000_000)
		c.firstStep("first")
		if refusals := recorded[*events.TokenRefused](c.fixture, 0); len(refusals) > 0 {
			t.Errorf("a refusal is recorded past the limit: %+v", refusals[0])
		}
	})
}

func TestEveryRailFreesATokenThatExpiresUntouched(t *testing.T) {
	onEveryRail(t, func(t *testing.T, c *contract) {
		token := c.state.tokens[c.nonce]
		c.tick(token.NotAfter.Sub(c.Now()) - time.Millisecond)
		before, _ := token.Counts()
		c.tick(time.Millisecond)
		if after, spent := token.Counts(); before != contractCeiling || after != 0 || spent != 0 {
			t.Errorf("%d is held just before its end, and %d is held and %d spent at its end", before, after, spent)
		}
	})
}

func TestEveryRailForgetsTheTokensOfAForgottenTask(t *testing.T) {
	onEveryRail(t, func(t *testing.T, c *contract) {
		c.prepare()
		c.pay("first", 600)
		c.closeTask()
		c.resume()
		mentionsToken := func() bool { return bytes.Contains(slices.Concat(c.snapshots.Capture(c.state)...), []byte(c.nonce)) }
		remembered := mentionsToken()
		c.append(events.Ledger, &events.TaskForgotten{TaskRef: testTask})
		if !remembered || mentionsToken() {
			t.Errorf("the state has the nonce before the task is forgotten: %t, and after: %t", remembered, mentionsToken())
		}
	})
}
