// The secret that a client sends: a fixed one, or short-lived ones that it renews.
import { exchange, githubActionsToken, readTokenFile, type TokenSource } from "./tokens.js";

const renewalMs = 10_000;
/** The least time between a failed renewal and the next one that no call depends on. */
const renewalPauseMs = 5000;
/** How often a secret is looked at while it is kept renewed. One long timer would stand still while a machine sleeps. */
const renewalCheckMs = 250;

export interface Credentials {
  get(): Promise<string>;
  /** Stops using a secret that Remit has refused, and returns whether another can be had. */
  discard(secret: string): boolean;
  /** Renews in the background while `work` runs, for what would end if the key lapsed. */
  keepRenewed<Result>(work: () => Result | Promise<Result>): Promise<Result>;
}

function fixedSecret(secret: string): Credentials {
  return { get: () => Promise.resolve(secret), discard: () => false, keepRenewed: async (work) => await work() };
}

/** Exchanges tokens for a secret, and again in the last third of its life. Calls that race share one exchange. */
export class RenewingSecret implements Credentials {
  readonly #url: string;
  readonly #subject: TokenSource;
  readonly #actor: TokenSource | undefined;
  #lease = { secret: "", lifetimeMs: 0, askedMonotonic: 0, askedWall: 0 };
  #renewal: Promise<string> | undefined;
  #failedMonotonic = -Infinity;

  constructor(url: string, subject: TokenSource, actor?: TokenSource) {
    this.#url = url;
    this.#subject = subject;
    this.#actor = actor;
  }

  get workloadToken(): TokenSource {
    return this.#actor ?? this.#subject;
  }

  actingFor(person: TokenSource): RenewingSecret {
    return new RenewingSecret(this.#url, person, this.workloadToken);
  }

  /** Returns a valid secret. While the old one is valid, no call waits for a renewal, and none fails with it. */
  async get(): Promise<string> {
    if (this.#ageMs() >= this.#lease.lifetimeMs) return await this.#renew();
    this.#renewIfDue();
    return this.#lease.secret;
  }

  discard(secret: string): boolean {
    if (this.#lease.secret === secret) this.#lease.lifetimeMs = 0;
    return true;
  }

  async keepRenewed<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    const timer = setInterval(() => this.#renewIfDue(), renewalCheckMs).unref();
    try {
      return await work();
    } finally {
      clearInterval(timer);
    }
  }

  /** The monotonic clock stands still while the machine sleeps, and the wall clock can be set back, so this uses both. */
  #ageMs(): number {
    return Math.max(performance.now() - this.#lease.askedMonotonic, Date.now() - this.#lease.askedWall);
  }

  #renewIfDue(): void {
    const isDue = this.#ageMs() >= (this.#lease.lifetimeMs * 2) / 3 && performance.now() - this.#failedMonotonic >= renewalPauseMs;
    if (isDue) this.#renew().catch(() => undefined); // The first call that has no valid secret reports the failure.
  }

  #renew(): Promise<string> {
    this.#renewal ??= this.#exchange().finally(() => (this.#renewal = undefined));
    return this.#renewal;
  }

  async #exchange(): Promise<string> {
    const asked = { askedMonotonic: performance.now(), askedWall: Date.now() };
    try {
      this.#lease = { ...(await exchange(this.#url, this.#subject, this.#actor, renewalMs)), ...asked };
    } catch (failure) {
      this.#failedMonotonic = performance.now();
      throw failure;
    }
    this.#failedMonotonic = -Infinity;
    return this.#lease.secret;
  }
}

/** Give at most one of `key`, `tokenFile` and `token`. The default is the first that is set of the variables named here. */
export interface CredentialOptions {
  /** A key's secret, as in REMIT_KEY. */
  key?: string;
  /** A file with a workload's token, as in REMIT_TOKEN_FILE. It is read again for every exchange. */
  tokenFile?: string;
  /** Any other source of a workload's tokens. REMIT_GITHUB_AUDIENCE stands for `githubActionsToken`. */
  token?: TokenSource;
}

export function chooseCredentials(url: string, { key, tokenFile, token }: CredentialOptions): Credentials {
  const given = [key, tokenFile, token].filter((option) => option !== undefined);
  if (given.length > 1) throw new TypeError("give only one of key, tokenFile and token");
  if (key?.trim()) return fixedSecret(key.trim());
  if (tokenFile) return new RenewingSecret(url, () => readTokenFile(tokenFile));
  if (token) return new RenewingSecret(url, token);
  const name = ["REMIT_KEY", "REMIT_TOKEN_FILE", "REMIT_GITHUB_AUDIENCE"].find((variable) => variable in process.env);
  if (!name || given.length > 0) throw new TypeError("give a key or a tokenFile, or set REMIT_KEY or REMIT_TOKEN_FILE");
  const value = process.env[name];
  // A script that failed to get one key must not go on with another.
  if (!value?.trim()) throw new TypeError(`${name} is empty; give it a value, or unset it`);
  if (name === "REMIT_KEY") return chooseCredentials(url, { key: value });
  if (name === "REMIT_TOKEN_FILE") return chooseCredentials(url, { tokenFile: value });
  return new RenewingSecret(url, githubActionsToken(value));
}
