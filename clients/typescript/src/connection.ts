import { Problem, Unavailable } from "./answers.js";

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
  readonly #url: string;
  readonly #key: string;
  readonly #patienceMs: number;

  constructor(url: string, key: string, patienceMs: number) {
    this.#url = url;
    this.#key = key;
    this.#patienceMs = patienceMs;
  }

  async request<T>(request: Request): Promise<Answer<T>> {
    const deadline = Date.now() + (request.waitsMs ?? 0) + this.#patienceMs;
    for (let pause = 50, retried = false; ; pause = Math.min(2 * pause, 2000), retried = true) {
      try {
        return { value: (await this.#attempt(request)) as T, retried };
      } catch (cause) {
        request.signal?.throwIfAborted();
        if (cause instanceof Problem) throw cause;
        if (Date.now() + pause > deadline) throw new Unavailable(`no answer from Remit at ${this.#url}: ${String(cause)}`, { cause });
      }
      await sleep(pause);
    }
  }

  async #attempt({ path, body, method, waitsMs = 0, signal }: Request): Promise<unknown> {
    const response = await fetch(this.#url + path, {
      method: method ?? (body === undefined ? "GET" : "POST"),
      body: JSON.stringify(body),
      headers: { Authorization: `Bearer ${this.#key}`, "Content-Type": "application/json" },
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
