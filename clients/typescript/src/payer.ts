import { NotPaid, PaymentUnconfirmed, Unavailable, type Payment } from "./answers.js";
import type { Connection } from "./connection.js";
import type { Purchase, Who } from "./guard.js";
import { payingFetch } from "./paying-fetch.js";
import { UnfinishedPurchases } from "./purchases.js";
import { isHttp } from "./redirects.js";

export interface PayerOptions extends Who {
  /** The task that pays. Its currency must be USDC. */
  task_id: string;
  /** Maps an origin, such as https://data.example, to its merchant_id in the policy. No other origin is paid. */
  merchants: Readonly<Record<string, string>>;
  /** The most that one request may cost, in millionths of a USDC. */
  max_price_minor: number;
  /** The default is each request's method, host and path. */
  memo?: string;
  order_reference?: string;
  /** Is called each time that a signature is about to be sent to a merchant. A retry has the same nonce. */
  onPayment?: (payment: Payment) => unknown;
}

/** What the payer needs to have a challenge paid. */
export interface Order {
  intent_id: string;
  merchant_id: string;
  memo: string;
  challenge: string;
  signal: AbortSignal;
}

type Spend = (purchase: Purchase) => Promise<{ nonce: string }>;

/** The fields of Remit's quote, of its answer to a payment, and of a token's status. */
interface Reply {
  amount_minor?: number;
  currency?: string;
  payment_signature?: string;
  uses?: number;
  reason?: string;
  message?: string;
}

const pathOf = ({ nonce }: Payment): string => `/v1/spend-tokens/${encodeURIComponent(nonce)}`;

/**
 * Pays for HTTP requests, each at most once. `Remit.payer` gives one.
 *
 * When a merchant answers 402 with a challenge, the payer gets a spend token for exactly the price, waiting for an
 * approval if need be. It has Remit sign the payment, and sends the request once more with the signature.
 *
 * A retry sends the first signature again. A request is a retry if it has the same Remit-Intent-Id or Idempotency-Key as
 * an earlier one or, without either, if an identical request of this payer has failed in the last five minutes.
 */
export class Payer {
  readonly #connection: Connection;
  readonly #spend: Spend;
  readonly #terms: Omit<PayerOptions, "merchants" | "max_price_minor" | "onPayment">;
  readonly #merchants = new Map<string, string>();
  readonly #maxPriceMinor: number;
  readonly #onPayment: PayerOptions["onPayment"];
  readonly #unfinished = new UnfinishedPurchases();

  constructor(connection: Connection, spend: Spend, { merchants, max_price_minor, onPayment, ...terms }: PayerOptions) {
    const entries = Object.entries(merchants ?? {});
    if (!terms.task_id || entries.length === 0 || !Number.isSafeInteger(max_price_minor) || max_price_minor < 1) {
      throw new TypeError("a payer needs a task_id, merchants, and a max_price_minor that is a whole number above 0");
    }
    for (const [origin, merchantId] of entries) {
      const url = URL.canParse(origin) ? new URL(origin) : undefined;
      if (!url || !isHttp(url) || url.href !== `${url.origin}/` || !merchantId) {
        throw new TypeError("merchants must map each origin without a path, such as https://data.example, to a merchant_id");
      }
      this.#merchants.set(url.origin, merchantId);
    }
    this.#connection = connection;
    this.#spend = spend;
    this.#terms = terms;
    this.#maxPriceMinor = max_price_minor;
    this.#onPayment = onPayment;
  }

  /** Returns a fetch that pays. `inner` sends the requests to the merchants, and never sees Remit's key. */
  wrapFetch(inner: typeof fetch = fetch): typeof fetch {
    return payingFetch({ merchants: this.#merchants, unfinished: this.#unfinished, sign: (order) => this.#sign(order) }, inner);
  }

  /** Has Remit price a challenge, issue a token and sign. The same intent id leads to the same signature. */
  async #sign({ intent_id, merchant_id, memo, challenge, signal }: Order): Promise<{ payment: Payment; signature: string }> {
    const quote = await this.#request("/v1/x402/quote", { merchant_id, payment_required: challenge }, signal);
    const { amount_minor, currency } = quote;
    if (quote.reason) throw new NotPaid(quote.reason, quote.message ?? "");
    if (!amount_minor || !currency) throw new Unavailable("the answer is not one of Remit's");
    if (amount_minor > this.#maxPriceMinor) {
      throw new NotPaid("price_too_high", `The price is ${amount_minor}, and the maximum is ${this.#maxPriceMinor}, in millionths of a USDC.`);
    }

    const terms = { ...this.#terms, memo: this.#terms.memo || memo };
    const { nonce } = await this.#spend({ ...terms, intent_id, merchant_id, amount_ceiling_minor: amount_minor, currency, signal });

    const payment = { intent_id, nonce, merchant_id, amount_minor };
    const signed = await this.#request(`${pathOf(payment)}/x402`, { payment_required: challenge }, signal);
    if (!signed.payment_signature) throw await this.#abandon(payment, signed);
    await this.#onPayment?.(payment);
    return { payment, signature: signed.payment_signature };
  }

  /**
   * Returns the error for a token that Remit would not sign with. It revokes the token, which frees its hold, unless an
   * earlier attempt got a signature. That happens if the merchant's challenge has changed since.
   */
  async #abandon(payment: Payment, { reason = "", message = "" }: Reply): Promise<Error> {
    const { uses } = await this.#request(pathOf(payment));
    if (uses) return new PaymentUnconfirmed(payment, `an earlier attempt was signed, and Remit signs no other: ${message}`);
    // If this fails, the token's expiry frees the hold.
    await this.#connection.request({ path: pathOf(payment), method: "DELETE" }).catch(() => undefined);
    return new NotPaid(reason, message);
  }

  async #request(path: string, body?: object, signal?: AbortSignal): Promise<Reply> {
    const { value } = await this.#connection.request<Reply | null>({ path, body, signal });
    if (!value) throw new Unavailable("the answer is not one of Remit's");
    return value;
  }
}
