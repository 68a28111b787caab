package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/harness"
)

// server is a running target.
type server struct {
	target
	// settle waits until the server has finished the background work of earlier requests.
	settle func() error
	stop   func()

	// These are set for Remit alone.
	remit         *harness.Remit
	keyID, secret string
}

// startRemit applies a policy, and makes a key with its role "bench".
func startRemit(ctx context.Context, dir string, policy []byte, env ...string) (*server, error) {
	return startBuild(ctx, *remitBinary, dir, policy, env...)
}

func startBuild(ctx context.Context, binary, dir string, policy []byte, env ...string) (*server, error) {
	remit := &harness.Remit{Binary: binary, Data: filepath.Join(dir, "remit"), Env: env}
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
		target: remitTarget(remit.URL, key.Secret),
		// A query waits for the projection. That shows that analytics are on, and keeps them from slowing the next
		// server's run.
		settle: func() error {
			rows, err := client.New(remit.URL, remit.RootKey).Query(ctx, api.Query{SQL: "SELECT 1"})
			if err != nil {
				return err
			}
			_, err = io.Copy(io.Discard, rows)
			return errors.Join(err, rows.Close())
		},
		stop: remit.Kill, remit: remit, keyID: key.KeyID, secret: key.Secret,
	}, nil
}

func authorization(secret string) string { return "Authorization: Bearer " + secret + "\r\n" }

func remitTarget(url, secret string) target {
	_, address, _ := strings.Cut(url, "://")
	return target{
		name: "Remit", address: address, allowed: `"decision":"allow","permit":"`,
		head: post("/v1/intents", authorization(secret)), body: "{" + intentFields + "}",
	}
}

// megabytes returns a field of /proc/PID/status, or 0 where there is no such file. VmRSS is the resident memory now,
// and VmHWM its peak.
func megabytes(pid int, field string) (size int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	_, _ = fmt.Sscan(rest, &size)
	return size / 1000
}

func memory(pid int, field string) string { return fmt.Sprint(megabytes(pid, field), " MB") }
