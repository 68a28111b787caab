import { AlreadyAllowed, Denied, Problem, Unavailable, type Decision } from "./answers.js";
import { Connection, sleep, type Answer } from "./connection.js";
import { chooseCredentials, RenewingSecret, type CredentialOptions } from "./credentials.js";
import { Payer, type PayerOptions } from "./payer.js";
import type { TokenSource } from "./tokens.js";

/** How long Remit is asked to hold each poll. Most proxies close a request that is idle for a minute. */
const pollMs = 50_000;
const maxErrorCharacters = 16_000;
/** The fields of Who that a delegation can set. */
const delegatedNames = ["run_id", "user", "customer", "workspace", "prompt_version"];

/** The intent fields that identify the caller. Without a run_id, all of a client's calls belong to one run. */
export interface Who {
  run_id?: string;
  user?: string;
  customer?: string;
  workspace?: string;
  agent?: { id: string; version?: string };
  prompt_version?: string;
}

export interface RemitOptions extends CredentialOptions {
  /** The default is REMIT_URL. */
  url?: string;
  who?: Who;
  /** Answers an approver's question. If it returns nothing, the approver decides without an answer. */
  onQuestion?: (question: string) => string | undefined | Promise<string | undefined>;
  /** How long a request is retried while Remit is unavailable. */
  patienceMs?: number;
}

export interface CallOptions extends Who {
  /** The framework's own id for the call, if it has one. */
  intent_id?: string;
  /** The model that chose the tool. */
  model?: string;
  /** Cancels the wait for a decision. */
  signal?: AbortSignal;
}

export interface Purchase extends Who {
  /** Identifies the purchase within its task, so that a retry cannot buy twice. */
  intent_id: string;
  task_id: string;
  merchant_id: string;
  amount_ceiling_minor: number;
  currency: string;
  ttl?: string;
  max_uses?: number;
  /** What the purchase is for. Approvers and reports show it. */
  memo?: string;
  /** The number of the purchase's order or invoice. */
  order_reference?: string;
  signal?: AbortSignal;
}

export interface Delegation extends Omit<Who, "agent"> {
  /** The sub-agent's name, as id or id@version. */
  agent: string;
  /** The default is all of the parent's tools and models. */
  scopes?: readonly string[];
  /** The most that the sub-agent and its own sub-agents may spend: dollars in decimal, such as "0.50". */
  max_cost_usd?: string;
  /** The key's lifetime, such as "15m". The default is an hour. */
  ttl?: string;
}

interface DelegatedKey {
  key_id: string;
  run_id: string;
  secret: string;
}

/** A permitted call. The code that makes the call sets its cost and rollback reference, if it knows them. */
export interface Call {
  readonly permit: string;
  readonly decision: Decision;
  /** Dollars in decimal, such as "0.03". */
  cost_usd?: string;
  rollback_ref?: string;
}

const newRunId = (): string => `run-${crypto.randomUUID()}`;

const pathOf = (intentId: string): string => `/v1/intents/${encodeURIComponent(intentId)}`;

const withoutUndefined = (fields: object): object => Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));

/** A client with one key. It fails closed: if anything goes wrong before it has a permit, the call does not run. */
export class Remit {
  #connection: Connection;
  readonly #who: Who;
  readonly #onQuestion: RemitOptions["onQuestion"];
  /** What a sub-agent's client has in common with this one. */
  readonly #shared: RemitOptions;
  /** Whether a call has named another run than the client's own. */
  #hasOtherRuns = false;

  constructor({ url = process.env.REMIT_URL, who, onQuestion, patienceMs = 15_000, ...options }: RemitOptions = {}) {
    const address = (url || "http://127.0.0.1:7420").replace(/\/+$/, "");
    this.#connection = new Connection(address, chooseCredentials(address, options), patienceMs);
    this.#shared = { url: address, onQuestion, patienceMs };
    this.#who = { run_id: newRunId(), ...who };
    this.#onQuestion = onQuestion;
  }

  /** Returns a client that acts for the person whose token this is. It can do only what both they and the workload may. */
  actingFor(person: string | TokenSource): Remit {
    const workload = this.#connection.credentials;
    if (!(workload instanceof RenewingSecret)) throw new TypeError("only a client with a workload's token can act for a person");
    const credentials = workload.actingFor(typeof person === "function" ? person : () => person);
    const acting = new Remit({ ...this.#shared, token: workload.workloadToken, who: { ...this.#who, run_id: newRunId() } });
    acting.#connection = this.#connection.withCredentials(credentials);
    return acting;
  }

  /** Returns a valid secret, for a model's SDK or an MCP client that points at Remit. Ask again for each use. */
  currentSecret(): Promise<string> {
    return this.#connection.secret();
  }

  /** Wraps a function so that each call waits for a permit, runs with the approved arguments, and reports its outcome. */
  guard<Arguments extends object, Result>(
    tool: string,
    run: (approved: Arguments, call: Call) => Result | Promise<Result>,
  ): (asked: Arguments, options?: CallOptions) => Promise<Result> {
    return async (asked, { signal, intent_id = crypto.randomUUID(), ...who } = {}) => {
      const judged = JSON.parse(JSON.stringify(asked)) as Arguments; // a copy, so that it cannot change during a wait
      const { value: decision, retried } = await this.#decide("/v1/intents", { ...who, intent_id, tool, arguments: judged }, signal);
      if (decision.decision !== "allow" || !decision.permit) throw new Denied(decision);
      if (decision.replayed && !retried) throw new AlreadyAllowed(`${intent_id} was already allowed, and may have run`);

      const call: Call = { permit: decision.permit, decision };
      const started = performance.now();
      let ending: { outcome: string; error?: string } = { outcome: "success" };
      try {
        return await run((decision.arguments as Arguments | undefined) ?? judged, call);
      } catch (failure) {
        const outcome = failure instanceof Error && failure.name === "TimeoutError" ? "timeout" : "error";
        // The round trip through UTF-8 replaces a surrogate pair that the cut has split.
        ending = { outcome, error: Buffer.from(String(failure).slice(0, maxErrorCharacters)).toString() };
        throw failure;
      } finally {
        const latency_ms = Math.round(performance.now() - started);
        const body = { ...ending, latency_ms, cost_usd: call.cost_usd, rollback_ref: call.rollback_ref };
        // A failure to report is only logged. The call has run, and an error would invite the caller to run it again.
        await this.#connection.request({ path: `${pathOf(intent_id)}/complete`, body }).catch((cause: unknown) => {
          console.warn(`remit: a call could not be completed, so its whole hold will be charged: ${String(cause)}`);
        });
      }
    };
  }

