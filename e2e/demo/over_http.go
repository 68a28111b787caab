package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func (a *agent) openTicket(ctx context.Context) error {
	const tool = "crm.create_ticket"
	crm := httptest.NewServer(client.NewVerifier(a.url).Require(tool, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "TICKET-1")
	})))
	defer crm.Close()

	return a.remit.Guard(ctx, a.intent("ticket", tool, `{"subject": "Printer offline"}`),
		func(ctx context.Context, call *client.Call) error {
			if err := expect(tool, call.Decision, ""); err != nil {
				return err
			}
			first, ticket, firstErr := post(ctx, crm.URL, call)
			second, _, secondErr := post(ctx, crm.URL, call)
			if err := errors.Join(firstErr, secondErr); err != nil {
				return err
			}
			if first != http.StatusOK || second != http.StatusForbidden {
				return fmt.Errorf("the CRM answered %d and then %d", first, second)
			}
			fmt.Printf("         the CRM checks the permit and opens %s; sent the same permit again, it answers %d\n", ticket, second)
			call.CostUSD = new(3 * api.Dollar / 100)
			call.RollbackRef = ticket
			return nil
		})
}

func post(ctx context.Context, url string, call *client.Call) (status int, answer string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(call.Arguments))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set(api.PermitHeader, call.Permit)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response.StatusCode, string(body), err
}

func (a *agent) tries(tool string, reason api.Reason) func(context.Context) error {
	return func(ctx context.Context) error {
		decision, err := a.remit.Ask(ctx, a.intent(string(reason), tool, `{}`))
		if err != nil {
			return err
		}
		return expect(tool, decision, reason)
	}
}
