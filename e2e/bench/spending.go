package main

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

const tokensPerTask = 1000

// startWithTask starts Remit with the decision workload's policy, and opens one large task on which its key may spend.
func startWithTask(ctx context.Context, dir string) (remit *server, root *client.Client, err error) {
	remit, err = startRemit(ctx, dir, remitPolicy())
	if err != nil {
		return nil, nil, err
	}
	root = client.New(remit.remit.URL, remit.remit.RootKey)
	if err := openTask(ctx, root, remit, "task"); err != nil {
		remit.stop()
		return nil, nil, err
	}
	return remit, root, nil
}

func openTask(ctx context.Context, root *client.Client, remit *server, id string) error {
	_, err := root.OpenTask(ctx, api.TaskRequest{
		TaskID: id, Tenant: tenants[0], Spenders: []string{remit.keyID}, Currency: "EUR", BudgetMinor: 1e12,
		Merchants: []api.TaskMerchant{{MerchantID: merchant, BudgetMinor: new(int64(1e12))}},
	})
	return err
}

// benchTokens compares requests for spend tokens with tool decisions.
func benchTokens(ctx context.Context, dir string) error {
	calls, _, err := startWithTask(ctx, dir)
	if err != nil {
		return err
	}
	defer calls.stop()
	tokens := *calls
	tokens.head = strings.Replace(calls.head, "/v1/intents", "/v1/spend-tokens", 1)
	tokens.allowed = `"decision":"allow","token":"`
	tokens.body = `{"intent_id":"%s-%d","run_id":"%[1]s-run-%[3]d","task_id":"task","merchant_id":"` +
		merchant + `","amount_ceiling_minor":1000,"currency":"EUR"}`

	fmt.Println("| Connections | Request | Answers a second | Median | p99 |\n|---|---|---|---|---|")
	for _, connections := range []int{1, 64} {
		results, err := compare(ctx, connections, calls, &tokens)
		if err != nil {
			return err
		}
		results[0].print(connections, "Tool call")
		results[1].printAgainst(results[0], connections, "Token / tool call")
	}
	return nil
}

func benchReconcile(ctx context.Context, dir string) error {
	fmt.Println("| Records | File | Import | With ClickHouse caught up | Memory before | Peak memory |\n|---|---|---|---|---|---|")
	for size := range strings.SplitSeq(*records, ",") {
		count, err := strconv.Atoi(size)
		if err == nil {
			err = reconcile(ctx, filepath.Join(dir, size), count)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reconcile issues and redeems a token for each record, and then imports a camt.053 of them all, each of which must match.
func reconcile(ctx context.Context, dir string, count int) error {
	remit, root, err := startWithTask(ctx, dir)
	if err != nil {
		return err
	}
	defer remit.stop()
	nonces, err := redeemMany(ctx, remit, root, count)
	if err != nil {
		return err
	}
	file := bytes.NewBufferString(`<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.08"><BkToCstmrStmt><Stmt><Id>1</Id>`)
	for i, nonce := range nonces {
		fmt.Fprintf(file,
			`<Ntry><Amt Ccy="EUR">9.50</Amt><CdtDbtInd>DBIT</CdtDbtInd><Sts><Cd>BOOK</Cd></Sts><BookgDt><Dt>2026-12-14</Dt></BookgDt>`+
				"<AcctSvcrRef>%012d</AcctSvcrRef><NtryDtls><TxDtls><Refs><EndToEndId>%s</EndToEndId></Refs></TxDtls></NtryDtls></Ntry>\n",
			i, nonce)
	}
	file.WriteString("</Stmt></BkToCstmrStmt></Document>")
	if err := remit.settle(); err != nil {
		return err
	}

	size := file.Len()
	before := memory(remit.remit.PID(), "VmRSS")
	began := time.Now()
	counts, err := root.Import(ctx, file, client.ImportOptions{})
	if err != nil || counts.Matched != count {
		return fmt.Errorf("the import gave %+v: %w", counts, err)
	}
	imported := time.Since(began)
	if err := remit.settle(); err != nil {
		return err
	}
	fmt.Printf("| %d | %d MB | %.1f s | %.1f s | %s | %s |\n",
		count, size>>20, imported.Seconds(), time.Since(began).Seconds(), before, memory(remit.remit.PID(), "VmHWM"))
	return nil
}

func redeemMany(ctx context.Context, remit *server, root *client.Client, count int) ([]string, error) {
	for task := range count/tokensPerTask + 1 {
		if err := openTask(ctx, root, remit, strconv.Itoa(task)); err != nil {
			return nil, err
		}
	}
	agent := client.New(remit.remit.URL, remit.secret)
	nonces := make([]string, count)
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range 200 {
		group.Go(func() error {
			for n := int(next.Add(1)) - 1; n < count; n = int(next.Add(1)) - 1 {
				token, err := agent.Spend(ctx, api.SpendRequest{
					IntentID: fmt.Sprint("purchase-", n), RunID: fmt.Sprint("run-", n/callsPerRun), TaskID: strconv.Itoa(n / tokensPerTask),
					MerchantID: merchant, AmountCeilingMinor: 1000, Currency: "EUR",
				})
				if err != nil {
					return err
				}
				nonces[n] = token.Nonce
				redeemed, err := root.Redeem(ctx,
					api.RedemptionRequest{Token: token.Token, MerchantID: merchant, AmountMinor: 950, Currency: "EUR", UseID: "order"})
				if err != nil || redeemed.Result != api.Accepted {
					return fmt.Errorf("a redemption gave %+v: %w", redeemed, err)
				}
			}
			return nil
		})
	}
	return nonces, group.Wait()
}
