# A starter policy for Remit. Replace the tenants, tools and people with your own, then:
#
#   remit apply -f policy.yaml --dry-run
#   remit apply -f policy.yaml
#   remit key create --tenant acme --role support-bot
#
# Whatever is not listed here is denied. docs/policy.md explains every field.
version: 1

# Keys, runs and budgets never cross from one tenant to another.
tenants:
  - tenant_id: acme
  - tenant_id: reseller

roles:
  # Reads and changes code, and deploys anywhere but to production.
  - name: developer-assistant
    scopes: [model:chat, tool:docs.*, tool:repo.*, tool:deploy.release]
    max_key_ttl: 30d
    conditions:
      - tools: [deploy.release]
        require: arguments.environment in ["development", "staging"]
        message: Deploy to development or staging. People deploy to production.
      - tools: [repo.push]
        require: arguments.branch.startsWith("agent/")
        message: Push to a branch under agent/, and open a pull request.

  # Answers customers. A person sees each email first, and it can never refund.
  - name: support-bot
    scopes:
      - model:chat
      - tool:docs.search
      - tool:crm.*
      - tool:email.send_requires_approval
      - tool:billing.refund_blocked # a block wins over any grant
    max_key_ttl: 30d

  # Reads data, a bounded number of rows at a time, and cannot take it anywhere.
  - name: analyst-agent
    scopes: [model:chat, model:embeddings, tool:docs.search, tool:warehouse.*, tool:warehouse.export_blocked]
    allowed_risk_tiers: [read_only]
    max_key_ttl: 30d
    conditions:
      - tools: [warehouse.query]
        require: has(arguments.max_rows) && arguments.max_rows <= 1000
        message: Set max_rows to 1000 or less.

  # Does privileged work, with a key that ends within the hour. It administers your systems, and not Remit itself.
  - name: admin-agent
    scopes: [model:chat, tool:docs.search, tool:iam.*, tool:deploy.release_requires_approval]
    max_key_ttl: 1h

  # Works for a reseller's customers, each under a ceiling of their own (see limits).
  - name: reseller-agent
    scopes: [model:chat, tool:docs.search, tool:crm.*]
    max_key_ttl: 30d

  # Claude Code's own tools, through its hooks (remit connect claude).
  - name: claude-code
    scopes: [model:chat, tool:claude.*]
    max_key_ttl: 30d

models:
  - model_id: general-fast
    api: openai
    # To call it through Remit's proxy, add base_url, upstream_model and credential (docs/models.md).
    max_output_tokens: 4096
    usd_per_million: {input: 0.40, output: 1.60, cache_read: 0.10}

