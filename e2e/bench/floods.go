package main

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

const floodPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}, {tenant_id: initech}, {tenant_id: hooli}]
roles: [{name: bench, scopes: [model:chat, tool:search, tool:fetch, tool:claude.Write]}]
models: [{model_id: gpt-up, api: openai, base_url: "%s/v1", max_output_tokens: 4096, usd_per_million: {input: 0, output: 0}}]
tools:
  - {tool_id: search, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
  - {tool_id: claude.Write, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
  - {tool_id: fetch, owner_team: t, execution_type: internal_api, server_url: "%[1]s/fetch", risk_tier: read_only, cost_per_call_usd: 0}`

// flood is one kind of request, which each connection sends again and again.
type flood struct {
	name        string
	connections int
	// path is empty for NATS. The first @ in the body is replaced by a new id.
	path, headers string
	body          []byte
}

func floods() []flood {
	rows := `{"rows":[` + strings.Repeat(`{"a":0},`, 130_000) + `{}]}`
	text := `{"text":"` + strings.Repeat("x", 1_040_000) + `"}`
	intent := func(tool, arguments string) string {
		return `{"intent_id":"@","run_id":"r","tool":"` + tool + `","arguments":` + arguments + `}`
	}
	event := func(arguments string) []byte {
		return []byte(`{"specversion":"1.0","id":"1","source":"s","type":"remit.intent.v1","data":` + intent("search", arguments) + `}`)
	}
	chat := []byte(`{"model":"gpt-up","stream":true,"messages":[{"role":"user","content":"` + strings.Repeat("x", 33_000_000) + `"}]}`)
	packer, _ := zstd.NewWriter(nil) // it fails only on a bad option
	fields := func(count, size int) (headers string) {
		for i := range count {
			headers += fmt.Sprintf("%x:%s\r\n", i, strings.Repeat("x", size))
		}
		return headers
	}
	return []flood{
		{"intents of 130,000 objects", 500, "/v1/intents", "", []byte(intent("search", rows))},
		{"intents of 1 MB of text", 1000, "/v1/intents", "", []byte(intent("search", text))},
		{"NATS messages of 130,000 objects", 500, "", "", event(rows)},
		{"NATS messages of 1 MB of text", 1000, "", "", event(text)},
		{
			"MCP messages of 3 MB of objects",
			300,
			"/mcp",
			"",
			[]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"fetch","arguments":` +
				rows + `,"_meta":{"a":` + rows + `,"b":` + rows + `}}}`),
		},
		{"MCP sessions", 50, "/mcp", "", []byte(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25",` +
			`"clientInfo":{"name":"` + strings.Repeat("x", 100_000) + `","version":"1"},"capabilities":{}}}`)},
		{
			"hooks of 32 MB",
			100,
			"/hooks/claude",
			"",
			[]byte(`{"hook_event_name":"PreToolUse","session_id":"s","tool_use_id":"@","tool_name":"Write","tool_input":` +
				rows + `,"other":"` + strings.Repeat("x", 31_000_000) + `"}`),
		},
		{"model calls of 33 MB", 100, "/openai/v1/chat/completions", "", chat},
		{"model calls of 33 MB, as zstd", 300, "/openai/v1/chat/completions", "Content-Encoding: zstd\r\n", packer.EncodeAll(chat, nil)},
		{"model calls of a million values", 200, "/openai/v1/chat/completions", "", []byte(`{"model":"gpt-up","stream":true,"messages":[` +
			strings.Repeat(`{"role":"user","content":""},`, 330_000) + `{}]}`)},
		{"coding agents' prompts of 400 KB", 150, "/openai/v1/chat/completions", "", []byte(longPrompt)},
		{"short model calls", 6000, "/openai/v1/chat/completions", "", []byte(shortPrompt)},
		{"short NATS messages", 8000, "", "", event("{}")},
		{"calls that a tool answers with 16 MB", 300, "/v1/calls", "", []byte(intent("fetch", "{}"))},
		{"webhooks of 1 MB", 1000, "/stripe/webhook", "", []byte(text)},
		{"sign-in forms of 8 MB", 300, "/console/sign-in",
			"Content-Type: application/x-www-form-urlencoded\r\n", bytes.Repeat([]byte("x"), 8_000_000)},
		{"headers of 3,500 fields", 4000, "/v1/intents", fields(3500, 1), []byte(intent("search", "{}"))},
		{"headers of 30 KB", 8000, "/v1/intents", fields(250, 115), []byte(intent("search", "{}"))},
	}
}

