// Package harness runs the built binary as a user would. Package testkit and the benchmarks call it.
//
// [Remit] is one `remit up`. [Cluster] is docker-compose.yml without containers, with network links that a test can cut.
package harness

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const anyPort = "127.0.0.1:0"

// Remit is one `remit up`, on free loopback ports. It can be stopped, and started again on the same data.
type Remit struct {
	Process
	Binary, Data string
	// Env holds the server's settings, as NAME=value.
	Env []string

	// These are set by Start. MonitorURL needs the setting monitor_listen.
	URL, NATSURL, MonitorURL, ClickHouseURL, RootKey string
}

var readyLine = regexp.MustCompile(`msg="Remit is ready" http=(\S+) nats=(\S+)(?: monitor=(\S+))?(?: clickhouse=(\S+))?.*\n`)

// Start returns once decisions can be made. If the process exits first, the error has its output.
func (r *Remit) Start() error {
	command := []string{r.Binary, "up", "--data", r.Data, "--listen", anyPort, "--nats-listen", anyPort, "--clickhouse-listen", anyPort}
	if err := r.launch(command, r.Env); err != nil {
		return err
	}
	ready, err := r.await(readyLine)
	if err != nil {
		return err
	}
	key, err := os.ReadFile(filepath.Join(r.Data, "admin.key"))
	r.URL = ready[1]
	r.NATSURL = ready[2]
	r.MonitorURL = ready[3]
	r.ClickHouseURL = ready[4]
	r.RootKey = strings.TrimSpace(string(key))
	return err
}

// Environment returns this process's environment without the variables of Remit, OpenTelemetry, the model providers and
// the clouds, and with the given ones added. The clouds' libraries find no metadata server in it.
func Environment(variables ...string) (environment []string) {
	for _, variable := range os.Environ() {
		prefix, _, _ := strings.Cut(variable, "_")
		if !slices.Contains([]string{"REMIT", "OTEL", "ANTHROPIC", "OPENAI", "AWS", "GOOGLE", "GCE", "AZURE", "MSAL"}, prefix) {
			environment = append(environment, variable)
		}
	}
	noMetadata := []string{"AWS_EC2_METADATA_DISABLED=true", "GCE_METADATA_HOST=127.0.0.1:0", "AZURE_TOKEN_CREDENTIALS=EnvironmentCredential"}
	return slices.Concat(environment, noMetadata, variables)
}
