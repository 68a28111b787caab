// Package config reads the process's settings: from flags, then REMIT_* variables, then a file, then the defaults.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/strictjson"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// Off, in place of an address, opens no such port.
const Off = "off"

// Settings is how a process is set up. Unlike the policy it is not in the log, and may hold passwords.
type Settings struct {
	// File is the settings file, or "".
	File string

	Data, Keys, RootKeyFile                             string
	Listen, NATSListen, ClickHouseListen, MonitorListen string
	TLSCert, TLSKey, TLSCA                              string
	LogFormat, LogLevel                                 string

	NATSURL, NATSCredentials string
	NATSReplicas             int
	NATSAcceptUnsafe         bool

	SnapshotEvents   int
	ShutdownPatience time.Duration

	ClickHouseDSN, ClickHouseQueryDSN, ClickHouseLibrary string

	SlackBotToken, SlackSigningSecret, SlackAppToken, SlackAPIURL string

	GatewayURL, PublicURL, OIDCIssuer, OIDCClientID, OIDCClientSecret string

	StripeAPIURL                         string
	StripePoll, ChainPoll, PaymentMemory time.Duration

	RetryWindow, HoldGrace, RunIdle, NotesLifetime, CheckpointInterval time.Duration
	DeliveryPatience, ModelDrain, ModelIdle, HoldWait                  time.Duration
	MaxIntents, RequestMemoryMiB, RefusalsPerSecond                    int

	ApprovalHold, MCPRecheck time.Duration
	MCPCommands              []mcpclient.Command
}

type setting struct {
	name, fallback, help string
	// target is a *string, *int, *bool, *time.Duration or *[]mcpclient.Command.
	target any
}

func (s *Settings) table() []setting {
	return []setting{
		{"data", "remit-data", "folder for the log, the keys and ClickHouse", &s.Data},
		{"keys", "", "folder of the keys, if not keys in the data folder", &s.Keys},
		{"root_key_file", "", "file of the root key, if not admin.key in the data folder", &s.RootKeyFile},
		{"listen", "127.0.0.1:7420", "address of the HTTP API", &s.Listen},
		{"nats_listen", "127.0.0.1:4222", "address at which agents connect over NATS, or off", &s.NATSListen},
		{"clickhouse_listen", "127.0.0.1:8123", "address at which analysts reach the embedded ClickHouse, or off", &s.ClickHouseListen},
		{"monitor_listen", Off, "address of /metrics and of this process's /healthz and /readyz, or off", &s.MonitorListen},
		{"tls_cert", "", "certificate with which every port speaks TLS, and which is shown to NATS if it asks", &s.TLSCert},
		{"tls_key", "", "its private key", &s.TLSKey},
		{"tls_ca", "", "authority of the certificates of NATS, ClickHouse and the gateway, if not one of the system's", &s.TLSCA},
		{"log_format", "text", "text or json", &s.LogFormat},
		{"log_level", "info", "debug, info, warn or error", &s.LogLevel},
		{"nats_url", "", "outside NATS servers to keep the log in, with commas between them, in place of the embedded one", &s.NATSURL},
		{"nats_credentials", "", "credentials file for that server", &s.NATSCredentials},
		{"nats_replicas", "1", "replicas of each stream that is created there", &s.NATSReplicas},
		{"nats_accept_unsafe", "false", "start although those servers, or the log's stream, could lose a decision", &s.NATSAcceptUnsafe},
		{"clickhouse_dsn", "", "outside ClickHouse server, in place of the embedded one", &s.ClickHouseDSN},
		{"clickhouse_query_dsn", "", "user of that server who runs free SQL, over HTTP", &s.ClickHouseQueryDSN},
		{"clickhouse_library", "", "path of the embedded engine, if not beside the binary or where scripts/install-clickhouse puts it", &s.ClickHouseLibrary},
		{"gateway_url", "", "address of a gateway, for a console that runs by itself", &s.GatewayURL},
		{"public_url", "", "address at which people reach Remit, such as https://remit.example.com", &s.PublicURL},
		{"oidc_issuer", "", "identity provider through which people sign in to the console", &s.OIDCIssuer},
		{"oidc_client_id", "", "Remit's client id there", &s.OIDCClientID},
		{"oidc_client_secret", "", "that client's secret, if it has one", &s.OIDCClientSecret},
		{"slack_bot_token", "", "token (xoxb-) with which approvals are posted in Slack", &s.SlackBotToken},
		{"slack_signing_secret", "", "secret with which Slack signs clicks that it sends to /slack/interactions", &s.SlackSigningSecret},
		{"slack_app_token", "", "token (xapp-) with which clicks are fetched over Socket Mode", &s.SlackAppToken},
		{"slack_api_url", "https://slack.com/api/", "address of Slack's Web API", &s.SlackAPIURL},
		{"stripe_api_url", "https://api.stripe.com", "address of Stripe's API", &s.StripeAPIURL},
		{"stripe_poll", "5m", "how often Stripe is asked for what its webhooks may have missed", &s.StripePoll},
		{"chain_poll", "5s", "how often the chain is read while an x402 payment is awaited", &s.ChainPoll},
		{"payment_memory", "180d", "how long a closed task with its tokens, a settlement record and a resolved exception are remembered", &s.PaymentMemory},
		{"retry_window", "1h", "how long an intent is remembered after it has closed", &s.RetryWindow},
		{"max_intents", "5000000", "most intents that are remembered at once", &s.MaxIntents},
		{"request_memory_mib", "512", "MiB of memory that all requests under way may take, shared fairly between tenants", &s.RequestMemoryMiB},
		{"refusals_per_second", "50", "how many refusals a second one key may go on causing, after a burst of a thousand times that", &s.RefusalsPerSecond},
		{"hold_grace", "5m", "how long a hold outlasts its call's time-out", &s.HoldGrace},
		{"run_idle", "24h", "how long a run stays open without a call", &s.RunIdle},
		{"notes_lifetime", "30d", "how long error texts, rollback references, summaries and comments are kept, unless the tool says", &s.NotesLifetime},
		{"checkpoint_interval", "10s", "longest that a commit stays unsigned", &s.CheckpointInterval},
		{"delivery_patience", "6h", "how long a webhook or a card in Slack is tried before Remit gives up on it", &s.DeliveryPatience},
		{"approval_hold", "45s", "how long a call over MCP or a hook is held while it is pending, unless its Remit-Wait header says", &s.ApprovalHold},
		{"mcp_recheck", "5s", "how old an MCP server's list may be when a call is checked against its pin", &s.MCPRecheck},
		{"mcp_commands", "", "stdio MCP servers and how each is started, as a list in YAML or JSON", &s.MCPCommands},
		{"snapshot_events", "50000", "how many events a service reads between snapshots of its state", &s.SnapshotEvents},
		{"shutdown_patience", "20s", "how long requests that are under way may go on at a stop", &s.ShutdownPatience},
		{"model_drain", "30s", "how long a model's answer is still read, for its usage, after its caller has gone", &s.ModelDrain},
		{"model_idle", "10m", "how long a model's provider may send nothing before the call is ended", &s.ModelIdle},
		{"hold_wait", "30s", "how long a model call waits for other calls' holds to settle", &s.HoldWait},
	}
}

