/** The answer that a call would have had, if it is allowed only because it is observed. */
export interface Would {
  decision: "deny" | "pending";
  reason: string;
  limit?: string;
  message?: string;
}

/** What a limit has left, in each unit that it counts. Dollars and sums are exact decimals. */
export interface Remaining {
  name: string;
  remaining_usd?: string;
  remaining_calls?: number;
  remaining_loop_depth?: number;
  remaining_sum?: string;
  remaining_repeats?: number;
}

export interface Decision {
  intent_id: string;
  decision: "allow" | "deny" | "pending";
  replayed: boolean;
  limits: Remaining[];
  permit?: string;
  token?: string;
  nonce?: string;
  arguments?: Record<string, unknown>;
  reason?: string;
  message?: string;
  would?: Would;
  approval_id?: string;
  standing?: boolean;
  question?: string;
  limit?: string;
  continuation?: Record<string, unknown>;
}

/** A payment that Remit has signed for one HTTP request. */
export interface Payment {
  /** Identifies the purchase. A request with it in the header Remit-Intent-Id is a retry. */
  readonly intent_id: string;
  /** Identifies the spend token. */
  readonly nonce: string;
  readonly merchant_id: string;
  readonly amount_minor: number;
}

/** The base of this package's errors. Unless it is a PaymentUnconfirmed, the guarded call has not run. */
export class RemitError extends Error {}

/** Remit denied the permit or the token. The message is written so that it can be shown to a model. */
export class Denied extends RemitError {
  readonly decision: Decision;

  constructor(decision: Decision) {
    super(`Remit denied this call (${decision.reason ?? "no_permit"}): ${decision.message ?? ""}`);
    this.decision = decision;
  }
}

/** The intent's id was allowed before and not completed, so the call may have run elsewhere. */
export class AlreadyAllowed extends RemitError {}

/** Remit rejected the request without deciding it, for example because it is malformed or the key is wrong. */
export class Problem extends RemitError {
  readonly code: string;

  constructor(code: string, detail: string) {
    super(`${code}: ${detail}`);
    this.code = code;
  }
}

/** Remit could not be reached, or gave no usable response. */
export class Unavailable extends RemitError {}

/** A payer would not or could not pay for a request. This attempt sent no signature. */
export class NotPaid extends RemitError {
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(`not paid (${reason}): ${message}`);
    this.reason = reason;
  }
}

/** A request's signature was sent, and the request then failed or got another 402. The merchant may have the money. */
export class PaymentUnconfirmed extends RemitError {
  readonly payment: Payment;

  constructor(payment: Payment, failure: string, options?: ErrorOptions) {
    super(`the token ${payment.nonce} may have been charged, but the request failed: ${failure}`, options);
    this.payment = payment;
  }
}
