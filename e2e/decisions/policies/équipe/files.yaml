mcp_servers:
  - {server_id: files, owner_team: platform, credential: files, version: "1", defaults: {cost_per_call_usd: 0}}
tools:
  - {tool_id: files.read, mcp_server: files, risk_tier: read_only, mcp_resources: ["file:///*"]}
