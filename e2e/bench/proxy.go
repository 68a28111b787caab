package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/e2e/fakes"
)

const proxyPolicy = `
version: 1
tenants: [{tenant_id: acme}]
roles: [{name: bench, scopes: [model:chat]}]
models: [{model_id: gpt-up, api: openai, base_url: "%s/v1", credential: llm, max_output_tokens: 4096, usd_per_million: {input: 1, output: 2}}]
limits: [{name: run-cost, per: [run], max_cost_usd: 1000}, {name: tenant-day, per: [tenant], window: day, max_cost_usd: 1000000}]`

var (
	shortPrompt = `{"model":"gpt-up","stream":true,"messages":[{"role":"user","content":"` + strings.Repeat("word ", 800) + `"}]}`
	// longPrompt is a coding agent's conversation: 200 turns, each with a tool's result of 2 KB of code.
	longPrompt = `{"model":"gpt-up","stream":true,"tools":[{"type":"function","function":{"name":"read"}}],"messages":[` +
		strings.Repeat(codingTurn, 200) + `{"role":"user","content":"Go on."}]}`
	codingTurn = `{"role":"assistant","tool_calls":[{"id":"c","type":"function","function":{"name":"read","arguments":"{\"path\":\"a.go\"}"}}]},` +
		`{"role":"tool","tool_call_id":"c","content":"` + strings.Repeat(`\tif err := check(\"name\"); err != nil {\n`, 44) + `"},`
)

// route is an address and a key with which to reach an upstream server, directly or through Remit.
type route struct{ url, secret string }

// benchProxy compares a streamed chat call through Remit with the same call straight to a provider that answers at once.
func benchProxy(ctx context.Context, dir string) error {
	provider := fakes.NewProvider()
	defer provider.Close()
	remit, err := startRemit(ctx, dir, fmt.Appendf(nil, proxyPolicy, provider.URL), "REMIT_SECRET_LLM="+fakes.ProviderKey)
	if err != nil {
		return err
	}
	defer remit.stop()
	direct := route{provider.URL + "/v1", fakes.ProviderKey}
	proxied := route{remit.remit.URL + "/openai/v1", remit.secret}

	provider.SetScript(fakes.Script{SkipRecording: true})
	fmt.Println("| Prompt | Direct | Through Remit | Added | Added at p99 |\n|---|---|---|---|---|")
	for _, prompt := range []string{shortPrompt, longPrompt} {
		medians, tails, err := alternate(remit, [2]func() (time.Duration, error){
			func() (time.Duration, error) { return direct.stream(ctx, prompt, io.Discard) },
			func() (time.Duration, error) { return proxied.stream(ctx, prompt, io.Discard) },
		})
		if err != nil {
			return err
		}
		fmt.Printf("| %d KB | %.2f ms | %.2f ms | %.2f ms | %.2f ms |\n", len(prompt)/1000,
			medians[0], medians[1], medians[1]-medians[0], tails[1]-tails[0])
	}
	fmt.Println()
	return benchLongStream(ctx, provider, proxied, remit.remit.PID())
}

// alternate times two ways of making one call in turn, and returns each one's median and p99 in milliseconds.
func alternate(remit *server, calls [2]func() (time.Duration, error)) (medians, tails [2]float64, err error) {
	if err := remit.settle(); err != nil {
		return medians, tails, err
	}
	var times [2][]time.Duration
	for until := time.Now().Add(time.Duration(*rounds) * *duration); time.Now().Before(until); {
		for i, call := range calls {
			took, err := call()
			if err != nil {
				return medians, tails, err
			}
			times[i] = append(times[i], took)
		}
	}
	for i := range times {
		slices.Sort(times[i])
		medians[i] = millis(times[i][len(times[i])/2])
		tails[i] = millis(times[i][len(times[i])*99/100])
	}
	return medians, tails, nil
}

func benchLongStream(ctx context.Context, provider *fakes.Provider, proxied route, pid int) error {
	const size, chunk = 100_000_000, 1000
	provider.SetScript(fakes.Script{Midway: func(w http.ResponseWriter, _ *http.Request) {
		for range size / chunk {
			fakes.Event(w, fakes.Chunk(strings.Repeat("x", chunk)))
		}
	}})
	fmt.Println("| Of one stream | Remit's resident memory |\n|---|---|")
	_, err := proxied.stream(ctx, shortPrompt, &memorySampler{pid: pid, every: size / 4})
	return err
}

// stream makes a streamed call, and returns the time to the first byte of its body. It copies the remainder to rest.
func (r route) stream(ctx context.Context, prompt string, rest io.Writer) (time.Duration, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url+"/chat/completions", strings.NewReader(prompt))
	if err != nil {
		return 0, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + r.secret}, "Content-Type": {"application/json"}}
	started := time.Now()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return 0, errors.New(r.url + " answered " + response.Status)
	}
	_, firstErr := io.ReadFull(response.Body, make([]byte, 1))
	firstByte := time.Since(started)
	_, err = io.Copy(rest, response.Body)
	return firstByte, cmp.Or(firstErr, err)
}

// memorySampler prints a process's memory each time that another fixed number of bytes has been written to it.
type memorySampler struct{ pid, every, seen, next int }

func (s *memorySampler) Write(data []byte) (int, error) {
	if s.seen >= s.next {
		fmt.Printf("| %d MB | %s |\n", s.next/1_000_000, memory(s.pid, "VmRSS"))
		s.next += s.every
	}
	s.seen += len(data)
	return len(data), nil
}
