package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/harness"
)

// server is a target, and the means to let it finish what a run has left it to do, and to stop it.
type server struct {
	target
	settle func() error
	stop   func()

	// These are set for Remit alone.
	remit         *harness.Remit
	keyID, secret string
}

// startRemit applies a policy, and makes a key with its role "bench".
func startRemit(ctx context.Context, dir string, policy []byte, env ...string) (*server, error) {
	remit := &harness.Remit{Binary: *remitBinary, Data: filepath.Join(dir, "remit"), Env: env}
	if err := remit.Start(); err != nil {
		return nil, err
	}
	root := client.New(remit.URL, remit.RootKey)
	_, applyErr := root.ApplyPolicy(ctx, policy, client.ApplyOptions{})
	key, keyErr := root.CreateKey(ctx, api.KeyRequest{Grant: api.Grant{Tenant: tenants[0], Role: "bench"}})
	if err := errors.Join(applyErr, keyErr); err != nil {
		remit.Kill()
		return nil, err
	}
	return &server{
		target: target{
			name: "Remit", address: strings.TrimPrefix(remit.URL, "http://"), allowed: `"decision":"allow","permit":"`,
			head: post("/v1/intents", "Authorization: Bearer "+key.Secret+"\r\n"), body: "{" + intentFields + "}",
		},
		// A query waits for the projection. So it is known to be on, and takes nothing from the peer's next run.
		settle: func() error {
			rows, err := root.Query(ctx, api.Query{SQL: "SELECT 1"})
			if err != nil {
				return err
			}
			_, err = io.Copy(io.Discard, rows)
			return errors.Join(err, rows.Close())
		},
		stop: remit.Kill, remit: remit, keyID: key.KeyID, secret: key.Secret,
	}, nil
}

func startOPA(binary, dir string) (*server, error) {
	rules, data := filepath.Join(dir, "gate.rego"), filepath.Join(dir, "data.json")
	log, logErr := os.Create(filepath.Join(dir, "opa.log"))
	listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(logErr, listenErr, os.WriteFile(rules, []byte(opaRules), 0o600), os.WriteFile(data, opaData(), 0o600)); err != nil {
		return nil, err
	}
	defer log.Close()
	address := listener.Addr().String()
	process := exec.Command(binary, "run", "--server", "--skip-version-check", "--addr", address, "--log-level", "error",
		"--set", "decision_logs.console=true", rules, data)
	process.Stderr = log
	if err := errors.Join(listener.Close(), process.Start()); err != nil {
		return nil, err
	}
	return &server{
		target: target{
			name: "OPA", address: address, allowed: `"result":true`,
			head: post("/v1/data/gate/allow", ""), body: `{"input":{"key":"k1",` + intentFields + "}}",
		},
		settle: func() error { return awaitPort(address) },
		stop: func() {
			_ = process.Process.Kill()
			_ = process.Wait()
		},
	}, nil
}

func awaitPort(address string) (err error) {
	for range 200 {
		var conn net.Conn
		if conn, err = net.Dial("tcp", address); err == nil {
			return conn.Close()
		}
		time.Sleep(50 * time.Millisecond)
	}
	return fmt.Errorf("nothing listens at %s: %w", address, err)
}

// megabytes gives a line of a process's status on Linux, or else 0: VmRSS is what is resident now, and VmHWM the most that has been.
func megabytes(pid int, field string) (size int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	_, _ = fmt.Sscan(rest, &size)
	return size / 1000
}

func memory(pid int, field string) string { return fmt.Sprint(megabytes(pid, field), " MB") }
