import { createHash } from "node:crypto";

export const intentIdHeader = "Remit-Intent-Id";
/** How long after a request's failure an identical request counts as its retry. */
const retryMs = 5 * 60_000;
const maxUnfinished = 10_000;

/** A request whose body is in memory, so that it can be sent twice. */
export interface KeptRequest {
  method: string;
  url: URL;
  headers: Headers;
  body: Buffer<ArrayBuffer> | null;
}

/** The buying of one response, over all attempts of its request. */
export interface Purchase {
  intentId: string;
  /** Identifies the request. It is left out if the caller gave an id, by which its retries are known. */
  fingerprint?: string;
  /** It is 0 until an attempt has failed. */
  retryUntil: number;
  /** Whether Remit, the payer or the merchant said no to the last attempt. */
  wasRefused?: boolean;
}

/** The purchases whose requests failed. With them a retry that has no id sends the first signature again. */
export class UnfinishedPurchases {
  #purchases: Purchase[] = [];

  /**
   * Returns the purchase that a request makes or retries. It takes an unfinished purchase off the list, so that each
   * failed request has one retry, and identical requests that run side by side do not share a signature.
   */
  purchaseFor(request: KeptRequest, merchantId: string): Purchase {
    const intentId = request.headers.get(intentIdHeader);
    if (intentId) return { intentId, retryUntil: 0 };
    const key = request.headers.get("Idempotency-Key");
    // The key is hashed, because intent ids stay in the log. The Go and Python clients derive the same id.
    if (key) return { intentId: `x402-${createHash("sha256").update(`${merchantId}\n${key}`).digest("hex").slice(0, 32)}`, retryUntil: 0 };

    const fingerprint = fingerprintOf(request);
    const now = performance.now();
    this.#purchases = this.#purchases.filter((purchase) => now < purchase.retryUntil);
    const at = this.#purchases.findIndex((purchase) => purchase.fingerprint === fingerprint);
    return at < 0 ? { intentId: `x402-${crypto.randomUUID()}`, fingerprint, retryUntil: 0 } : this.#purchases.splice(at, 1)[0];
  }

  /**
   * Saves a purchase whose attempt has failed, for the retry. One refusal after another does not extend the time,
   * because a program that polls a URL would then never buy again.
   */
  keep(failed: Purchase, isRefused: boolean): void {
    if (!failed.fingerprint) return;
    const retryUntil = isRefused && failed.wasRefused ? failed.retryUntil : performance.now() + retryMs;
    this.#purchases.push({ ...failed, retryUntil, wasRefused: isRefused });
    if (this.#purchases.length > maxUnfinished) this.#purchases.shift();
  }
}

/** Hashes a request, without the boundary of a multipart body, which fetch chooses anew for each attempt. */
function fingerprintOf({ method, url, headers, body }: KeptRequest): string {
  const boundary = /boundary="?([^";]+)/i.exec(headers.get("Content-Type") ?? "")?.[1];
  const content = boundary && body ? body.toString("latin1").replaceAll(boundary, "") : (body ?? "");
  return createHash("sha256").update(`${method} ${url.href}\n`).update(content).digest("hex");
}
