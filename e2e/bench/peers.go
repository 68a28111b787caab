package main

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const opaRules = `package gate

default allow := false

allow if {
	caller := data.keys[input.key]
	called := data.tools[input.tool]
	called.scope in caller.scopes
	caller.tenant in called.tenants
	input.model in called.models
	input.arguments.limit <= 100
}
`

func opaData() []byte {
	tools := object{}
	for n := range toolCount {
		tools[toolID(n)] = object{"scope": "tool:" + toolID(n), "tenants": tenants, "models": models}
	}
	return mustJSON(object{"tools": tools, "keys": object{"k1": object{"tenant": tenants[0], "scopes": scopes()}}})
}

func startOPA(dir string) (*server, error) {
	rules, data := filepath.Join(dir, "gate.rego"), filepath.Join(dir, "data.json")
	address, err := freeAddress()
	if err := cmp.Or(err, os.WriteFile(rules, []byte(opaRules), 0o600), os.WriteFile(data, opaData(), 0o600)); err != nil {
		return nil, err
	}
	return startPeer(dir, target{
		name: "OPA", address: address, allowed: `"result":true`,
		head: post("/v1/data/gate/allow", ""), body: `{"input":{"key":"k1",` + intentFields + "}}",
	}, *opaBinary, "run", "--server", "--skip-version-check", "--addr", address,
		"--log-level", "error", "--set", "decision_logs.console=true", rules, data)
}

// startCerbos gives it a policy for each tool, and the key's tenant and scopes with each request.
func startCerbos(dir string) (*server, error) {
	policies, settings := filepath.Join(dir, "cerbos"), filepath.Join(dir, "cerbos.yaml")
	address, httpErr := freeAddress()
	grpc, grpcErr := freeAddress()
	err := cmp.Or(httpErr, grpcErr, os.Mkdir(policies, 0o700), os.WriteFile(settings, mustJSON(object{
		"server": object{"httpListenAddr": address, "grpcListenAddr": grpc}, "telemetry": object{"disabled": true},
		"storage": object{"driver": "disk", "disk": object{"directory": policies}},
		"audit": object{
			"enabled": true, "decisionLogsEnabled": true, "accessLogsEnabled": false,
			"backend": "file", "file": object{"path": filepath.Join(dir, "cerbos.audit")},
		},
	}), 0o600))
	for n := range toolCount {
		condition := fmt.Sprintf(`P.attr.tenant in %s && R.attr.model in %s && "tool:%s" in P.attr.scopes && R.attr.arguments.limit <= 100`,
			mustJSON(tenants), mustJSON(models), toolID(n))
		err = cmp.Or(err, os.WriteFile(filepath.Join(policies, toolID(n)+".json"), mustJSON(object{
			"apiVersion": "api.cerbos.dev/v1",
			"resourcePolicy": object{
				"version": "default", "resource": toolID(n),
				"rules": []object{
					{"actions": []string{"call"}, "roles": []string{"agent"}, "effect": "EFFECT_ALLOW",
						"condition": object{"match": object{"expr": condition}}},
				},
			},
		}), 0o600))
	}
	if err != nil {
		return nil, err
	}
	principal := mustJSON(object{"id": "k1", "roles": []string{"agent"}, "attr": object{"tenant": tenants[0], "scopes": scopes()}})
	return startPeer(dir, target{
		name: "Cerbos", address: address, allowed: "EFFECT_ALLOW", head: post("/api/check/resources", ""),
		body: `{"principal":` + string(principal) +
			`,"resources":[{"actions":["call"],"resource":{"kind":"svc1.tool3","attr":{` + intentFields + `},"id":"%[2]d"}}]}`,
	}, *cerbosBinary, "server", "--config", settings, "--log-level", "error")
}

func startPeer(dir string, peer target, binary string, args ...string) (*server, error) {
	log, err := os.Create(filepath.Join(dir, peer.name+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	process := exec.Command(binary, args...)
	process.Stderr = log
	if process.Start() != nil {
		return nil, fmt.Errorf("%s does not start from %s", peer.name, binary)
	}
	return &server{target: peer, settle: func() error { return awaitPort(peer.address) }, stop: func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	}}, nil
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func awaitPort(address string) (err error) {
	for range 400 {
		var conn net.Conn
		conn, err = net.Dial("tcp", address)
		if err == nil {
			return conn.Close()
		}
		time.Sleep(50 * time.Millisecond)
	}
	return fmt.Errorf("nothing listens at %s: %w", address, err)
}
