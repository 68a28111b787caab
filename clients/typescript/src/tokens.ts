// Where an identity provider's token comes from, and its exchange for a short-lived secret (RFC 8693).
import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";

import { Problem } from "./answers.js";

const maxTokenBytes = 64 << 10;
const githubTimeoutMs = 10_000;

/** Returns a current JWT. It is called for every exchange. */
export type TokenSource = () => string | Promise<string>;

export interface Lease {
  secret: string;
  lifetimeMs: number;
}

export async function readTokenFile(path: string): Promise<string> {
  const content = await buffer(createReadStream(path, { end: maxTokenBytes })).catch((cause: unknown) => {
    // Every JWT starts so.
    if (path.startsWith("eyJ")) throw new Problem("unauthorized", "the token file must be given as a path, and not as the token itself");
    throw new Problem("unauthorized", `the token file cannot be read: ${String(cause)}`);
  });
  if (content.length > maxTokenBytes) throw new Problem("unauthorized", `the token file ${path} is over ${maxTokenBytes} bytes long`);
  const token = content.toString().trim();
  // This is retried, because some programs empty the file before they write the next token.
  if (!token) throw new Error(`the token file ${path} is empty`);
  return token;
}

/** Returns a source of the tokens of a job in GitHub Actions. The job needs the permission `id-token: write`. */
export function githubActionsToken(audience: string): TokenSource {
  return async () => {
    const { ACTIONS_ID_TOKEN_REQUEST_URL: address, ACTIONS_ID_TOKEN_REQUEST_TOKEN: bearer } = process.env;
    if (!address || !bearer) {
      throw new Problem("unauthorized", "GitHub Actions offers no token here; give the job the permission id-token: write");
    }
    const query = (address.includes("?") ? "&" : "?") + new URLSearchParams({ audience }).toString();
    const { status, answer } = await send(address + query, { headers: { Authorization: `Bearer ${bearer}` } }, githubTimeoutMs);
    if (!answer.value || typeof answer.value !== "string") throw new Error(`GitHub Actions answered ${status}, and gave no token`);
    return answer.value;
  };
}

/** Exchanges tokens for a secret. A refusal is a Problem, whose text never has a token. */
export async function exchange(url: string, subject: TokenSource, actor: TokenSource | undefined, timeoutMs: number): Promise<Lease> {
  const tokens = { subject_token: (await subject()).trim(), ...(actor && { actor_token: (await actor()).trim() }) };
  const body = new URLSearchParams({ grant_type: "urn:ietf:params:oauth:grant-type:token-exchange", ...tokens });
  for (const [name, token] of Object.entries(tokens)) {
    if (!token) throw new Error("the token is empty");
    body.set(`${name}_type`, "urn:ietf:params:oauth:token-type:jwt");
  }
  const { status, answer } = await send(`${url}/oauth/token`, { method: "POST", body }, timeoutMs);
  const { access_token: secret, expires_in: seconds } = answer;
  if (status === 200 && secret && typeof secret === "string" && typeof seconds === "number" && seconds > 0) {
    return { secret, lifetimeMs: 1000 * seconds };
  }
  const stated = answer.error_description || answer.error || answer.detail;
  if (!stated || typeof stated !== "string") throw new Error(`it answered ${status}, and not as Remit does`);
  const cause = Object.values(tokens).reduce((text, token) => text.replaceAll(token, "[token]"), stated);
  if (status === 429 || status >= 500) throw new Error(`it answered ${status}: ${cause}`);
  throw new Problem("unauthorized", `Remit refused the token: ${cause}`);
}

/** Returns the status of the response, and its JSON object, which is empty if the body is anything else. */
async function send(url: string, init: RequestInit, timeoutMs: number): Promise<{ status: number; answer: Record<string, unknown> }> {
  const response = await fetch(url, { ...init, redirect: "error", signal: AbortSignal.timeout(timeoutMs) });
  // A parser's error is dropped, because it would quote the body.
  const answer: unknown = await response.json().catch(() => undefined);
  return { status: response.status, answer: { ...(typeof answer === "object" && answer) } };
}
