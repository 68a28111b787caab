# A starter policy for Remit. It says which tools and models each role may use, who approves risky calls, and how
# much may be spent. It works as it is. Replace the example tenants, tools and people with your own, then run:
#
#   remit policy test -f policy.yaml tests.yaml          # run its tests, with no server
#   remit apply -f policy.yaml --dry-run                 # check it, and see what would change
#   remit apply -f policy.yaml                           # put it into force
#   remit exec -- claude                                 # run a coding agent: claude, codex or opencode
#   remit key create --tenant acme --role support-bot    # or create a key for an agent of your own
#
# Whatever is not listed here is denied. docs/policy.md explains every field.
version: 1

# A tenant is an organisation or a team that is isolated from the others: it has its own keys, runs and budgets.
tenants:
  - tenant_id: acme
  - tenant_id: reseller

# An agent's key has a role. The role's scopes name the tools and the kinds of model call that the key may use.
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

  # Answers customers. A person approves each email before it is sent, and the agent can never issue a refund.
  - name: support-bot
    scopes:
      - model:chat
      - tool:docs.search
      - tool:crm.*
      - tool:email.send_requires_approval
      - tool:billing.refund_blocked # _blocked wins over any scope that would allow the tool
    max_key_ttl: 30d

  # Queries data, at most 1,000 rows at a time, and cannot export it.
  - name: analyst-agent
    scopes: [model:chat, model:embeddings, tool:docs.search, tool:warehouse.*, tool:warehouse.export_blocked]
    allowed_risk_tiers: [read_only]
    max_key_ttl: 30d
    conditions:
      - tools: [warehouse.query]
        require: has(arguments.max_rows) && arguments.max_rows <= 1000
        message: Set max_rows to 1000 or less.

  # Does privileged work, with a key that expires within an hour. It administers your systems, and not Remit itself.
  - name: admin-agent
    scopes: [model:chat, tool:docs.search, tool:iam.*, tool:deploy.release_requires_approval]
    max_key_ttl: 1h

  # Works for a reseller's customers, each of whom has a monthly budget (see customer-month under limits).
  - name: reseller-agent
    scopes: [model:chat, tool:docs.search, tool:crm.*]
    max_key_ttl: 30d

  # Claude Code, Codex and opencode, with their built-in tools. `remit exec` uses this role (docs/coding-agents.md).
  - name: coding-agent
    scopes: [model:chat, tool:claude.*, tool:codex.*, tool:opencode.*, tool:anthropic.web_search, tool:openai.web_search]
    max_key_ttl: 30d

  # The same, for Claude Code alone.
  - name: claude-code
    scopes: [model:chat, tool:claude.*, tool:anthropic.web_search]
    max_key_ttl: 30d

# The models that agents may call, and their prices.
models:
  - model_id: general-fast
    api: openai
    # To call it through Remit's proxy, add base_url, upstream_model and credential (docs/models.md).
    max_output_tokens: 4096
    usd_per_million: {input: 0.40, output: 1.60, cache_read: 0.10}

  # The coding agents' models, at their list prices; `remit prices` shows the others.
  # `remit up` takes the credentials from ANTHROPIC_API_KEY and OPENAI_API_KEY. One of the two is enough.
  - {catalog: anthropic/claude-opus-5-6, credential: anthropic}
  - {catalog: anthropic/claude-opus-5-5, credential: anthropic}
  - {catalog: anthropic/claude-opus-5, credential: anthropic}
  - {catalog: anthropic/claude-fable-5-2, credential: anthropic}
  - {catalog: anthropic/claude-sonnet-5-6, credential: anthropic}
  - {catalog: anthropic/claude-sonnet-5-5, credential: anthropic}
  - {catalog: anthropic/claude-sonnet-4-6, credential: anthropic}
  - {catalog: anthropic/claude-haiku-5-5, credential: anthropic}
  - {catalog: anthropic/claude-haiku-4-5, credential: anthropic}
  - {catalog: anthropic/claude-haiku-4-5-20251001, credential: anthropic}
  - {catalog: openai/gpt-6.3-astra, credential: openai}
  - {catalog: openai/gpt-6.2-astra, credential: openai}
  - {catalog: openai/gpt-6.2-sol, credential: openai}
  - {catalog: openai/gpt-6.1-sol, credential: openai}
  - {catalog: openai/gpt-6.1-terra, credential: openai}
  - {catalog: openai/gpt-6-astra, credential: openai}
  - {catalog: openai/gpt-6-sol, credential: openai}
  - {catalog: openai/gpt-6-luna, credential: openai}
  - {catalog: openai/gpt-5.6-sol, credential: openai}
  - {catalog: openai/gpt-5.6-terra, credential: openai}
  - {catalog: openai/gpt-5.6-luna, credential: openai}
  - {catalog: openai/gpt-5.5, credential: openai}
  - {catalog: openai/gpt-5.4-mini, credential: openai}
  - {catalog: openai/gpt-5.4-nano, credential: openai}

