// The tests in e2e/paying have the payer pay a real merchant. These cover what would take too long there.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Remit } from "@remit-gateway/client";

import { UnfinishedPurchases } from "../dist/purchases.js";

const { Headers, Request, Response, performance } = globalThis;
const options = { task_id: "t", merchants: { "HTTPS://Data.Example:443/": "data-api" }, max_price_minor: 1 };
const payer = (changes) => new Remit({ url: "http://127.0.0.1:0", key: "key" }).payer({ ...options, ...changes });

test("a payer needs a task, a maximum and origins", () => {
  const origins = ["", "data.example", "data.example:443", "ftp://data.example", "https://data.example/v1", "https://u@data.example"];
  const invalid = [{ task_id: "" }, { merchants: undefined }, { max_price_minor: undefined }, { max_price_minor: 1.5 }];
  for (const changes of [...invalid, ...origins.map((origin) => ({ merchants: { [origin]: "data-api" } }))]) {
    assert.throws(() => payer(changes), TypeError);
  }
});

test("a payer knows its origin, and refuses a long challenge", async () => {
  const pay = payer().wrapFetch(async () => new Response("", { status: 402, headers: { "Payment-Required": "A".repeat(70_000) } }));
  await assert.rejects(pay(new Request("https://data.example/prices")), { reason: "bad_challenge" });
  await assert.rejects(pay("http://data.example/prices"), { reason: "unknown_origin" });
  await assert.rejects(pay(new URL("https://data.example:8443/prices")), { reason: "unknown_origin" });
});

test("a payer follows redirects as fetch does", async () => {
  const sent = [];
  const pay = payer().wrapFetch(async (url, { method, headers, body }) => {
    sent.push(`${method} ${url} ${headers.get("Authorization")} ${body}`);
    const query = new URL(url).searchParams;
    return query.has("to") ? new Response(null, { status: Number(query.get("status")), headers: { Location: query.get("to") } }) : new Response("");
  });
  const post = (query, more) => pay(`https://data.example/?${query}`, { method: "POST", body: "b", headers: { Authorization: "a" }, ...more });

  assert.equal((await post("status=307&to=/new")).redirected, true);
  assert.equal(sent.at(-1), "POST https://data.example/new a b");
  await post("status=303&to=https://other.example/");
  assert.equal(sent.at(-1), "GET https://other.example/ null null");
  assert.equal((await post("status=302&to=/new", { redirect: "manual" })).status, 302);
  await assert.rejects(post("status=302&to=/new", { redirect: "error" }), /forbid/);
  await assert.rejects(post("status=302&to=data:,x"), /not http/);
  await assert.rejects(post("status=308&to=%23again"), /more than 20/);
});

test("each failed request has one retry within the window", (t) => {
  let now = 0;
  t.mock.method(performance, "now", () => now);
  const unfinished = new UnfinishedPurchases();
  const ask = (minute) => {
    now = 60_000 * minute;
    return unfinished.purchaseFor({ method: "GET", url: new URL("https://data.example/prices"), headers: new Headers(), body: null }, "data-api");
  };

  const [first, second] = [ask(0), ask(0)];
  unfinished.keep(first, false);
  unfinished.keep(second, false);
  assert.deepEqual([ask(0).intentId, ask(0).intentId], [first.intentId, second.intentId]);
  assert.notEqual(ask(0).intentId, second.intentId);

  // A failure and a first refusal each start the window again. A second refusal does not.
  unfinished.keep(first, false);
  for (const minute of [4, 8]) {
    const retry = ask(minute);
    assert.equal(retry.intentId, first.intentId);
    unfinished.keep(retry, true);
  }
  assert.notEqual(ask(9).intentId, first.intentId);
});
