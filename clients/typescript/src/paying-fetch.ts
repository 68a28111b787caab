import { Denied, NotPaid, PaymentUnconfirmed, Problem, type Payment } from "./answers.js";
import type { Order } from "./payer.js";
import { intentIdHeader, type KeptRequest, type Purchase, type UnfinishedPurchases } from "./purchases.js";
import { isRedirect, maxRedirects, redirectOf } from "./redirects.js";

// The headers of x402, version 2.
const challengeHeader = "Payment-Required";
const signatureHeader = "Payment-Signature";
const settlementHeader = "Payment-Response";

const maxChallengeBytes = 64 << 10;
/** The body of a request to a merchant is kept in memory, to be sent twice. */
const maxBodyBytes = 64 << 20;
const maxMemoCharacters = 1000;

/** The parts of a payer that its fetch uses. */
interface Buyer {
  merchants: ReadonlyMap<string, string>;
  unfinished: UnfinishedPurchases;
  sign(order: Order): Promise<{ payment: Payment; signature: string }>;
}

export function payingFetch(buyer: Buyer, inner: typeof fetch): typeof fetch {
  return async (input, init) => {
    const url = new URL(input instanceof Request ? input.url : input);
    const headers = new Headers(init?.headers ?? (input instanceof Request ? input.headers : undefined));
    const paysItself = headers.has(signatureHeader);
    if (buyer.merchants.has(url.origin) && !paysItself) return await new Attempt(buyer, inner, new Request(input, init), init).run();

    headers.delete(intentIdHeader);
    const response = await inner(input, { ...init, headers });
    if (paysItself || !challengeIn(response)) return response;
    discard(response);
    throw unpayable(buyer, new URL(response.url || url));
  };
}

/** One attempt of a request to a merchant, which lasts through its redirects. */
class Attempt {
  readonly #buyer: Buyer;
  readonly #inner: typeof fetch;
  readonly #original: Request;
  /** The caller's options, which may have some that a Request does not show, such as a dispatcher. */
  readonly #init: RequestInit | undefined;
  /** The origin of the first URL. It becomes empty once a redirect leaves that origin. */
  #origin: string;
  /** The purchase is set once a challenge is to be paid, and the payment once the signature is about to be sent. */
  #purchase?: Purchase;
  #payment?: Payment;

  constructor(buyer: Buyer, inner: typeof fetch, original: Request, init: RequestInit | undefined) {
    this.#buyer = buyer;
    this.#inner = inner;
    this.#original = original;
    this.#init = init;
    this.#origin = new URL(original.url).origin;
  }

