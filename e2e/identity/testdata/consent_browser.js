// Signs in and consents in Chromium, and prints the redirect address and the code. SCREENSHOTS names a folder for
// pictures of the consent page.
/* global document, window */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { chromium } from "playwright-core";

const callback = createServer((_, response) => response.end("Done")).listen(0, "127.0.0.1");
await once(callback, "listening");
const redirect = `http://127.0.0.1:${callback.address().port}/back`;
const address = new URL(process.argv[2]);
address.searchParams.set("redirect_uri", redirect);

const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium || command -v chromium-browser || command -v google-chrome"], {
    encoding: "utf8",
  }).trim(),
  args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
try {
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  const complaints = [];
  page.on("console", (message) => /Content Security Policy/.test(message.text()) && complaints.push(message.text()));

  await page.goto(address.href);
  await page.locator("input[name=login]").fill("ann");
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByText("<i>Editor</i>").waitFor();
  for (const [width, colorScheme] of [
    [390, "dark"],
    [1280, "light"],
  ]) {
    await page.setViewportSize({ width, height: 860 });
    await page.emulateMedia({ colorScheme });
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= window.innerWidth), `the page fits ${width} pixels`);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/consent-${colorScheme}.png` });
  }
  await page.getByRole("button", { name: "Allow" }).click();
  await page.getByText("Done").waitFor();
  assert.deepEqual(complaints, []);
  console.log(redirect, new URL(page.url()).searchParams.get("code"));
} finally {
  await browser.close();
  callback.close();
}