# Each tool needs an owner, an execution type, a risk tier and a price. Remit infers nothing from a tool's name.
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
    max_cost_per_call_usd: 0.05 # this much is held during a call; the cost that the agent reports is charged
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
    risk_tier: external_communication # irreversible_write and every higher tier need approval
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

  # The model providers run these two tools themselves, and bill each search.
  # In YAML, &name labels an entry, and <<: *name copies its fields into another.
  - &hosted-search {tool_id: anthropic.web_search, owner_team: platform, execution_type: hosted, risk_tier: read_only, cost_per_call_usd: 0.01,
      labels: [untrusted]} # anyone can write what it reads; see flows below
  - {<<: *hosted-search, tool_id: openai.web_search}

  # The rest are the coding agents' built-in tools. A tool that is missing here is denied, and the denial gives the id to add.
  # Remit adds the argument remit_context to each of their calls, for conditions to use. It has cwd, the working directory,
  # and private_paths, the paths that hold Remit's own data and keys.

  # Tools that read a file, or that only manage the agent's own work. The condition keeps them out of Remit's data.
  - &read
    tool_id: claude.Read
    owner_team: platform
    execution_type: local_sdk
    risk_tier: read_only
    cost_per_call_usd: 0
    default_timeout_ms: 600000
    conditions:
      - require: >-
          !["file_path", "filePath", "notebook_path", "scriptPath", "path"].exists(name,
          name in arguments && type(arguments[name]) == string &&
          arguments.remit_context.private_paths.exists(p, inside(resolve(arguments[name], arguments.remit_context.cwd), p)))
        message: &keep-out Remit's data folder and /proc are closed to agents.
  - {<<: *read, tool_id: claude.Agent}
  - {<<: *read, tool_id: claude.AskUserQuestion}
  - {<<: *read, tool_id: claude.CronCreate}
  - {<<: *read, tool_id: claude.CronDelete}
  - {<<: *read, tool_id: claude.CronList}
  - {<<: *read, tool_id: claude.EndConversation}
  - {<<: *read, tool_id: claude.EnterPlanMode}
  - {<<: *read, tool_id: claude.ExitPlanMode}
  - {<<: *read, tool_id: claude.Glob}
  - {<<: *read, tool_id: claude.ListAgents}
  - {<<: *read, tool_id: claude.ListMcpResourcesTool}
  - {<<: *read, tool_id: claude.LSP}
  - {<<: *read, tool_id: claude.McpTaskCheck}
  - {<<: *read, tool_id: claude.OfferChromeSetup}
  - {<<: *read, tool_id: claude.propose_skills}
  - {<<: *read, tool_id: claude.ProposeGoal}
  - {<<: *read, tool_id: claude.PushNotification}
  - {<<: *read, tool_id: claude.ReadMcpResourceDirTool}
  - {<<: *read, tool_id: claude.ReadMcpResourceTool}
  - {<<: *read, tool_id: claude.ReadNotifications}
  - {<<: *read, tool_id: claude.RefreshMcpTools}
  - {<<: *read, tool_id: claude.ReportFindings}
  - {<<: *read, tool_id: claude.ScheduleWakeup}
  - {<<: *read, tool_id: claude.SendMessage}
  - {<<: *read, tool_id: claude.SendUserMessage}
  - {<<: *read, tool_id: claude.ShowOnboardingRolePicker}
  - {<<: *read, tool_id: claude.Skill}
  - {<<: *read, tool_id: claude.StructuredOutput}
  - {<<: *read, tool_id: claude.SubagentHandback}
  - {<<: *read, tool_id: claude.TaskCreate}
  - {<<: *read, tool_id: claude.TaskGet}
  - {<<: *read, tool_id: claude.TaskList}
  - {<<: *read, tool_id: claude.TaskOutput}
  - {<<: *read, tool_id: claude.TaskStop}
  - {<<: *read, tool_id: claude.TaskUpdate}
  - {<<: *read, tool_id: claude.TodoWrite}
  - {<<: *read, tool_id: claude.ToolSearch}
  - {<<: *read, tool_id: claude.WaitForMcpServers}
  - {<<: *read, tool_id: claude.WebSearch, labels: [untrusted]}
  - {<<: *read, tool_id: claude.Workflow}
  - {<<: *read, tool_id: codex.clockcurr_time}
  - {<<: *read, tool_id: codex.clocksleep}
  - {<<: *read, tool_id: codex.collaborationfollowup_task}
  - {<<: *read, tool_id: codex.collaborationinterrupt_agent}
  - {<<: *read, tool_id: codex.collaborationlist_agents}
  - {<<: *read, tool_id: codex.collaborationsend_message}
  - {<<: *read, tool_id: codex.collaborationspawn_agent}
  - {<<: *read, tool_id: codex.collaborationwait_agent}
  - {<<: *read, tool_id: codex.create_goal}
  - {<<: *read, tool_id: codex.get_goal}
  - {<<: *read, tool_id: codex.list_agent_models}
  - {<<: *read, tool_id: codex.list_mcp_resource_templates}
  - {<<: *read, tool_id: codex.list_mcp_resources}
  - {<<: *read, tool_id: codex.multi_agent_v1close_agent}
  - {<<: *read, tool_id: codex.multi_agent_v1resume_agent}
  - {<<: *read, tool_id: codex.multi_agent_v1send_input}
  - {<<: *read, tool_id: codex.multi_agent_v1wait_agent}
  - {<<: *read, tool_id: codex.read_mcp_resource}
  - {<<: *read, tool_id: codex.request_user_input_async}
  - {<<: *read, tool_id: codex.request_user_input}
  - {<<: *read, tool_id: codex.send_message_to_user_async}
  - {<<: *read, tool_id: codex.spawn_agent}
  - {<<: *read, tool_id: codex.update_goal}
  - {<<: *read, tool_id: codex.update_plan}
  - {<<: *read, tool_id: codex.view_image}
  - {<<: *read, tool_id: opencode.glob}
  - {<<: *read, tool_id: opencode.invalid}
  - {<<: *read, tool_id: opencode.list_mcp_resource_templates}
  - {<<: *read, tool_id: opencode.list_mcp_resources}
  - {<<: *read, tool_id: opencode.lsp}
  - {<<: *read, tool_id: opencode.plan_exit}
  - {<<: *read, tool_id: opencode.question}
  - {<<: *read, tool_id: opencode.read}
  - {<<: *read, tool_id: opencode.read_mcp_resource}
  - {<<: *read, tool_id: opencode.skill}
  - {<<: *read, tool_id: opencode.task}
  - {<<: *read, tool_id: opencode.todowrite}
  - {<<: *read, tool_id: opencode.websearch, labels: [untrusted]}

  # Tools that read every file below a folder.
  - &search
    <<: *read
    tool_id: claude.Grep
    conditions:
      - require: >-
          !arguments.remit_context.private_paths.exists(p,
          reaches(resolve(has(arguments.path) ? arguments.path : ".", arguments.remit_context.cwd), p))
        message: &narrow-down This could read Remit's data folder or /proc, which are closed to agents. Name the files or subfolders that you need.
  - {<<: *search, tool_id: opencode.grep}

  # Tools that change files. They need approval only for the files named under approval_policies.
  - &edit {<<: *read, tool_id: claude.Edit, risk_tier: reversible_write, rollback_owner: platform, approval_policy: edit, summary: "Edit {file_path}"}
  - {<<: *edit, tool_id: claude.Write}
  - {<<: *edit, tool_id: claude.NotebookEdit, summary: "Edit {notebook_path}"}
  - {<<: *edit, tool_id: claude.EnterWorktree, approval_policy: none, summary: Enter a worktree}
  - {<<: *edit, tool_id: opencode.edit, summary: "Edit {filePath}"}
  - {<<: *edit, tool_id: opencode.write, summary: "Edit {filePath}"}
  - &patch
    <<: *edit
    tool_id: codex.apply_patch
    approval_policy: patch
    summary: "Apply {command}"
    conditions:
      - require: >-
          !["command", "patchText"].exists(name, name in arguments && patchPaths(arguments[name]).exists(file,
          arguments.remit_context.private_paths.exists(p, inside(resolve(file, arguments.remit_context.cwd), p))))
        message: *keep-out
  - {<<: *patch, tool_id: opencode.apply_patch, summary: "Apply {patchText}"}

  # Shells. A command that only reads is allowed, unless it reads Remit's data. Any other command waits for a person.
  - &shell
    <<: *edit
    tool_id: claude.Bash
    risk_tier: irreversible_write
    approval_policy: shell
    summary: "Run {command} (in {remit_context.cwd})"
    editable_arguments: [command]
    conditions:
      - require: >-
          ![shell(arguments.command)].exists(s,
          s.read_only && arguments.remit_context.private_paths.exists(p, s.touches(p, arguments.remit_context.cwd)))
        message: *narrow-down
  - {<<: *shell, tool_id: codex.Bash}
  - {<<: *shell, tool_id: opencode.bash}

  # Tools that always wait for a person, because they can run anything, discard work, or send data out.
  - &ask {<<: *edit, tool_id: claude.Artifact, risk_tier: external_communication, approval_policy: coding, summary: Publish or manage an artifact}
  - &fetch {<<: *ask, tool_id: claude.WebFetch, labels: [untrusted], summary: "Fetch {url}"}
  - {<<: *fetch, tool_id: opencode.webfetch}
  - {<<: *ask, tool_id: claude.SendUserFile, summary: "Send {files} to the user's other devices"}
  - {<<: *ask, tool_id: claude.Projects, summary: "Call {method} on a Claude project"}
  - {<<: *ask, tool_id: claude.RemoteTrigger, summary: "Manage a remote trigger: {action}"}
  - {<<: *ask, tool_id: claude.ExitWorktree, risk_tier: irreversible_write, summary: "Leave a worktree, and {action} it"}
  - {<<: *ask, tool_id: claude.Monitor, risk_tier: irreversible_write, summary: "Watch {command}"}
  - {<<: *ask, tool_id: claude.PowerShell, risk_tier: irreversible_write, summary: "Run {command}"}
  - {<<: *ask, tool_id: codex.request_permissions, risk_tier: privileged, summary: "Widen Codex's sandbox: {permissions}"}