  async run(): Promise<Response> {
    const response = await this.#follow().catch((cause: unknown) => {
      throw this.#fail(cause);
    });
    if (!this.#payment) return response;
    if (response.status >= 400) this.#keep(response.status === 402);
    if (response.status === 402) {
      discard(response);
      throw new PaymentUnconfirmed(this.#payment, rejectionIn(response.headers));
    }
    return response.ok ? mapBodyError(response, (cause) => this.#fail(cause)) : response;
  }

  async #follow(): Promise<Response> {
    const { method, url, headers, redirect } = this.#original;
    let request: KeptRequest = { method, url: new URL(url), headers, body: await readBody(this.#original) };
    for (let redirects = 0; ; redirects++) {
      const response = await this.#exchange(request);
      if (!isRedirect(response) || redirect === "manual") {
        return redirects === 0 ? response : Object.defineProperty(response, "redirected", { value: true });
      }
      discard(response);
      if (redirect === "error") throw new TypeError("the request was redirected, which its options forbid");
      if (redirects === maxRedirects) throw new TypeError(`the request was redirected more than ${maxRedirects} times`);
      request = redirectOf(request, response);
      if (request.url.origin !== this.#origin) this.#origin = "";
    }
  }

  /** Sends a request and, if the answer is the attempt's first challenge, sends it again with a payment. */
  async #exchange(request: KeptRequest): Promise<Response> {
    const response = await this.#send(request);
    const challenge = challengeIn(response);
    if (!challenge || this.#payment) return response;
    discard(response);

    const merchant_id = this.#buyer.merchants.get(this.#origin);
    if (!merchant_id) throw unpayable(this.#buyer, request.url);
    if (challenge.length > maxChallengeBytes) throw new NotPaid("bad_challenge", `The challenge is longer than ${maxChallengeBytes} bytes.`);
    this.#purchase = this.#buyer.unfinished.purchaseFor(request, merchant_id);
    const memo = `${request.method} ${request.url.hostname}${request.url.pathname}`.slice(0, maxMemoCharacters);
    const order = { intent_id: this.#purchase.intentId, merchant_id, memo, challenge, signal: this.#original.signal };
    const { payment, signature } = await this.#buyer.sign(order);
    this.#payment = payment;
    return await this.#send(request, signature);
  }

  #send({ method, url, headers, body }: KeptRequest, signature?: string): Promise<Response> {
    const sent = new Headers(headers);
    sent.delete(intentIdHeader);
    if (signature) sent.set(signatureHeader, signature);
    // The caller's own signal is preferred, because that of a Request stops following it once the Request is collected.
    const signal = this.#init?.signal ?? this.#original.signal;
    return this.#inner(url.href, { ...this.#init, method, headers: sent, body, signal, redirect: "manual" });
  }

  /** Ends the attempt, keeps its purchase for a retry, and returns the error for the caller. */
  #fail(cause: unknown): unknown {
    const isRefused = [Denied, NotPaid, PaymentUnconfirmed, Problem].some((kind) => cause instanceof kind);
    // A new purchase that has been refused leaves nothing to continue.
    if (!isRefused || this.#purchase?.retryUntil) this.#keep(isRefused);
    return this.#payment ? new PaymentUnconfirmed(this.#payment, String(cause), { cause }) : cause;
  }

  #keep(isRefused: boolean): void {
    if (this.#purchase) this.#buyer.unfinished.keep(this.#purchase, isRefused);
    this.#purchase = undefined;
  }
}

const challengeIn = (response: Response): string | null => (response.status === 402 ? response.headers.get(challengeHeader) : null);

/** Frees the connection of a response that nobody will read. It is not awaited, since a clone of the body can delay it. */
function discard(response: Response): void {
  response.body?.cancel().catch(() => undefined);
}

/** Returns the error for a challenge from another origin than the merchant to which the request was first sent. */
function unpayable({ merchants }: Buyer, { origin }: URL): NotPaid {
  return merchants.has(origin)
    ? new NotPaid("redirected", `Another origin redirected the request to ${origin}, which asks for payment.`)
    : new NotPaid("unknown_origin", `${origin} asks for payment, and is not among the payer's merchants.`);
}

async function readBody({ body }: Request): Promise<Buffer<ArrayBuffer> | null> {
  if (!body) return null;
  const chunks: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of body) {
    length += chunk.length;
    if (length > maxBodyBytes) throw new NotPaid("body_too_large", `The request's body is longer than ${maxBodyBytes} bytes.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Returns the same response, except that a failure to read its body is replaced by what `replace` returns. */
function mapBodyError(response: Response, replace: (cause: unknown) => unknown): Response {
  if (!response.body) return response;
  const reader = response.body.getReader();
  const body = new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const { done, value } = await reader.read().catch((cause: unknown) => {
          throw replace(cause);
        });
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: (reason) => reader.cancel(reason),
    },
    { highWaterMark: 0 }, // Nothing is read ahead, so a body that the caller ignores cannot fail.
  );
  const { status, statusText, headers, url, redirected } = response;
  const described = { statusText: { value: statusText }, url: { value: url }, redirected: { value: redirected } };
  return Object.defineProperties(new Response(body, { status, headers }), described);
}

/** Describes a 402 that follows a payment, with the start of the merchant's reason if it gives one. */
function rejectionIn(headers: Headers): string {
  const encoded = headers.get(settlementHeader) ?? headers.get(challengeHeader) ?? "";
  try {
    const stated = JSON.parse(Buffer.from(encoded.slice(0, maxChallengeBytes), "base64").toString());
    const reason: unknown = stated.errorReason ?? stated.error;
    if (typeof reason === "string") return `it got another 402, which says ${JSON.stringify(reason.slice(0, 200))}`;
  } catch {
    // A malformed header gives no reason.
  }
  return "it got another 402";
}
