package manual_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// afterGettingStarted is shell code that sets up what the other pages assume, and defines a function that gives a fresh
// value for each of their placeholders.
const afterGettingStarted = `
field() { sed 's/.*"'$1'": *"\([^"]*\)".*/\1/;t;d' | head -1; }
curl() { command curl --silent --show-error --fail-with-body "$@"; }
remit() {
  if [ "$1" != up ]; then command remit "$@"; return; fi
  REMIT_LISTEN=127.0.0.1:0 REMIT_CLICKHOUSE_LIBRARY=none command remit "$@" 2> up.log &
  until grep -q 'is ready' up.log; do kill -0 $!; sleep 0.1; done
  kill $! && wait $!
}
sed -i 's/^  - user: on-call/&\n  - user: ana/; s/\[on-call\]/[on-call, ana]/; s/^merchants: \[/&{merchant_id: freight-co, category: freight}, /
  s/^    summary: "Refund.*/&\n    editable_arguments: [amount_minor]\n    logging: retained\n    retention_policy: month/' policy.yaml
echo 'rails: {bank: {debtor: {name: Acme, iban: NL91ABNA0417164300}, payees: [{merchant_id: freight-co, name: Freight, iban: DE89370400440532013000}]}}' >> policy.yaml
sed -i 's/^approval_policies:/&\n  - {name: replies, standing: {max_calls: 20, max_for: 1h}}/
  s/^tools:/&\n  - {tool_id: tickets.reply, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0,\
     approval_policy: replies, summary: Reply, visible_arguments: [ticket_id]}/' policy.yaml
echo 'retention_policies: [{name: month, keep: 30d}]' >> policy.yaml
remit apply -f policy.yaml
remit tasks open freight --tenant acme --spender agent:inventory-bot --currency EUR --budget-minor 100000
mkdir policies
cp policy.yaml tests.yaml policies
cp policy.yaml platform.yaml
echo 'tenants: [{tenant_id: billing}]' > billing.yaml
remit log key > log.pub
remit log export > log.jsonl

BUYER=$AGENT_KEY REFUNDER=$(remit key create --tenant acme --scope tool:billing.refund | secret)
AGENT_KEY=$(remit key create --tenant acme --role support-bot | secret)
APPROVAL_ID() {
  AGENT_KEY=$REFUNDER post intents '{"intent_id": "'$BASHPID'", "run_id": "run-3", "tool": "billing.refund",
    "arguments": {"amount_minor": 9000, "currency": "EUR", "order_id": "'$BASHPID'"}}' | field approval_id
}
REPLIER=$(remit key create --tenant acme --scope tool:tickets.reply | secret)
REPLY_ID() {
  AGENT_KEY=$REPLIER post intents '{"intent_id": "'$BASHPID'", "run_id": "run-'$BASHPID'", "tool": "tickets.reply",
    "arguments": {"ticket_id": 7}}' | field approval_id
}
STANDING_ID() { remit approvals standing --json | field approval_id; }
NONCE() {
  local AGENT_KEY=$BUYER nonce
  nonce=$(post spend-tokens '{"intent_id": "'$BASHPID'", "run_id": "run-3", "task_id": "freight", "merchant_id": "freight-co",
    "amount_ceiling_minor": 100, "currency": "EUR"}' | field nonce)
  post "spend-tokens/$nonce/transfer" '{"amount_minor": 100}' >&2
  echo "$nonce"
}
CALL_ID() { remit runs show run-3 --json | field call_id; }
DISPUTED_ID() {
  local AGENT_KEY=$(remit key create --tenant acme --role support-bot | secret)
  post intents '{"intent_id": "wild", "run_id": "run-4", "tool": "crm.create_ticket", "arguments": {"subject": "Printer offline"}}' >&2
  post intents/wild/complete '{"outcome": "success", "cost_usd": 1}' >&2
  remit costs --json | field call_id
}
KEY_ID() { remit key create --tenant acme --role support-bot --json | field key_id; }
FREEZE_ID() { remit freeze list --json | field freeze_id; }
SETTLEMENT_ID() {
  local AGENT_KEY=$REMIT_KEY id=s-$BASHPID
  post settlements '{"rail": "bank", "records": [{"settlement_id": "'$id'", "amount_minor": 100, "currency": "EUR"}]}' >&2
  echo $id
}
EXCEPTION_ID() { SETTLEMENT_ID >&2; remit exceptions --json | grep -o '"exc_[a-z0-9]*"' | tail -1 | tr -d '"'; }
FILE_ID() { sed -n 's/.*<MsgId>\([^<]*\).*/\1/p' transfers.xml; }
APPROVAL_ID
NONCE
`

var (
	placeholder = regexp.MustCompile(`\b([A-Z]+_ID|NONCE)\b([^=])`)
	// skippedBlocks matches the blocks that other tests cover. The install, cluster and coding agent tests do the same
	// without root or containers. The key file and recovery tests stop Remit first, which the blocks that follow here
	// need running.
	skippedBlocks = regexp.MustCompile(`sudo |go install |scripts/(bench|package)|go test |scripts/test |docker compose |exec .*-- claude|key-file replace|unzip -p|remit recover`)
)

func TestDocsShellBlocksRun(t *testing.T) {
	testbed.OnlyWithAll(t, "needs age")
	t.Parallel()
	steps := readPage("docs/getting-started.md").code("sh")
	steps[len(steps)-1] = afterGettingStarted // in place of the one that stops Remit
	steps = append(steps,
		"cat > statement.xml <<'END'\n"+readPage("services/gateway/internal/statement/testdata/statement.xml").text+"\nEND\n")
	steps = append(steps, "cat > openapi.yaml <<'END'\n"+readPage("e2e/mcp/testdata/tickets.yaml").text+"\nEND\n")
	steps = append(steps, "cat > status.xml <<'END'\n"+fakes.RejectFile("FILE-1", "FF01")+"END\n",
		"printf 'start_time,amount_value\\n1796083200,1.5\\n' > cost_2026-12-01_2026-12-31.csv\n")
	memoryServer := testbed.Path("e2e/node_modules/.bin/mcp-server-memory")
	steps = append(steps, `echo '{"mcpServers": {"memory": {"command": "`+memoryServer+`"}}}' > .mcp.json`+"\n")
	fresh := strings.NewReplacer("remit-2026-12-01.zip", "remit-*.zip", "restock", "restock-2",
		"confirm CALL_ID", "confirm DISPUTED_ID", "correct CALL_ID", "correct DISPUTED_ID",
		"APPROVAL_ID --standing", "REPLY_ID --standing", "withdraw APPROVAL_ID", "withdraw STANDING_ID")
	given := len(steps)
	for _, p := range manual() {
		for _, block := range p.code("sh") {
			isTutorial := p.path == "docs/getting-started.md" || p.path == "docs/adopting.md"
			if p.path == "README.md" || isTutorial || skippedBlocks.MatchString(block) {
				continue
			}
			if strings.Contains(block, "/v1/spend-tokens") {
				block = "AGENT_KEY=$BUYER\n" + block
			}
			if strings.Contains(block, "--standing") {
				block = "export REMIT_KEY=$(remit key create --user ana --scope approval:decide | secret)\n" + block
			}
			steps = append(steps, "(\n"+placeholder.ReplaceAllString(fresh.Replace(block), `"$$($1)"$2`)+")\n")
		}
	}
	printed := strings.Join(runShellBlocks(t, steps...)[given:], "")
	testkit.Equal(t, "some blocks were found", len(steps)-given > 15, true)
	testkit.Contains(t, printed, `"outcome":"success"`, "The log is intact")
}