# The people who approve calls. They decide with `remit approvals` or in the console. To let them decide in Slack, add
# slack_user_id and slack_channel (docs/slack.md).
approvers:
  - user: on-call

# An approval policy says who is asked, and when. A tool that needs approval and names no policy uses default.
approval_policies:
  - name: default
    approvers: [on-call]
    expires_after: 30m

  # The requester is whoever ran `remit exec`.
  - &coding {name: coding, approvers: [requester, on-call]}
  - {<<: *coding, name: shell, when: "!shell(arguments.command).read_only"}
  # An edit of git's settings, or of an agent's, needs approval, because it could run a program without the shell tool.
  - <<: *coding
    name: edit
    when: >-
      ["file_path", "filePath", "notebook_path"].exists(name, name in arguments &&
      [".git", ".claude/settings.json", ".claude/settings.local.json", ".mcp.json", ".codex", ".opencode", "opencode.json", "opencode.jsonc"]
      .exists(p, inside(resolve(arguments[name], arguments.remit_context.cwd), p)))
  - <<: *coding
    name: patch
    when: >-
      ["command", "patchText"].exists(name, name in arguments && patchPaths(arguments[name]).exists(file,
      [".git", ".claude/settings.json", ".claude/settings.local.json", ".mcp.json", ".codex", ".opencode", "opencode.json", "opencode.jsonc"]
      .exists(p, inside(resolve(file, arguments.remit_context.cwd), p))))

