# The policy of scripts/demo: a support bot with ten cents for each conversation, a research bot that reads the web,
# and an inventory bot that buys supplies.
version: 1

tenants:
  - tenant_id: acme

roles:
  - name: support-bot
    scopes: [tool:docs.search, tool:crm.create_ticket, tool:email.send]
  - name: research-bot
    scopes: [tool:web.fetch, tool:crm.read_customer, tool:mail.notify]
  - name: inventory-bot
    scopes: [spend:request]

tools:
  - tool_id: docs.search
    owner_team: platform
    execution_type: local_sdk
    risk_tier: read_only
    cost_per_call_usd: 0.02

  - tool_id: crm.create_ticket
    owner_team: support
    execution_type: internal_api
    risk_tier: reversible_write
    max_cost_per_call_usd: 0.05
    rollback_owner: support
    input_schema:
      type: object
      required: [subject]
      properties: {subject: {type: string}}

  - tool_id: crm.list_customers
    owner_team: support
    execution_type: internal_api
    risk_tier: read_only
    cost_per_call_usd: 0

  - tool_id: email.send
    owner_team: support
    execution_type: internal_api
    risk_tier: external_communication # so a person must approve it
    cost_per_call_usd: 0
    summary: "Send a reply to {to} about {subject}"
    visible_arguments: [to, subject]
    editable_arguments: [body]
    rollback_owner: support

  - tool_id: web.fetch
    owner_team: platform
    execution_type: local_sdk
    risk_tier: read_only
    cost_per_call_usd: 0
    labels: [untrusted]

  - tool_id: crm.read_customer
    owner_team: support
    execution_type: internal_api
    risk_tier: read_only
    cost_per_call_usd: 0
    data_classification: customer_content

  - tool_id: mail.notify
    owner_team: support
    execution_type: internal_api
    risk_tier: external_communication
    approval_policy: none # it runs unasked, unless the flow stops it
    cost_per_call_usd: 0
    rollback_owner: support

flows:
  - name: no-leaks
    after: [untrusted, customer_content]
    tools: {risk_tiers: [external_communication, data_export]}
    action: deny

approvers:
  - user: support-lead

approval_policies:
  - {name: default, approvers: [support-lead]}

limits:
  - {name: run-cost, per: [run], max_cost_usd: 0.10}
  - {name: tenant-day, per: [tenant], window: day, max_cost_usd: 20}

merchants:
  - {merchant_id: paper-shop, category: office_supplies}
  - {merchant_id: gadget-shop, category: electronics}
  - {merchant_id: freight-co, category: logistics}

spending:
  issuer: acme-payments
  currencies:
    - {currency: EUR, max_per_tenant_day_minor: 500000}

rails:
  bank:
    debtor: {name: Acme, iban: NL91ABNA0417164300}
    payees: [{merchant_id: freight-co, name: Example Freight, iban: DE89370400440532013000}]
