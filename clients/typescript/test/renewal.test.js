// These run against a fake Remit, and move the wall clock as a machine's sleep does. e2e/identity uses the real one.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";

import { AlreadyAllowed, Remit } from "@remit-gateway/client";

const { Response } = globalThis;
const mustNotRun = () => assert.fail("it ran");

function start(t) {
  const folder = mkdtempSync(join(tmpdir(), "remit-"));
  t.after(() => rmSync(folder, { recursive: true }));
  // refusals has the statuses of the next exchanges.
  const fake = { tokenFile: join(folder, "token"), tokens: [], secrets: new Set(), refusals: [], replayed: false };
  writeFileSync(fake.tokenFile, "first-jwt\n");
  t.mock.timers.enable({ apis: ["Date"], now: Date.now() });
  t.mock.method(globalThis, "fetch", async (url, { headers, body }) => {
    const bearer = headers?.Authorization.replace("Bearer ", "");
    if (bearer === "runner") return Response.json({ value: url });
    if (url.endsWith("/oauth/token")) {
      const secret = `secret-${fake.tokens.push(body.get("subject_token"))}`;
      if (fake.refusals.length) return Response.json({ error_description: `not ${fake.tokens.at(-1)}` }, { status: fake.refusals.pop() });
      fake.secrets.add(secret);
      return Response.json({ access_token: secret, expires_in: 900 });
    }
    if (fake.secrets.has(bearer)) return Response.json({ decision: "allow", permit: "p", replayed: fake.replayed });
    return Response.json({ code: "unauthorized" }, { status: 401, headers: { "Content-Type": "application/problem+json" } });
  });
  const remit = new Remit({ tokenFile: fake.tokenFile, patienceMs: 0 });
  const callMany = () => Promise.all(Array.from({ length: 8 }, () => remit.guard("free", () => {})({})));
  const expect = async (exchanges) => {
    await callMany();
    while (fake.tokens.length < exchanges && !t.signal.aborted) await setImmediate(); // An early renewal runs in the background.
    await callMany();
    assert.equal(fake.tokens.length, exchanges);
  };
  return { fake, remit, expect };
}

test("a secret is renewed once, and from the file as it is then", { timeout: 60_000 }, async (t) => {
  const { fake, expect } = start(t);
  await expect(1);
  t.mock.timers.tick(540_000);
  await expect(1);
  writeFileSync(fake.tokenFile, "second-jwt");
  t.mock.timers.tick(120_000);
  await expect(2);
  assert.deepEqual(fake.tokens, ["first-jwt", "second-jwt"]);
  fake.secrets.clear();
  await expect(3);
});

test("a valid secret outlasts failed renewals, and then calls fail", { timeout: 60_000 }, async (t) => {
  const { fake, remit, expect } = start(t);
  await expect(1);
  fake.refusals = [400, 503, 400];
  t.mock.timers.tick(660_000);
  await expect(2);
  t.mock.timers.tick(300_000);
  await assert.rejects(remit.guard("free", mustNotRun)({}), /no answer from Remit.* not \[token\]$/);
  await assert.rejects(remit.guard("free", mustNotRun)({}), /refused the token: not \[token\]$/);
});

test("a retried exchange does not run a call that was already allowed", async (t) => {
  const { fake } = start(t);
  Object.assign(fake, { refusals: [503], replayed: true });
  await assert.rejects(new Remit({ tokenFile: fake.tokenFile }).guard("free", mustNotRun)({}), AlreadyAllowed);
});

test("a bad token file is named, and no token is shown", async (t) => {
  const { fake } = start(t);
  await assert.rejects(new Remit({ tokenFile: `${fake.tokenFile}-missing` }).currentSecret(), /no such file/);
  await assert.rejects(new Remit({ tokenFile: "eyJhbGciOi.secret.part" }).currentSecret(), /as a path, and not as the token itself$/);
});

test("the environment gives a key before a file before GitHub", async (t) => {
  const { fake } = start(t);
  const original = process.env;
  t.after(() => (process.env = original));
  process.env = { ACTIONS_ID_TOKEN_REQUEST_URL: "/job?v=2", ACTIONS_ID_TOKEN_REQUEST_TOKEN: "runner" };
  const secrets = [];
  for (const [name, value] of Object.entries({ REMIT_GITHUB_AUDIENCE: "a&b", REMIT_TOKEN_FILE: fake.tokenFile, REMIT_KEY: "fixed" })) {
    process.env[name] = "";
    assert.throws(() => new Remit(), new RegExp(`${name} is empty`));
    process.env[name] = value;
    secrets.push(await new Remit().currentSecret());
  }
  assert.deepEqual(secrets, ["secret-1", "secret-2", "fixed"]);
  assert.deepEqual(fake.tokens, ["/job?v=2&audience=a%26b", "first-jwt"]);
  assert.equal(await new Remit({ tokenFile: fake.tokenFile }).currentSecret(), "secret-3");
  assert.throws(() => new Remit({ key: "fixed", tokenFile: fake.tokenFile }), /only one/);
});
