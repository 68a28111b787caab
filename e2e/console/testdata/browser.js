// Drives the console in Chromium, as an operator would. SCREENSHOTS names a folder for a picture of each page.
/* global document, window */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const [key, markup] = process.argv.slice(2);
const { REMIT_URL, REMIT_KEY, SCREENSHOTS } = process.env;
const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium || command -v chromium-browser || command -v google-chrome"], {
    encoding: "utf8",
  }).trim(),
  args: ["--disable-gpu", "--disable-quic"],
});
const page = await browser.newPage({ baseURL: REMIT_URL, viewport: { width: 1280, height: 860 } });
page.setDefaultTimeout(120_000);
const complaints = [];
page.on("console", (message) => /Content Security Policy/.test(message.text()) && complaints.push(message.text()));
page.on("pageerror", (error) => complaints.push(error.message));
page.on("request", (request) => request.url().startsWith(REMIT_URL) || complaints.push(request.url()));

const press = (name) => page.getByRole("button", { name, exact: true }).click();
const follow = (name) => page.getByRole("link", { name, exact: true }).first().click();
const sees = (text) => page.getByText(text).first().waitFor();

async function agent(path, body) {
  const response = await fetch(REMIT_URL + path, {
    method: "POST",
    headers: { Authorization: `Bearer ${REMIT_KEY}` },
    body: JSON.stringify(body),
  });
  assert.ok(response.ok, await response.text());
}

async function inspect(name, showsMarkup = true) {
  await page.waitForLoadState();
  assert.equal((await page.locator("body").textContent()).includes(markup), showsMarkup, `${name} shows what users wrote`);
  assert.equal(await page.locator("main img:not(.brand img), main script").count(), 0, `${name} keeps it text`);
  for (const [width, colorScheme] of [
    [390, "dark"],
    [1280, "light"],
  ]) {
    await page.setViewportSize({ width, height: 860 });
    await page.emulateMedia({ colorScheme });
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= window.innerWidth), `${name} fits ${width} pixels`);
    if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${name}-${colorScheme}.png`, fullPage: true });
  }
}

try {
  await page.goto("/console/approvals");
  await page.getByLabel("Operator key").fill(REMIT_KEY);
  await page.keyboard.press("Enter");
  await sees("that is an agent's key");
  await inspect("sign-in", false);
  await page.getByLabel("Operator key").fill(key);
  await page.keyboard.press("Enter");

  await sees("Nothing is waiting.");
  await agent("/v1/intents", {
    intent_id: "mail",
    run_id: markup,
    tool: "email",
    user: markup,
    arguments: { to: "c@example.com", subject: markup, body: `\n${markup}\ntwo`, copies: 1 },
  });
  await sees("Send a reply to c@example.com");
  await inspect("approvals");
  await page.locator(".item").click();
  await page.getByLabel("Comment").fill(`Why ${markup}`);
  await press("Ask");
  await sees("No answer yet");
  await agent("/v1/intents/mail/answer", { text: `Because ${markup}` });
  await sees("The agent answered");
  await follow("Show in full and edit");
  await page.getByLabel("subject").fill("Edited\nsubject");
  await page.getByLabel("copies").fill("9");
  await press("Approve");
  await sees("Three copies at most.");
  await inspect("approval");
  await page.getByLabel("copies").fill("2");
  await press("Approve");
  await sees("Your approval is recorded.");
  const permitted = await fetch(`${REMIT_URL}/v1/intents/mail?wait=30s`, { headers: { Authorization: `Bearer ${REMIT_KEY}` } });
  assert.deepEqual((await permitted.json()).arguments, {
    to: "c@example.com",
    subject: "Edited\nsubject",
    body: `\n${markup}\ntwo`,
    copies: 2,
  });
  await agent("/v1/intents/mail/complete", { outcome: "error", error: markup, rollback_ref: `newest ${markup}` });

  const reply = (id) => ({ intent_id: id, run_id: "replies", tool: "reply", user: markup, arguments: { to: markup, text: id } });
  await agent("/v1/intents", reply("first"));
  await follow("Approvals");
  await page.locator(".item").click();
  await page.getByText("Approve for the rest of this run").click();
  await page.getByLabel("Only calls with the same to").check();
  await page.getByLabel("Further calls").fill("99");
  await page.keyboard.press("Enter"); // which must cast no vote
  await press("Approve for this run");
  await sees("must be from 1 to 20");
  await page.getByLabel("Further calls").fill("5");
  await inspect("standing-offer");
  await press("Approve for this run");
  await sees("with the same to as this call");
  await inspect("standing-granted");
  await agent("/v1/intents", reply("second"));
  await follow("Standing");
  await sees("4 of 5");
  await inspect("standing");
  await press("Withdraw");
  await sees("No standing approvals.");

  await follow("Runs");
  await inspect("runs");
  await follow(markup);
  await sees("Approved by ann");
  assert.match(
    await page.locator(".timeline").innerText(),
    /The policy allows it for the role bot.*unknown_tool.*5\.00 EUR spent.*with an edit/s,
  );
  assert.match(await page.locator(".undo").innerText(), /newest.*Recall it.*oldest/s);
  await sees("Allowed only by observing. It would have been denied");
  await sees("Observing is on for the role trial in acme");
  await sees("by the sub-agent researcher");
  await inspect("run");

  await follow("Tools");
  await inspect("tools");
  await follow("Freeze search");
  await page.getByLabel("Reason").fill(markup);
  await page.keyboard.press("Enter");
  await sees("Frozen.");
  await inspect("freezes");

  for (const name of ["Overview", "Budgets", "Costs", "Tasks", "Exceptions", "Keys"]) {
    await follow(name);
    await inspect(name.toLowerCase());
    if (name === "Overview")
      assert.ok(await page.locator(".decisions rect.lower[height]:not([height='0'])").count(), "the chart has a bar");
  }
  await page.getByRole("row").filter({ hasText: markup }).getByRole("link", { name: "Revoke" }).click();
  await sees("Keys that it made, and that will end");
  await inspect("revoke");
  await press("Revoke for good");
  await sees("The key is revoked.");
  await follow("Costs");
  await page.getByLabel("Real cost in USD").fill("0.002");
  await page.getByLabel("Reason").fill(markup);
  await press("Correct");
  await sees("No cost is disputed.");
  await follow("Exceptions");
  await page.getByLabel("Note").fill(markup);
  await press("Resolve");
  await sees("No open exceptions.");
  await follow("Reports");
  await page.getByLabel("Report").selectOption("chargeback");
  await press("Show");
  await sees("spent minor");
  await inspect("reports");

  await press("Sign out");
  await page.goto("/console/keys");
  await sees("Sign in to Remit");
  assert.deepEqual(complaints, []);
} catch (error) {
  console.error(page.url(), await page.locator("body").innerText());
  throw error;
} finally {
  await browser.close();
}