  /** Returns a decision with a spend token, after waiting for approval if the purchase needs it. */
  async spend({ signal, ...purchase }: Purchase): Promise<Decision & { token: string; nonce: string }> {
    const { value: decision } = await this.#decide("/v1/spend-tokens", purchase, signal);
    if (decision.decision !== "allow" || !decision.token || !decision.nonce) throw new Denied(decision);
    return { ...decision, token: decision.token, nonce: decision.nonce };
  }

  /** Returns a payer, which pays from a task for HTTP requests that are answered with 402 and an x402 challenge. */
  payer(options: PayerOptions): Payer {
    return new Payer(this.#connection, (purchase) => this.spend(purchase), options);
  }

  /**
   * Calls `work` with a client for a sub-agent in the same run, and ends the sub-agent's key once `work` has returned or
   * thrown. Only the calls that go through that client are the sub-agent's. This client's key needs the scope `delegate`.
   * If this client's calls name their runs, the delegation must name its run too.
   */
  async delegate<Result>(delegation: Delegation, work: (subAgent: SubAgent) => Result | Promise<Result>): Promise<Result> {
    const { agent, scopes, max_cost_usd, ttl, ...names } = delegation;
    // A misspelled option, such as maxCostUsd, would otherwise leave the sub-agent without its cap.
    const unknown = Object.keys(names).find((name) => !delegatedNames.includes(name));
    if (unknown) throw new TypeError(`${unknown} is not one of agent, scopes, max_cost_usd, ttl, ${delegatedNames.join(", ")}`);
    if (!names.run_id && this.#hasOtherRuns) throw new TypeError("this client has called in several runs, so give the run_id to share");
    const who = { ...this.#who, ...withoutUndefined(names) };
    const body = { agent, scopes, max_cost_usd, ttl, run_id: who.run_id, request_id: crypto.randomUUID() };
    const { value: key } = await this.#connection.request<DelegatedKey | null>({ path: "/v1/delegations", body });
    if (!key?.key_id || !key.secret || !key.run_id) throw new Unavailable("the answer is not one of Remit's");
    try {
      return await this.#connection.credentials.keepRenewed(() => work(new SubAgent(key, { ...this.#shared, who })));
    } finally {
      // A failure to end the key is only logged, because an error would hide the work's result or its own error.
      const path = `/v1/delegations/${encodeURIComponent(key.key_id)}`;
      await this.#connection.request({ path, method: "DELETE" }).catch((cause: unknown) => {
        console.warn(`remit: the key ${key.key_id} could not be ended, so it may be valid until it expires: ${String(cause)}`);
      });
    }
  }

  /** Sends an intent, and polls until it is no longer pending. It answers an approver's questions meanwhile. */
  async #decide<Request extends { intent_id: string; run_id?: string; task_id?: string }>(
    path: string,
    request: Request,
    signal?: AbortSignal,
  ): Promise<Answer<Decision>> {
    const given = withoutUndefined(request);
    if (request.run_id && request.run_id !== this.#who.run_id) this.#hasOtherRuns = true;
    const own = pathOf(request.intent_id);
    const query = new URLSearchParams({ wait: `${pollMs}ms`, ...(request.task_id && { task_id: request.task_id }) });
    let answer = await this.#connection.request<Decision>({ path, body: { ...this.#who, ...given }, signal });
    let unanswered: string | undefined;
    while (answer.value?.decision === "pending") {
      const { question } = answer.value;
      const text = question && question !== unanswered ? await this.#onQuestion?.(question) : undefined;
      if (text) {
        await this.#connection.request({ path: `${own}/answer`, body: { text }, signal }).catch((failure: unknown) => {
          if (!(failure instanceof Problem && failure.code === "conflict")) throw failure; // the approval may have ended meanwhile
        });
      } else if (question) {
        unanswered = question;
        await sleep(1000); // Remit answers polls at once while a question is open
      }
      const poll = { path: `${own}?${query}`, waitsMs: pollMs, signal }; // It can outlast the secret.
      answer = await this.#connection.credentials.keepRenewed(() => this.#connection.request<Decision>(poll));
    }
    if (!answer.value?.decision) throw new Unavailable("the answer is not one of Remit's");
    return answer;
  }
}

/** A client with a sub-agent's key, which `Remit.delegate` gives. Logging or serializing it never shows the secret. */
export class SubAgent extends Remit {
  readonly keyId: string;
  /** The run to which all of its calls belong. */
  readonly runId: string;
  readonly #secret: string;

  constructor(key: DelegatedKey, options: RemitOptions) {
    super({ ...options, key: key.secret, who: { ...options.who, run_id: key.run_id } });
    this.keyId = key.key_id;
    this.runId = key.run_id;
    this.#secret = key.secret;
  }

  /** Returns the key's secret, to give to another process or to a model's SDK. */
  secret(): string {
    return this.#secret;
  }
}
