# Tests of the starter policy. They need no server. Change them along with the policy, and run:
#
#   remit policy test -f policy.yaml tests.yaml
#
# Each test starts with nothing counted. docs/policy-tests.md explains every field.
tests:
  - name: three tickets in a run, and no more
    key: {tenant: acme, role: support-bot}
    steps:
      - {tool: crm.create_ticket, arguments: {subject: x}, repeat: 3, expect: allow}
      - {tool: crm.create_ticket, arguments: {subject: x}, expect: deny, reason: limit_reached}
      - {wait: 25h} # a run closes after a day without a call
      - {tool: crm.create_ticket, arguments: {subject: x}, expect: allow}

  - name: the support bot never refunds
    key: {tenant: acme, role: support-bot, scopes: [tool:billing.refund]}
    steps:
      - {tool: billing.refund, arguments: {order_id: A-17}, expect: deny, reason: tool_blocked}

  - name: a person decides on each email
    key: {tenant: acme, role: support-bot}
    steps:
      - {tool: email.send, arguments: {to: ana@example.com, subject: Hello}, expect: pending}
      - {approve: on-call, expect: allow}
      - {tool: email.send, arguments: {to: ana@example.com, subject: Hello}, expect: pending}
      - {deny: on-call, expect: deny, reason: approval_denied}

  - name: after a web search, an email is approved only by someone who was told of it
    key: {tenant: acme, role: support-bot, scopes: [tool:anthropic.web_search]}
    steps:
      - {id: reply, tool: email.send, arguments: {to: ana@example.com, subject: Hello}, expect: pending}
      - {tool: anthropic.web_search, expect: allow} # the run is now untrusted, and email.send has customer_content
      - {approve: on-call, call: reply, expect: pending} # so the flow no-leaks asks again, and shows why
      - {approve: on-call, call: reply, expect: allow}

  - name: the assistant stays out of production
    key: {tenant: acme, role: developer-assistant}
    steps:
      - {tool: deploy.release, arguments: {service: shop, environment: staging}, expect: allow}
      - {tool: deploy.release, arguments: {service: shop, environment: production}, expect: deny, reason: condition_failed}
      - {tool: repo.push, arguments: {branch: agent/fix}, expect: allow}
      - {tool: repo.push, arguments: {branch: main}, expect: deny, reason: condition_failed}

  - name: an analyst reads little at a time, and spends two dollars in a run
    key: {tenant: acme, role: analyst-agent}
    steps:
      - {tool: warehouse.query, arguments: {sql: select 1, max_rows: 1001}, expect: deny, reason: condition_failed}
      - {tool: warehouse.export, expect: deny, reason: tool_blocked}
      - {tool: warehouse.query, arguments: {sql: select 1, max_rows: 1000}, cost_usd: 0.25, repeat: 8, expect: allow}
      - {model: general-fast, input_tokens: 1000, expect: deny, limit: run-cost}
      - {model: general-fast, input_tokens: 1000, run: another, expect: allow}
