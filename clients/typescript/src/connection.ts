import { Problem, Unavailable } from "./answers.js";
import type { Credentials } from "./credentials.js";

/** The timeout of one attempt. It is longer than Remit's own, so that Remit's error arrives first. */
const attemptMs = 10_000;

export interface Request {
  path: string;
  body?: unknown;
  /** The default is POST if there is a body, and otherwise GET. */
  method?: "DELETE";
  /** How long Remit is asked to hold the request. */
  waitsMs?: number;
  signal?: AbortSignal;
}

export interface Answer<T> {
  value: T;
  /** Whether an earlier attempt may also have reached Remit. */
  retried: boolean;
}

export const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** Makes HTTP requests to Remit, with retries. Every request is idempotent, so a retry is always safe. */
export class Connection {
  readonly credentials: Credentials;
  readonly #url: string;
  readonly #patienceMs: number;

  constructor(url: string, credentials: Credentials, patienceMs: number) {
    this.#url = url;
    this.credentials = credentials;
    this.#patienceMs = patienceMs;
  }

  withCredentials(credentials: Credentials): Connection {
    return new Connection(this.#url, credentials, this.#patienceMs);
  }

  secret(): Promise<string> {
    return this.#retry({}, () => this.credentials.get());
  }

  async request<T>(request: Request): Promise<Answer<T>> {
    let retried = false;
    const send = (secret: string): Promise<unknown> =>
      this.#attempt(request, secret).catch((cause: unknown) => {
        if (!(cause instanceof Problem)) retried = true;
        throw cause;
      });
    const value = await this.#retry(request, async () => {
      const secret = await this.credentials.get();
      try {
        return await send(secret);
      } catch (cause) {
        const isRefused = cause instanceof Problem && cause.code === "unauthorized";
        if (!isRefused || !this.credentials.discard(secret)) throw cause;
      }
      return await send(await this.credentials.get());
    });
    return { value: value as T, retried };
  }

  async #retry<T>({ waitsMs = 0, signal }: Partial<Request>, attempt: () => Promise<T>): Promise<T> {
    const deadline = Date.now() + waitsMs + this.#patienceMs;
    for (let pause = 50; ; pause = Math.min(2 * pause, 2000)) {
      try {
        return await attempt();
      } catch (cause) {
        signal?.throwIfAborted();
        if (cause instanceof Problem) throw cause;
        if (Date.now() + pause > deadline) throw new Unavailable(`no answer from Remit at ${this.#url}: ${String(cause)}`, { cause });
      }
      await sleep(pause);
    }
  }

  async #attempt({ path, body, method, waitsMs = 0, signal }: Request, secret: string): Promise<unknown> {
    const response = await fetch(this.#url + path, {
      method: method ?? (body === undefined ? "GET" : "POST"),
      body: JSON.stringify(body),
      headers: { Authorization: `Bearer ${secret}`, "Content-Type": "application/json" },
      redirect: "error",
      signal: AbortSignal.any([AbortSignal.timeout(waitsMs + attemptMs), ...(signal ? [signal] : [])]),
    });
    const text = await response.text();
    if (response.ok) return JSON.parse(text);
    if (response.headers.get("Content-Type") !== "application/problem+json") throw new Error(`it answered ${response.status}`);
    const problem = JSON.parse(text) as { code: string; detail: string };
    if (response.status === 429 || response.status >= 500) throw new Error(`it answered ${response.status}: ${problem.detail}`);
    throw new Problem(problem.code, problem.detail);
  }
}
