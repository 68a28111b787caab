// Signs in to the console in Chromium, and approves a call with a form that outlasts its session.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const [address, subject, approvalID] = process.argv.slice(2);
const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium || command -v chromium-browser || command -v google-chrome"], {
    encoding: "utf8",
  }).trim(),
  args: ["--disable-gpu", "--disable-quic"],
});

async function signInAtProvider(tab) {
  await tab.locator("input[name=login]").fill(subject);
  await tab.getByRole("button", { name: "Sign in" }).click();
  await tab.getByRole("button", { name: "Sign out" }).waitFor();
}

try {
  const context = await browser.newContext({ baseURL: address });
  context.setDefaultTimeout(120_000);
  const page = await context.newPage();
  await page.goto(`/console/approvals/${approvalID}`);
  await page.getByRole("link", { name: "Continue with single sign-on" }).click();
  await signInAtProvider(page);
  await page.locator("textarea[name=comment]").fill('Checked <b>twice</b>,\n"truly"');

  const revoked = await fetch(`${address}/v1/keys?user=${subject}@example.com`, {
    method: "DELETE",
    headers: { Authorization: `Bearer ${process.env.REMIT_KEY}` },
  });
  assert.ok(revoked.ok, await revoked.text());

  await page.getByRole("button", { name: "Approve", exact: true }).click();
  const opened = context.waitForEvent("page");
  await page.getByRole("link", { name: "Sign in again in a new tab" }).click();
  await signInAtProvider(await opened);
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/resend.png` });
  await page.getByRole("button", { name: "Send again" }).click();
  await page.getByText("Your approval is recorded.").waitFor();
} finally {
  await browser.close();
}
