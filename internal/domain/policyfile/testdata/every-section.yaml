version: 1
tenants: [{tenant_id: north}, {tenant_id: south-east}]
roles:
  - name: clerk
    scopes: [model:chat, tool:stock.*, tool:post.send_requires_approval]
    max_key_ttl: 7d
    allowed_risk_tiers: [read_only, reversible_write, external_communication]
    conditions:
      - {tools: [stock.*], require: "!has(arguments.rows) || arguments.rows < 500", message: Fewer rows.}
models:
  - model_id: small
    api: anthropic
    base_url: https://llm.example
    upstream_model: small-2
    credential: llm
    allowed_tenants: [north]
    allowed_roles: [clerk]
    max_output_tokens: 1000
    usd_per_million: {input: 1, output: 5, cache_read: 0.1, cache_write: 1.25}
mcp_servers:
  - {server_id: wiki, url: "https://wiki.example/mcp", owner_team: it, version: 1.10, auth: bearer, credential: wiki, credential_per_tenant: true, last_reviewed: 2026-01-15}
tools:
  - tool_id: stock.count
    owner_team: depot
    execution_type: internal_api
    server_url: https://depot.example/count
    risk_tier: read_only
    enabled: true
    max_cost_per_call_usd: 0.05
    max_calls_per_run: 1000
    input_schema:
      type: object
      required: [item]
      properties:
        item: {type: string}
        rows: {type: integer, maximum: 9007199254740993}
        bins: {type: array, items: {type: object, properties: {aisle: {type: string}}}}
    conditions:
      - require: arguments.item != ""
  - tool_id: post.send
    owner_team: depot
    execution_type: code_runner
    sandbox: {network: [post.example], read_paths: [/labels]}
    risk_tier: external_communication
    cost_per_call_usd: 0
    summary: "Post {parcel}"
    logging: sampled
    sample_rate: 0.1
    retention_policy: week
    rollback_owner: depot
  - tool_id: wiki.read
    owner_team: it
    execution_type: mcp
    mcp_server: wiki
    schema_hash: sha256:0000000000000000000000000000000000000000000000000000000000000000
    risk_tier: read_only
    cost_per_call_usd: 0
retention_policies: [{name: week, keep: 168h}]
approvers: [{user: lead, slack_user_id: U1}, {user: deputy}]
approval_policies:
  - {name: default, approvers: [lead, deputy], quorum: 2, slack_channel: C1, expires_after: 1h}
  - {name: bulk, after_calls: {count: 5, per: [user], window: hour}, emergency_bypass: true, standing: {max_calls: 20, max_for: 1h}}
limits:
  - {name: day, per: [tenant], window: day, time_zone: Europe/Berlin, max_cost_usd: 10}
  - {name: rows, tools: [stock.count], per: [run], max_calls: 5, on_limit: reduce, reduce: {rows: 10}, hard_max: {calls: 9}}
merchants: [{merchant_id: paper, category: office}, {merchant_id: haulage, category: freight}, {merchant_id: maps, category: data}]
spending:
  issuer: depot
  max_token_ttl: 10m
  currencies: [{currency: GBP, approval_above_minor: 100, max_per_tenant_day_minor: 1000}]
rails:
  direct: {settlement_deadline: 1d}
  card: {credential: cards, webhook_credential: cards_hook, cardholder: ich_1, payees: [{merchant_id: paper, network_ids: ["1"]}]}
  bank: {debtor: {name: Depot, iban: GB82WEST12345698765432}, payees: [{merchant_id: haulage, name: Haulage, iban: GB33BUKB20201555555555}]}
  x402: {network: "eip155:1", credential: wallet, rpc_url: "https://rpc.example", payees: [{merchant_id: maps, pay_to: "0x0000000000000000000000000000000000000001"}]}
webhooks: [{url: "https://alerts.example", credential: alerts, events: [freeze.set]}]