# Each tool needs an owner, a place of execution, a risk tier and a price. Remit never goes by a tool's name.
tools:
  - tool_id: docs.search
    owner_team: platform
    execution_type: local_sdk
    risk_tier: read_only
    cost_per_call_usd: 0.001 # a fixed price
    input_schema:
      type: object
      required: [query]
      properties: {query: {type: string}, limit: {type: integer, minimum: 1}}
    conditions:
      - require: "!has(arguments.limit) || arguments.limit <= 100"
        message: Ask for at most 100 results.

  - tool_id: repo.read
    owner_team: platform
    execution_type: local_sdk
    risk_tier: read_only
    cost_per_call_usd: 0

  - tool_id: repo.push
    owner_team: platform
    execution_type: local_sdk
    risk_tier: reversible_write
    cost_per_call_usd: 0
    rollback_owner: platform
    input_schema:
      type: object
      required: [branch]
      properties: {branch: {type: string}}

  - tool_id: deploy.release
    owner_team: platform
    execution_type: queue_job
    risk_tier: reversible_write
    cost_per_call_usd: 0
    summary: "Deploy {service} to {environment}"
    rollback_owner: platform
    rollback_instructions: Deploy the release named in rollback_ref.
    input_schema:
      type: object
      required: [service, environment]
      properties:
        service: {type: string}
        environment: {enum: [development, staging, production]}

  - tool_id: crm.create_ticket
    owner_team: support
    execution_type: internal_api
    risk_tier: reversible_write
    data_classification: customer_metadata
    max_cost_per_call_usd: 0.05 # held for each call; what the caller reports is charged
    max_calls_per_run: 3
    rollback_owner: support
    rollback_instructions: Close the ticket named in rollback_ref.
    input_schema:
      type: object
      required: [subject]
      properties: {subject: {type: string}, body: {type: string}}

  - tool_id: email.send
    owner_team: support
    execution_type: internal_api
    risk_tier: external_communication # from irreversible_write on, a tier needs approval
    data_classification: customer_content
    cost_per_call_usd: 0.002
    summary: "Send a reply to {to} about {subject}"
    visible_arguments: [to, subject]
    editable_arguments: [subject, body]
    rollback_owner: support

  - tool_id: billing.refund
    owner_team: billing
    execution_type: internal_api
    risk_tier: financial
    data_classification: payment_data
    cost_per_call_usd: 0
    summary: "Refund {amount_minor} {currency} on order {order_id}"
    rollback_owner: billing

  - tool_id: warehouse.query
    owner_team: data
    execution_type: internal_api
    risk_tier: read_only
    data_classification: internal
    max_cost_per_call_usd: 0.25
    input_schema:
      type: object
      required: [sql]
      properties: {sql: {type: string}, max_rows: {type: integer, minimum: 1}}

  - tool_id: warehouse.export
    owner_team: data
    execution_type: queue_job
    risk_tier: data_export
    data_classification: regulated
    cost_per_call_usd: 0
    summary: "Export {table} to {destination}"
    rollback_owner: data

  - tool_id: iam.list_members
    owner_team: security
    execution_type: internal_api
    risk_tier: read_only
    cost_per_call_usd: 0

  - tool_id: iam.grant_access
    owner_team: security
    execution_type: internal_api
    risk_tier: privileged
    cost_per_call_usd: 0
    summary: "Give {member} the role {role}"
    rollback_owner: security

  # Claude Code's own tools. One that is not here is denied, with the id to add.
  - &claude-read {tool_id: claude.Read, owner_team: platform, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0}
  - {<<: *claude-read, tool_id: claude.Glob}
  - {<<: *claude-read, tool_id: claude.Grep}
  - {<<: *claude-read, tool_id: claude.LSP}
  - {<<: *claude-read, tool_id: claude.ToolSearch}
  - {<<: *claude-read, tool_id: claude.Skill}
  - {<<: *claude-read, tool_id: claude.Agent}
  - {<<: *claude-read, tool_id: claude.AskUserQuestion}
  - {<<: *claude-read, tool_id: claude.EnterPlanMode}
  - {<<: *claude-read, tool_id: claude.ExitPlanMode}
  - {<<: *claude-read, tool_id: claude.TodoWrite}
  - {<<: *claude-read, tool_id: claude.TaskCreate}
  - {<<: *claude-read, tool_id: claude.TaskGet}
  - {<<: *claude-read, tool_id: claude.TaskList}
  - {<<: *claude-read, tool_id: claude.TaskUpdate}
  - {<<: *claude-read, tool_id: claude.TaskOutput}
  - {<<: *claude-read, tool_id: claude.TaskStop}
  - {<<: *claude-read, tool_id: claude.ListMcpResourcesTool}
  - {<<: *claude-read, tool_id: claude.ReadMcpResourceTool}
  - {<<: *claude-read, tool_id: claude.WebSearch}
  - &claude-edit {<<: *claude-read, tool_id: claude.Edit, risk_tier: reversible_write, rollback_owner: platform}
  - {<<: *claude-edit, tool_id: claude.Write}
  - {<<: *claude-edit, tool_id: claude.NotebookEdit}
  # These two can do anything, and send it anywhere. To ask less often, give them an approval policy with `when`.
  - {<<: *claude-edit, tool_id: claude.Bash, risk_tier: irreversible_write, summary: "Run {command}", default_timeout_ms: 600000}
  - {<<: *claude-edit, tool_id: claude.WebFetch, risk_tier: external_communication, summary: "Fetch {url}"}

# They decide with `remit approvals`, or in Slack (docs/slack.md) once you add slack_user_id and slack_channel.
approvers:
  - user: on-call

approval_policies:
  - name: default
    approvers: [on-call]
    expires_after: 30m

# A call must fit every limit that applies to it.
limits:
  # Stops a runaway loop.
  - {name: run-cost, per: [run], max_cost_usd: 2}
  - {name: run-depth, per: [run], max_loop_depth: 25, on_limit: summarize}
  # An agent chooses its own run id, so these two are the backstop.
  - {name: key-rate, per: [key], window: 1m, max_calls: 600}
  - {name: tenant-day, per: [tenant], window: day, max_cost_usd: 100, warn_at: 0.8}
  # Give each customer a key of their own (--customer), and the agent cannot book to another.
  - {name: customer-month, match: {role: reseller-agent}, per: [customer], window: month, max_cost_usd: 50}