// benchFloods sends each flood to a new server from three tenants, while a fourth asks for decisions. A second
// command-line argument selects floods by a part of their name.
func benchFloods(ctx context.Context, dir string) error {
	answer := bytes.Repeat([]byte("x"), 16_000_000)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/fetch" {
			_, _ = w.Write(answer)
			return
		}
		time.Sleep(time.Second)
		_, _ = io.WriteString(w, "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":1,\"completion_tokens\":1}}\n\ndata: [DONE]\n\n")
	}))
	defer upstream.Close()
	fmt.Println(
		"| Flood | Connections | Peak memory above idle | Served | Refused | Another tenant's intents decided |\n|---|---|---|---|---|---|")
	for _, f := range floods() {
		if !strings.Contains(f.name, flag.Arg(1)) {
			continue
		}
		if err := f.measure(ctx, dir, upstream.URL); err != nil {
			return err
		}
	}
	return nil
}

func (f flood) measure(ctx context.Context, dir, upstream string) error {
	own, err := os.MkdirTemp(dir, "flood-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(own)
	s, err := startRemit(ctx, own, fmt.Appendf(nil, floodPolicy, upstream))
	if err != nil {
		return err
	}
	defer s.stop()
	var keys []*api.NewKey
	for _, tenant := range []string{"globex", "initech", "hooli"} {
		key, err := client.New(s.remit.URL, s.remit.RootKey).CreateKey(ctx, api.KeyRequest{Grant: api.Grant{Tenant: tenant, Role: "bench"}})
		if err != nil {
			return err
		}
		keys = append(keys, key)
	}
	idle := megabytes(s.remit.PID(), "VmRSS")
	flooding, stop := context.WithTimeout(ctx, *duration)
	defer stop()
	var senders sync.WaitGroup
	var seen, answered floodCounts
	for i := range f.connections {
		senders.Go(func() {
			for flooding.Err() == nil {
				f.send(flooding, s, keys[i%len(keys)], &seen)
				time.Sleep(100 * time.Millisecond)
			}
		})
	}
	bystander := flood{path: "/v1/intents", body: []byte(`{"intent_id":"@","run_id":"r","tool":"search"}`)}
	for flooding.Err() == nil {
		bystander.send(ctx, s, &api.NewKey{Secret: s.secret}, &answered)
		time.Sleep(100 * time.Millisecond)
	}
	senders.Wait()
	fmt.Printf("| %s | %d | %d MB | %d | %d | %d of %d |\n",
		f.name, f.connections, megabytes(s.remit.PID(), "VmHWM")-idle, seen.served.Load(),
		seen.refused.Load(), answered.served.Load(), answered.sent.Load())
	return ctx.Err()
}

type floodCounts struct{ sent, served, refused atomic.Int64 }

// send makes one request on a connection of its own.
func (f flood) send(ctx context.Context, s *server, key *api.NewKey, seen *floodCounts) {
	before, after, hasID := bytes.Cut(f.body[:min(len(f.body), 200)], []byte("@"))
	start := ""
	rest := f.body
	if hasID {
		start = fmt.Sprint(string(before), seen.sent.Add(1), string(after))
		rest = f.body[len(before)+1+len(after):]
	}
	size := len(start) + len(rest)
	address := s.address
	end := ""
	head := fmt.Sprintf("POST %s HTTP/1.1\r\nHost: remit\r\n%s%sContent-Length: %d\r\n", f.path, authorization(key.Secret), f.headers, size)
	if !strings.Contains(f.headers, "Content-Type") {
		head += "Content-Type: application/json\r\n"
	}
	head += "\r\n"
	if f.path == "" {
		inbox := fmt.Sprint(api.DecisionsSubject(key.KeyID), ".", seen.sent.Add(1))
		address = strings.TrimPrefix(s.remit.NATSURL, "nats://")
		end = "\r\n"
		head = fmt.Sprintf("CONNECT {\"auth_token\":%q,\"verbose\":false}\r\nSUB %s 1\r\nPUB %s %[2]s %[4]d\r\n",
			key.Secret, inbox, api.IntentsSubject(key.KeyID), size)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	go (&net.Buffers{[]byte(head + start), rest, []byte(end)}).WriteTo(conn) //nolint:errcheck // a refusal may come before the body has gone
	if served := f.readResponse(bufio.NewReader(conn)); served {
		seen.served.Add(1)
	} else if ctx.Err() == nil {
		seen.refused.Add(1)
	}
}

func (f flood) readResponse(answers *bufio.Reader) (served bool) {
	for f.path == "" {
		line, err := answers.ReadString('\n')
		if err != nil || strings.HasPrefix(line, "{") {
			return strings.Contains(line, api.TypeDecision)
		}
	}
	response, err := http.ReadResponse(answers, nil)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	start, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode == http.StatusOK && !bytes.Contains(start, []byte("could not decide"))
}
