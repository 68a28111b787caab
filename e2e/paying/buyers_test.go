package paying_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// buyer is a program that uses one of the clients. It gives up a request if an approver asks a question about it.
type buyer func(command) result

// command either replaces the buyer's payer, or has it send a request.
type command struct {
	Remit   string        `json:"remit,omitempty"`
	Key     string        `json:"key,omitempty"`
	Payer   *payerOptions `json:"payer,omitempty"`
	Request *request      `json:"request,omitempty"`
}

type payerOptions struct {
	TaskID         string            `json:"task_id"`
	Merchants      map[string]string `json:"merchants"`
	MaxPriceMinor  int64             `json:"max_price_minor"`
	Memo           string            `json:"memo,omitempty"`
	OrderReference string            `json:"order_reference,omitempty"`
}

type request struct {
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	// Body is sent Repeat times over. It is a stream or, if Form is true, a file in a multipart form.
	Body   string `json:"body"`
	Repeat int    `json:"repeat"`
	Form   bool   `json:"form"`
}

type payment struct {
	IntentID    string `json:"intent_id"`
	Nonce       string `json:"nonce"`
	MerchantID  string `json:"merchant_id"`
	AmountMinor int64  `json:"amount_minor"`
}

// result is a response, or an error with the name of its type.
type result struct {
	Status                 int
	Body, URL              string
	Error, Reason, Message string
	// Payment is the one in the error, and Payments has those that the payer's callback got.
	Payment  payment
	Payments []payment
}

func (r result) String() string {
	if r.Error != "" {
		return strings.TrimSpace(r.Error + " " + r.Reason)
	}
	return strings.TrimSpace(fmt.Sprint(r.Status, " ", r.Body))
}

// startProgram starts a program with an empty environment and home, which ends when its input does.
func startProgram(t *testing.T, name string, args ...string) (input io.Writer, output *bufio.Reader) {
	program := exec.CommandContext(t.Context(), name, args...)
	program.Env = []string{"HOME=" + t.TempDir(), "PYTHONPATH=" + testbed.Path("clients/python")}
	program.Stderr = os.Stderr
	input = testbed.Must(program.StdinPipe())
	output = bufio.NewReader(testbed.Must(program.StdoutPipe()))
	testbed.Check(t, program.Start())
	t.Cleanup(func() { _ = program.Wait() })
	return input, output
}

func startBuyer(t *testing.T, name string, args ...string) buyer {
	input, output := startProgram(t, name, args...)
	return func(c command) result {
		err := json.NewEncoder(input).Encode(c)
		line, readErr := output.ReadString('\n')
		if err := cmp.Or(err, readErr); err != nil {
			return result{Error: "the program has ended: " + err.Error()}
		}
		return testkit.Decode[result](line)
	}
}

// goBuyer does for the Go client what the programs in testdata do for the others.
type goBuyer struct {
	http     *http.Client
	cancel   context.CancelFunc
	payments []payment
}

func (b *goBuyer) do(c command) result {
	if c.Request != nil {
		return b.send(c.Request)
	}
	remit := client.New(c.Remit, c.Key)
	remit.OnQuestion = func(context.Context, api.Intent, string) (string, error) {
		b.cancel()
		return "", nil
	}
	payer := testbed.Must(remit.Payer(client.PayerOptions{
		TaskID: c.Payer.TaskID, Merchants: c.Payer.Merchants, MaxPriceMinor: c.Payer.MaxPriceMinor,
		Memo: c.Payer.Memo, OrderReference: c.Payer.OrderReference,
		OnPayment: func(p client.Payment) { b.payments = append(b.payments, payment(p)) },
	}))
	b.http = &http.Client{Transport: payer.Transport(nil)}
	return result{}
}

func (b *goBuyer) send(r *request) result {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	b.cancel, b.payments = cancel, nil
	response, err := b.http.Do(r.inGo(ctx))
	var body []byte
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	if err != nil {
		failure := describeError(err)
		failure.Message, failure.Payments = err.Error(), b.payments
		return failure
	}
	return result{Status: response.StatusCode, Body: string(body), URL: response.Request.URL.String(), Payments: b.payments}
}

func (r *request) inGo(ctx context.Context) *http.Request {
	content := strings.Repeat(r.Body, max(r.Repeat, 1))
	sent := testbed.Must(http.NewRequestWithContext(ctx, r.Method, r.URL, nil))
	for name, value := range r.Headers {
		sent.Header.Set(name, value)
	}
	if r.Form {
		var encoded bytes.Buffer
		form := multipart.NewWriter(&encoded)
		fmt.Fprint(testbed.Must(form.CreateFormFile("file", "file.txt")), content)
		_ = form.Close()
		sent.Header.Set("Content-Type", form.FormDataContentType())
		content = encoded.String()
	}
	if content != "" {
		sent.Body = io.NopCloser(strings.NewReader(content))
	}
	return sent
}

func describeError(err error) result {
	if unconfirmed, ok := errors.AsType[*client.PaymentUnconfirmed](err); ok {
		return result{Error: "PaymentUnconfirmed", Payment: payment(unconfirmed.Payment)}
	}
	if notPaid, ok := errors.AsType[*client.NotPaid](err); ok {
		return result{Error: "NotPaid", Reason: string(notPaid.Reason)}
	}
	if denied, ok := errors.AsType[*client.Denied](err); ok {
		return result{Error: "Denied", Reason: string(denied.Reason)}
	}
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return result{Error: "Problem", Reason: string(problem.Code)}
	}
	if errors.Is(err, context.Canceled) {
		return result{Error: "cancelled"}
	}
	return result{Error: err.Error()}
}
