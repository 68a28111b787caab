// These need a running Remit. scripts/test -all starts one, with the policy of e2e/agents/clients_test.go.
import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";

import { Remit } from "@remit-gateway/client";

const remit = new Remit({ who: { run_id: "typescript-team", user: "user-1" } });
const mustNotRun = () => assert.fail("it ran");
const call = (client, tool, options) => client.guard(tool, (_, permitted) => (permitted.cost_usd = "0.25"))({}, options);

test("a sub-agent shares the run, and has only what it was given", async () => {
  const terms = { agent: "researcher", scopes: ["tool:metered", "tool:free", "delegate"], max_cost_usd: "1.10", ttl: "5m" };
  const ended = await remit.delegate(terms, async (researcher) => {
    await call(researcher, "metered");
    await assert.rejects(call(researcher, "metered"), /limit_reached/);
    await assert.rejects(call(researcher, "failing"), /missing_scope/);
    await researcher.delegate({ agent: "reader" }, (reader) => call(new Remit({ key: reader.secret() }), "free", { user: "user-1" }));
    return researcher;
  });
  await assert.rejects(call(ended, "free"), /unauthorized/);
});

test("an error ends the key, and shows no secret", async () => {
  let subAgent;
  const failing = remit.delegate({ agent: "failing" }, (given) => {
    subAgent = given;
    throw new Error("broken");
  });
  await assert.rejects(failing, /broken/);
  await assert.rejects(call(subAgent, "free"), /unauthorized/);
  const shown = inspect(subAgent, { showHidden: true, getters: true, depth: null }) + JSON.stringify(subAgent);
  assert.ok(shown.includes(subAgent.keyId) && !shown.includes(subAgent.secret()));
});

test("a client whose calls name their runs must name the run to share", async () => {
  const shared = new Remit();
  await call(shared, "free", { run_id: "typescript-job" });
  await assert.rejects(shared.delegate({ agent: "lost" }, mustNotRun), /give the run_id/);
  assert.equal(await shared.delegate({ agent: "found", run_id: "typescript-job" }, (subAgent) => subAgent.runId), "typescript-job");
});

test("a refused delegation does no work", async () => {
  await assert.rejects(remit.delegate({ agent: "greedy", scopes: ["admin:keys"] }, mustNotRun), /admin:keys/);
  await assert.rejects(remit.delegate({ agent: "uncapped", maxCostUsd: "1" }, mustNotRun), /maxCostUsd is not one of/);
});
