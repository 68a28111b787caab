package config

import (
	"strings"
	"time"

	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

const (
	// Off, given instead of an address, leaves that port closed.
	Off = "off"
	// DefaultDataFolder is the data folder if no setting names another.
	DefaultDataFolder = "remit-data"
)

// Settings configures one process. Unlike the policy it is not recorded in the log, so it may hold passwords.
// The meaning of each field is in its declaration, in the method sections below.
type Settings struct {
	// File is the path of the settings file, which may be missing if it is the default one.
	File string
	// fileIsNamed is set if File is not the default one.
	fileIsNamed bool
	// commandsFromFile is set unless a flag or a variable has given MCPCommands.
	commandsFromFile bool
	// files holds the paths of the secret settings that are given as files. LoadSecrets reads them.
	files struct{ natsURL, clickHouseDSN, clickHouseQueryDSN, oidcClientSecret, slackBotToken, slackSigningSecret, slackAppToken string }

	Data, Keys, RootKeyFile string

	Listen, NATSListen, ClickHouseListen, MonitorListen string
	TLSCert, TLSKey, TLSCA                              string

	LogFormat, LogLevel string

	NATSURL, NATSCredentials string
	NATSReplicas             int
	NATSAcceptUnsafe         bool

	ClickHouseDSN, ClickHouseQueryDSN, ClickHouseLibrary string

	GatewayURL, PublicURL                      string
	OIDCIssuer, OIDCClientID, OIDCClientSecret string
	OAuthOffline                               bool

	SlackBotToken, SlackSigningSecret, SlackAppToken, SlackAPIURL string

	StripeAPIURL          string
	StripePoll, ChainPoll time.Duration

	ModelDrain, ModelIdle, HoldWait time.Duration

	ApprovalHold, MCPRecheck time.Duration
	MCPCommands              []mcpclient.Command

	RetryWindow, HoldGrace, RunIdle, NotesLifetime, MemoLifetime, PaymentMemory time.Duration

	MaxIntents, RequestMemoryMiB, RefusalsPerSecond int

	CheckpointInterval, DeliveryPatience, ShutdownPatience time.Duration
	SnapshotEvents                                         int
}

// Setting declares one setting. Its flag, its variable, its key in the settings file and its row in docs/settings.md all
// come from this declaration.
type Setting struct {
	// Name is the key in the settings file.
	Name string
	// Default is the text that is parsed if the setting is not given.
	Default string
	// IfUnset describes, in Markdown, what is used instead if there is no Default.
	IfUnset string
	// Help is the flag's help, and the first sentence of the setting's row in the manual.
	Help string
	// Details continues that row, in Markdown.
	Details string
	// field points to the field of Settings that gets the value. Its type decides how the value is parsed.
	field any
	// file is set for a secret. It points to the field that gets the value of a second setting, NAME_file.
	file *string
}

// Flag returns the name of the setting's flag, without the leading dashes.
func (s Setting) Flag() string { return strings.ReplaceAll(s.Name, "_", "-") }

// Variable returns the name of the setting's environment variable.
func (s Setting) Variable() string { return variablePrefix + "_" + strings.ToUpper(s.Name) }

// Section is a group of related settings in the manual.
type Section struct {
	Title string
	// Intro is an optional paragraph of Markdown.
	Intro    string
	Settings []Setting
}

// Sections returns the declarations of all settings.
func Sections() []Section { return new(Settings).sections() }

// declarations returns all settings, each bound to its field of s.
func (s *Settings) declarations() []Setting {
	var all []Setting
	for _, section := range s.sections() {
		all = append(all, section.Settings...)
	}
	return all
}

// sections declares every setting. After changing it, run `go generate ./internal/cli` to update docs/settings.md.
func (s *Settings) sections() []Section {
	return withFileSettings([]Section{
		{Title: "Files", Settings: []Setting{
			{
				Name: "data", field: &s.Data, Default: DefaultDataFolder,
				Help:    "folder for the log, the keys and ClickHouse",
				Details: "See [the data folder](operating.md#the-data-folder).",
			},
			{
				Name: "keys", field: &s.Keys, IfUnset: "`keys` in the data folder",
				Help: "folder of the key files, if they are kept outside the data folder",
			},
			{
				Name: "root_key_file", field: &s.RootKeyFile, IfUnset: "`admin.key` in the data folder",
				Help: "file of the root key, if it is kept outside the data folder",
			},
		}},
		{Title: "Ports and TLS", Settings: []Setting{
			{
				Name: "listen", field: &s.Listen, Default: "127.0.0.1:7420",
				Help:    "address of the HTTP API and the console",
				Details: "Before you open any port beyond loopback, set `tls_cert` and `tls_key`, or put a proxy in front.",
			},
			{
				Name: "nats_listen", field: &s.NATSListen, Default: "127.0.0.1:4222",
				Help: `address at which agents connect over NATS, or "off"`,
			},
			{
				Name: "clickhouse_listen", field: &s.ClickHouseListen, Default: "127.0.0.1:8123",
				Help: `address at which analysts reach the embedded ClickHouse, or "off"`,
			},
			{
				Name: "monitor_listen", field: &s.MonitorListen, Default: Off,
				Help:    `address of this process's /metrics, /healthz and /readyz, or "off"`,
				Details: "See [Monitoring](monitoring.md).",
			},
			{
				Name: "tls_cert", field: &s.TLSCert,
				Help:    "certificate file, with which every port uses TLS",
				Details: "It is also the client certificate for NATS servers that ask for one. A renewed one [needs no restart](operating.md#renewing-certificates).",
			},
			{
				Name: "tls_key", field: &s.TLSKey,
				Help: "file with the private key of that certificate",
			},
			{
				Name: "tls_ca", field: &s.TLSCA, IfUnset: "the system's",
				Help: "file of the certificate authority to trust for NATS, ClickHouse and, in a console, the gateway",
			},
		}},
		{Title: "Logging", Settings: []Setting{
			{
				Name: "log_format", field: &s.LogFormat, Default: "text",
				Help: "format of the messages on standard error: text or json",
			},
			{
				Name: "log_level", field: &s.LogLevel, Default: "info",
				Help: "lowest level of message to print: debug, info, warn or error",
			},
		}},
		{Title: "NATS", Intro: "See [the NATS servers of a cluster](cluster.md#nats).", Settings: []Setting{
			{
				Name: "nats_url", field: &s.NATSURL, file: &s.files.natsURL, IfUnset: "embedded",
				Help:    "external NATS servers that store the log, separated by commas",
				Details: "The TLS settings apply if a URL starts with `tls://`. Agents still connect at `nats_listen`.",
			},
			{
				Name: "nats_credentials", field: &s.NATSCredentials,
				Help: "credentials file for the external NATS servers",
			},
			{
				Name: "nats_replicas", field: &s.NATSReplicas, Default: "1",
				Help: "number of replicas of each stream that is created on the external NATS servers",
			},
			{
				Name: "nats_accept_unsafe", field: &s.NATSAcceptUnsafe, Default: "false",
				Help: "start even if the NATS servers, or the log's stream, are configured so that they could lose a decision",
			},
		}},
		{Title: "ClickHouse", Settings: []Setting{
			{
				Name: "clickhouse_dsn", field: &s.ClickHouseDSN, file: &s.files.clickHouseDSN, IfUnset: "embedded",
				Help:    "external ClickHouse server",
				Details: "Its user must be allowed to create and own the database `remit`.",
			},
			{
				Name: "clickhouse_query_dsn", field: &s.ClickHouseQueryDSN, file: &s.files.clickHouseQueryDSN, IfUnset: "`clickhouse_dsn`",
				Help:    `the same server over HTTP, with the user who runs the SQL of "remit query"`,
				Details: "Grant that user only `SELECT` on `remit.*`; Remit sets `readonly` itself.",
			},
			{
				Name: "clickhouse_library", field: &s.ClickHouseLibrary, IfUnset: "[searched for](install.md#where-the-engine-is-looked-for)",
				Help: "path of the embedded engine, if it is neither beside the binary nor where scripts/install-clickhouse puts it",
			},
		}},
		{Title: "The console", Intro: "See [the console](console.md).", Settings: []Setting{
			{
				Name: "gateway_url", field: &s.GatewayURL,
				Help: "address of a gateway, for a console that runs in a process of its own",
			},
			{
				Name: "public_url", field: &s.PublicURL,
				Help: "address at which people reach Remit, such as https://remit.example.com",
			},
			{
				Name: "oidc_issuer", field: &s.OIDCIssuer,
				Help: "identity provider at which people sign in to the console, to MCP clients and with remit login",
			},
			{
				Name: "oidc_client_id", field: &s.OIDCClientID,
				Help: "client id that Remit has at the identity provider",
			},
			{
				Name: "oidc_client_secret", field: &s.OIDCClientSecret, file: &s.files.oidcClientSecret,
				Help: "secret of that client, if it has one",
			},
			{
				Name: "oauth_offline", field: &s.OAuthOffline, Default: "false",
				Help: "have MCP clients register themselves, because the gateway cannot fetch their metadata documents from the internet",
			},
		}},
		{Title: "Slack", Intro: "See [Approvals in Slack](slack.md).", Settings: []Setting{
			{
				Name: "slack_bot_token", field: &s.SlackBotToken, file: &s.files.slackBotToken,
				Help: "bot token (xoxb-) with which approvals are posted in Slack",
			},
			{
				Name: "slack_signing_secret", field: &s.SlackSigningSecret, file: &s.files.slackSigningSecret,
				Help: "secret with which Slack signs the clicks that it sends to /slack/interactions",
			},
			{
				Name: "slack_app_token", field: &s.SlackAppToken, file: &s.files.slackAppToken,
				Help: "app token (xapp-) with which clicks are received over Socket Mode",
			},
			{
				Name: "slack_api_url", field: &s.SlackAPIURL, Default: "https://slack.com/api/",
				Help: "address of Slack's Web API",
			},
		}},
		{Title: "Payment rails", Intro: "See [Rails](rails.md).", Settings: []Setting{
			{
				Name: "stripe_api_url", field: &s.StripeAPIURL, Default: "https://api.stripe.com",
				Help: "address of Stripe's API",
			},
			{
				Name: "stripe_poll", field: &s.StripePoll, Default: "5m",
				Help: "how often Stripe is polled for events that its webhooks may have missed",
			},
			{
				Name: "chain_poll", field: &s.ChainPoll, Default: "5s",
				Help:    "how often the blockchain is read while an x402 payment is expected",
				Details: "At other times the interval is twelve times as long.",
			},
		}},
		{Title: "Model calls", Intro: "See [Models](models.md).", Settings: []Setting{
			{
				Name: "model_drain", field: &s.ModelDrain, Default: "30s",
				Help: "how long a model's response is still read after its caller has gone, to learn its usage",
			},
			{
				Name: "model_idle", field: &s.ModelIdle, Default: "10m",
				Help: "how long a model's provider may send nothing before the call is ended",
			},
			{
				Name: "hold_wait", field: &s.HoldWait, Default: "30s",
				Help:    "how long a model call waits for other calls' holds to settle",
				Details: "See [when a call does not fit](models.md#when-a-call-does-not-fit).",
			},
		}},
		{Title: "MCP and hooks", Intro: "See [MCP](mcp.md).", Settings: []Setting{
			{
				Name: "approval_hold", field: &s.ApprovalHold, Default: "45s",
				Help: "how long a pending call over MCP or a hook waits for its decision, unless it has a Remit-Wait header",
			},
			{
				Name: "mcp_recheck", field: &s.MCPRecheck, Default: "5s",
				Help: "maximum age of an MCP server's list of tools when a call is checked against its pinned definition",
			},
			{
				Name: "mcp_commands", field: &s.MCPCommands,
				Help:    "list of stdio MCP servers and how to start each, in YAML or JSON",
				Details: "A change in the settings file needs no restart. See [stdio servers](mcp.md#stdio-servers).",
			},
		}},
		{Title: "Lifetimes", Settings: []Setting{
			{
				Name: "retry_window", field: &s.RetryWindow, Default: "1h",
				Help: "how long a closed intent is remembered, so that a retry gets its first outcome",
			},
			{
				Name: "hold_grace", field: &s.HoldGrace, Default: "5m",
				Help: "how long a hold is kept after its call's timeout",
			},
			{
				Name: "run_idle", field: &s.RunIdle, Default: "24h",
				Help: "how long a run stays open without a call",
			},
			{
				Name: "notes_lifetime", field: &s.NotesLifetime, Default: "30d",
				Help:    "how long error texts, rollback references, summaries and comments are kept, unless the tool sets its own retention",
				Details: "See [Payloads](payloads.md).",
			},
			{
				Name: "memo_lifetime", field: &s.MemoLifetime, Default: "730d",
				Help:    "how long a purchase's memo and order reference are kept",
				Details: "The default leaves a whole year for the audit of the year before.",
			},
			{
				Name: "payment_memory", field: &s.PaymentMemory, Default: "180d",
				Help:    "how long closed tasks with their tokens, the ended tokens of recurring tasks, the rails' own reports and resolved exceptions are remembered",
				Details: "A record that arrives later finds no token. Imported records are remembered for ever, so a file never counts twice.",
			},
		}},
		{Title: "Capacity", Settings: []Setting{
			{
				Name: "max_intents", field: &s.MaxIntents, Default: "5000000",
				Help:    "maximum number of intents that are remembered at once",
				Details: "Beyond it, new intents get 429.",
			},
			{
				Name: "request_memory_mib", field: &s.RequestMemoryMiB, Default: "512",
				Help:    "memory in MiB for all requests in flight, which tenants share fairly",
				Details: "See [memory](overload.md#memory).",
			},
			{
				Name: "refusals_per_second", field: &s.RefusalsPerSecond, Default: "50",
				Help:    "how many refusals a second are recorded for one key, after a burst of 1,000 times as many",
				Details: "See [refusals](overload.md#refusals).",
			},
		}},
		{Title: "Background work and stopping", Settings: []Setting{
			{
				Name: "checkpoint_interval", field: &s.CheckpointInterval, Default: "10s",
				Help: "longest time until a signed checkpoint covers a commit",
			},
			{
				Name: "snapshot_events", field: &s.SnapshotEvents, Default: "50000",
				Help:    "how many events a service reads between snapshots of its state",
				Details: "See [snapshots](operating.md#snapshots).",
			},
			{
				Name: "delivery_patience", field: &s.DeliveryPatience, Default: "6h",
				Help: "how long a webhook or a message to Slack is retried before Remit gives up",
			},
			{
				Name: "shutdown_patience", field: &s.ShutdownPatience, Default: "20s",
				Help: "how long requests in flight may continue when Remit is stopped",
			},
		}},
	})
}
