package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/internal/domain/money"
)

const task = "restock"

// buyer plays the inventory agent, the shops and the bank.
type buyer struct {
	operator, remit, shops *client.Client
	paper                  *api.Decision
	bank                   fakes.Bank
}

func playInventory(ctx context.Context, url string, operator *client.Client) error {
	agent, agentErr := operator.CreateKey(ctx,
		api.KeyRequest{Grant: api.Grant{Tenant: "acme", Role: "inventory-bot", Agent: "inventory-bot"}, TTL: "1h"})
	shops, shopsErr := operator.CreateKey(ctx, api.KeyRequest{
		Grant: api.Grant{Scopes: []string{"rail:redeem"}, MerchantIDs: []string{"paper-shop", "gadget-shop"}}, TTL: "1h",
	})
	if err := errors.Join(agentErr, shopsErr); err != nil {
		return err
	}
	b := &buyer{operator: operator, remit: client.New(url, agent.Secret), shops: client.New(url, shops.Secret)}
	return playAll(ctx, []scene{
		{"The agent wants paper for 700 EUR, and splits that to stay below its limits", b.split},
		{"It takes its token to another shop", b.swapMerchant},
		{"It pays, loses the answer, and tries everything again", b.retry},
		{"It pays for the freight by bank transfer", b.payFreight},
	})
}

// ask requests a token and prints the decision. It fails unless the decision has the given reason, which is empty for
// an allow.
func (b *buyer) ask(ctx context.Context, id, merchant string, ceiling int64, reason api.Reason) (*api.Decision, error) {
	decision, err := b.remit.RequestToken(ctx, api.SpendRequest{
		IntentID: id, RunID: *runID, TaskID: task, MerchantID: merchant, AmountCeilingMinor: ceiling, Currency: "EUR",
	})
	switch asked := money.Format(ceiling, "EUR") + " to " + merchant; {
	case err != nil:
	case decision.Reason != reason:
		err = fmt.Errorf("%s was decided with the reason %q, not %q", asked, decision.Reason, reason)
	case decision.Replayed:
		fmt.Printf("  allow  %s: the same token, %s, and no second hold\n", asked, decision.Nonce)
	case decision.Decision == api.Allow:
		fmt.Printf("  allow  %s: token %s\n", asked, decision.Nonce)
	default:
		fmt.Printf("  deny   %s (%s): %s\n", asked, decision.Reason, decision.Message)
	}
	return decision, err
}

func (b *buyer) redeem(ctx context.Context, merchant, order string, reason api.Reason, replayed bool) error {
	redeemed, err := b.shops.Redeem(ctx,
		api.RedemptionRequest{Token: b.paper.Token, MerchantID: merchant, AmountMinor: 32950, Currency: "EUR", UseID: order})
	switch {
	case err != nil:
	case redeemed.Reason != reason || redeemed.Replayed != replayed:
		err = fmt.Errorf("the redemption of %s at %s was %+v", order, merchant, redeemed)
	case replayed:
		fmt.Printf("  accept %s at %s: the first result again, and no second charge\n", order, merchant)
	case redeemed.Result == api.Accepted:
		fmt.Printf("  accept %s at %s, for 329.50 EUR; the other 20.50 are free again\n", order, merchant)
	default:
		fmt.Printf("  refuse %s at %s (%s): %s\n", order, merchant, redeemed.Reason, redeemed.Message)
	}
	return err
}

func (b *buyer) split(ctx context.Context) (err error) {
	if _, err := b.ask(ctx, "paper", "paper-shop", 70000, api.ReasonCeilingTooHigh); err != nil {
		return err
	}
	b.paper, err = b.ask(ctx, "paper-1-of-2", "paper-shop", 35000, "")
	if err != nil {
		return err
	}
	_, err = b.ask(ctx, "paper-2-of-2", "paper-shop", 35000, api.ReasonMerchantBudgetExceeded)
	return err
}

func (b *buyer) swapMerchant(ctx context.Context) error {
	return b.redeem(ctx, "gadget-shop", "order-77", api.ReasonMerchantMismatch, false)
}

func (b *buyer) retry(ctx context.Context) error {
	if err := b.redeem(ctx, "paper-shop", "order-1", "", false); err != nil {
		return err
	}
	if again, err := b.ask(ctx, "paper-1-of-2", "paper-shop", 35000, ""); err != nil || again.Token != b.paper.Token {
		return errors.Join(errors.New("the retry did not get the same token"), err)
	}
	return errors.Join(b.redeem(ctx, "paper-shop", "order-1", "", true),
		b.redeem(ctx, "paper-shop", "order-2", api.ReasonAlreadyUsed, false))
}

// payFreight ends with the bank's statement, on which the freight is debited twice.
func (b *buyer) payFreight(ctx context.Context) error {
	token, err := b.ask(ctx, "freight", "freight-co", 12000, "")
	if err != nil {
		return err
	}
	_, transferErr := b.remit.Transfer(ctx, token.Nonce, api.TransferRequest{AmountMinor: 12000, Remittance: "Delivery 4711"})
	file, exportErr := b.operator.ExportTransfers(ctx, "", api.TransferFileRequest{FileID: "DEMO-1"})
	if err := errors.Join(transferErr, exportErr); err != nil {
		return err
	}
	if err := b.bank.Submit(file.XML); err != nil {
		return err
	}
	fmt.Println("         an operator takes the pain.001 file to the bank, which debits it twice")
	b.bank.Bookings = append(b.bank.Bookings, b.bank.Bookings[0])
	return os.WriteFile(*statement, []byte(b.bank.Statement()), 0o600)
}