func flagName(setting string) string { return strings.ReplaceAll(setting, "_", "-") }

// AddFlags adds a flag for each setting, and --config.
func AddFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.String("config", "", "file of settings: YAML, TOML or JSON")
	for _, setting := range new(Settings).table() {
		if _, isSwitch := setting.target.(*bool); isSwitch {
			flags.Bool(flagName(setting.name), false, setting.help)
		} else {
			flags.String(flagName(setting.name), setting.fallback, setting.help)
		}
	}
}

// Load reads the settings, once the flags of AddFlags have been parsed.
func Load(flags *pflag.FlagSet) (*Settings, error) {
	settings, values := new(Settings), viper.New()
	values.SetEnvPrefix("REMIT")
	values.AutomaticEnv()
	names, faults := []string{"config"}, values.BindPFlag("config", flags.Lookup("config"))
	if file := values.GetString("config"); file != "" {
		settings.File = file
		values.SetConfigFile(file)
		if err := values.ReadInConfig(); err != nil {
			return nil, fmt.Errorf("read %s: %w", file, err)
		}
	}
	for _, setting := range settings.table() {
		names = append(names, setting.name)
		faults = errors.Join(faults, values.BindPFlag(setting.name, flags.Lookup(flagName(setting.name))))
		if err := set(setting.target, values.Get(setting.name)); err != nil {
			faults = errors.Join(faults, fmt.Errorf("the setting %s %w", setting.name, err))
		}
	}
	for _, name := range values.AllKeys() {
		if !slices.Contains(names, name) {
			faults = errors.Join(faults, fmt.Errorf("%s is no setting; the settings are %s", name, strings.Join(names[1:], ", ")))
		}
	}
	settings.Keys = cmp.Or(settings.Keys, filepath.Join(settings.Data, "keys"))
	settings.RootKeyFile = cmp.Or(settings.RootKeyFile, filepath.Join(settings.Data, "admin.key"))
	return settings, faults
}

func set(target, value any) (err error) {
	text := fmt.Sprint(value)
	switch target := target.(type) {
	case *[]mcpclient.Command:
		*target, err = readCommands(value)
	case *string:
		*target = text
	case *time.Duration:
		*target, err = policy.ParseDuration(text)
	case *bool:
		if *target, err = strconv.ParseBool(text); err != nil {
			err = errors.New("must be true or false")
		}
	case *int:
		if *target, err = strconv.Atoi(text); err != nil || *target < 1 {
			err = errors.New("must be a whole number above zero")
		}
	}
	return err
}

// readCommands takes the list as a file gives it, or as the text of a flag or a variable.
func readCommands(value any) (commands []mcpclient.Command, err error) {
	if text, isText := value.(string); isText {
		if value = nil; yaml.Unmarshal([]byte(text), &value) != nil {
			return nil, errors.New("is not valid YAML or JSON")
		}
	}
	encoded, err := json.Marshal(value)
	if err == nil {
		err = strictjson.Decode(encoded, &commands)
	}
	if err != nil {
		return nil, fmt.Errorf("must be a list of servers: %w", err)
	} else if bytes.Contains(encoded, []byte(`"sandbox":null`)) {
		return nil, errors.New("has an empty sandbox; write none, or {} for one with no paths, or leave it out for the default one")
	}
	for i, command := range commands {
		if err := command.Check(); err != nil {
			return nil, fmt.Errorf("has an entry, number %d, that %w", i+1, err)
		} else if slices.ContainsFunc(commands[:i], func(other mcpclient.Command) bool { return other.ServerID == command.ServerID }) {
			return nil, fmt.Errorf("lists %s twice", command.ServerID)
		}
	}
	return commands, nil
}
