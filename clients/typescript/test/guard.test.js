// These need a running Remit. scripts/test -all starts one, with the policy and the approver of e2e/agents/clients_test.go.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";

import { AlreadyAllowed, Denied, Problem, Remit, Unavailable } from "@remit-gateway/client";

const remit = new Remit({ who: { run_id: "typescript", user: "user-1" }, onQuestion: (question) => `because: ${question}` });
const mustNotRun = () => assert.fail("it ran");

test("an allowed call runs, and reports its cost", async () => {
  const metered = remit.guard("metered", ({ subject }, call) => {
    call.cost_usd = "0.25";
    return subject;
  });
  assert.equal(await metered({ subject: "a" }), "a");
});

test("a denied call does not run", async () => {
  await assert.rejects(remit.guard("metered", mustNotRun)({ limit: 101 }), /condition_failed/);
  await assert.rejects(remit.guard("email", mustNotRun)({ subject: "deny" }), /approval_denied/);
});

test("what runs is what was approved", async () => {
  const send = remit.guard("email", ({ subject }) => subject);
  assert.equal(await send({ subject: "edit" }), "edited");
  const asked = { subject: "ask" };
  const sending = send(asked);
  asked.subject = "changed during the wait";
  assert.equal(await sending, "ask");
});

test("a failure is reported and thrown", async () => {
  const slow = Object.assign(new Error("slow \ud83d"), { name: "TimeoutError" });
  await assert.rejects(remit.guard("failing", () => Promise.reject(slow))({}), slow);
});

test("one id runs once", async () => {
  const again = () => remit.guard("free", mustNotRun)({}, { intent_id: "typescript/1" });
  await remit.guard("free", () => assert.rejects(again(), AlreadyAllowed))({}, { intent_id: "typescript/1" });
  await assert.rejects(again(), Denied);
});

test("a wait can be given up", async () => {
  const controller = new AbortController();
  const impatient = new Remit({ who: { run_id: "impatient" }, onQuestion: () => controller.abort(new Error("enough")) });
  await assert.rejects(impatient.guard("email", mustNotRun)({ subject: "ask" }, { signal: controller.signal }), /enough/);
});

test("it fails closed", async (t) => {
  const answers = { a: [200, "<html>"], b: [200, "null"], c: [503, ""], d: [307, ""], e: [200, '{"decision":"allow"}'] };
  const impostor = createServer((request, response) => {
    const [status, body] = answers[request.url.split("/")[1]];
    response.writeHead(status, { Location: `${process.env.REMIT_URL}/v1/intents` }).end(body);
  }).listen(0, "127.0.0.1");
  t.after(() => impostor.close());
  await once(impostor, "listening");
  for (const name of Object.keys(answers)) {
    const misled = new Remit({ url: `http://127.0.0.1:${impostor.address().port}/${name}`, patienceMs: 100 });
    await assert.rejects(misled.guard("free", mustNotRun)({}), name === "e" ? Denied : Unavailable);
  }
  await assert.rejects(new Remit({ key: "wrong" }).guard("free", mustNotRun)({}), Problem);
});

test("a purchase gets one token", async () => {
  const order = { intent_id: "typescript-order", task_id: "restock", merchant_id: "shop", amount_ceiling_minor: 6000, currency: "EUR" };
  const first = await remit.spend(order);
  assert.ok(first.approval_id);
  assert.equal((await remit.spend(order)).token, first.token);
  await assert.rejects(remit.spend({ ...order, intent_id: "typescript-other", merchant_id: "rogue" }), /merchant_not_allowed/);
});
