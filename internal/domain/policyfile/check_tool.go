package policyfile

import (
	"regexp"
	"strings"
	"time"

	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// MaxToolTimeout is the longest default_timeout_ms.
const MaxToolTimeout = 24 * time.Hour

var (
	schemaHash   = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	agentPattern = regexp.MustCompile(`^[^@*]+(@[^@*]*\*|@[^@*]+)?$`)
)

func (c *checker) checkTool(at fieldPath, tool *policy.Tool) {
	if err := scope.CheckToolID(tool.ToolID); err != nil {
		c.addf(at.field("tool_id"), "%v", err)
	}
	c.checkToolCost(at, tool)
	c.checkToolExecution(at, tool)
	c.checkToolAccess(at, tool)
	c.checkToolRisk(at, tool)
	c.checkToolLogging(at, tool)
	c.checkToolArguments(at, tool)
}

func (c *checker) checkToolCost(at fieldPath, tool *policy.Tool) {
	if tool.CostPerCallUSD == nil && tool.MaxCostPerCallUSD == nil && !c.suppressed[at.field("max_cost_per_call_usd")] {
		c.addf(at.field("cost_per_call_usd"), "is required, or else max_cost_per_call_usd; write 0 for a tool that is free")
	}
	c.checkPrice(at, tool.CostPerCallUSD, tool.MaxCostPerCallUSD)
	c.checkAmount(at.field("max_cost_per_run_usd"), tool.MaxCostPerRunUSD, money.MaxPerLimit)
}

func (c *checker) checkToolExecution(at fieldPath, tool *policy.Tool) {
	c.checkURL(at.field("server_url"), tool.ServerURL, apiURL)
	c.checkLinks(at.field("on_call"), tool.OnCall)
	c.checkLinks(at.field("escalation"), tool.Escalation)
	c.checkLinks(at.field("rollback_instructions"), tool.RollbackInstructions)
	checkReference(c, at.field("mcp_server"), tool.MCPServer, "mcp_servers", c.servers)
	c.checkTimeout(at, tool.DefaultTimeoutMS)
	if tool.SchemaHash != "" && !schemaHash.MatchString(tool.SchemaHash) {
		c.addf(at.field("schema_hash"), "must be sha256: followed by 64 lower-case hex digits")
	}
	kind := tool.ExecutionType
	c.require(at, "mcp_server", tool.MCPServer != "", kind == policy.MCP, "an mcp tool")
	needsHash := kind == policy.MCP && len(tool.MCPResources) == 0
	c.require(at, "schema_hash", tool.SchemaHash != "", needsHash, "an mcp tool, to pin its definition")
	c.checkMCPNames(at, tool)
	c.require(at, "sandbox", tool.Sandbox != nil, kind == policy.CodeRunner || kind == policy.BrowserWorker, "a "+string(kind))
}

func (c *checker) checkMCPNames(at fieldPath, tool *policy.Tool) {
	named := 0
	for _, isSet := range []bool{tool.MCPTool != "", tool.MCPPrompt != "", len(tool.MCPResources) > 0} {
		if isSet {
			named++
		}
	}
	if named > 1 || (named == 1 && tool.ExecutionType != policy.MCP) {
		c.addf(at, "may have only one of mcp_tool, mcp_prompt and mcp_resources, and only with execution_type: mcp")
	}
	for i, pattern := range tool.MCPResources {
		if pattern == "" || strings.Contains(strings.TrimSuffix(pattern, "*"), "*") {
			c.addf(at.field("mcp_resources").item(i), "must be a URI, which may end in *")
		}
	}
}

// require reports a field that is needed and not set. neededBy completes the message "is required for".
func (c *checker) require(at fieldPath, field string, set, needed bool, neededBy string) {
	if needed && !set {
		c.rejectf(at.field(field), "is required for %s", neededBy)
	}
}

func (c *checker) checkToolAccess(at fieldPath, tool *policy.Tool) {
	checkReferences(c, at.field("allowed_tenants"), tool.AllowedTenants, "tenants", c.Tenants)
	checkReferences(c, at.field("allowed_models"), tool.AllowedModels, "models", c.Models)
	for i, agent := range tool.AllowedAgents {
		if !agentPattern.MatchString(agent) {
			c.addf(at.field("allowed_agents").item(i), "must be an agent's id, or id@version, where only the version may end in *")
		}
	}
	for i, needed := range tool.RequiredScopes {
		id, isTool := strings.CutPrefix(needed, scope.ToolPrefix)
		if !isTool || scope.CheckToolID(id) != nil {
			c.addf(at.field("required_scopes").item(i), "must be tool:<name>, without *, _requires_approval or _blocked")
		}
	}
}

func (c *checker) checkToolRisk(at fieldPath, tool *policy.Tool) {
	if tool.RiskTier == "" {
		return // it is missing or invalid, which has been reported
	}
	c.require(at, "rollback_owner", tool.RollbackOwner != "", tool.RiskTier != policy.ReadOnly, "a tool that changes state")
	switch {
	case tool.ApprovalPolicyName() == policy.NoApprovalPolicy:
		return
	case tool.ApprovalPolicy == "":
		c.needsDefaultApproval(at.field("risk_tier"))
	default:
		checkReference(c, at.field("approval_policy"), tool.ApprovalPolicy, "approval_policies", c.Approvals)
	}
	c.require(at, "summary", tool.Summary != "", true, "a tool that can need approval")
}

func (c *checker) checkToolLogging(at fieldPath, tool *policy.Tool) {
	checkReference(c, at.field("retention_policy"), tool.RetentionPolicy, "retention_policies", c.retentions)
	mode := "logging: " + string(tool.Logging)
	c.require(at, "retention_policy", tool.RetentionPolicy != "", tool.Logging.KeepsArguments(), mode)
	c.require(at, "sample_rate", tool.SampleRate > 0, tool.Logging == policy.LogSampled, mode)
}