# A run takes the labels and the data_classification of each tool that it calls. A page could tell an agent to leak what it
# knows, so once a run has read both the web and customer content, a person decides on all that it sends (docs/flows.md).
flows:
  - name: no-leaks
    after: [untrusted, customer_content]
    tools: {risk_tiers: [external_communication, data_export]}
    action: ask_approval # or deny

# A call must fit every limit that applies to it.
limits:
  # These two stop a runaway loop, by its cost and by its depth.
  - {name: run-cost, except_roles: [coding-agent, claude-code], per: [run], max_cost_usd: 2}
  - {name: run-depth, except_roles: [coding-agent, claude-code], per: [run], max_loop_depth: 25, on_limit: summarize}
  # A coding agent's run can be hours of work, so its limits are higher. Its loop depth restarts at each of your prompts.
  - &coding-run {name: coding-run, match: {role: coding-agent}, per: [run], max_cost_usd: 50, max_loop_depth: 300, warn_at: 0.8}
  - {<<: *coding-run, name: claude-code-run, match: {role: claude-code}}
  # An agent can escape a limit per run by choosing a new run id. These two limits hold whatever ids it chooses.
  - {name: key-rate, per: [key], window: 1m, max_calls: 600}
  - {name: tenant-day, per: [tenant], window: day, max_cost_usd: 100, warn_at: 0.8}
  # Give each customer a key of their own (--customer). All keys without a customer share one budget.
  - {name: customer-month, match: {role: reseller-agent}, per: [customer], window: month, max_cost_usd: 50}
