export interface Decision {
  intent_id: string;
  decision: "allow" | "deny" | "pending";
  replayed: boolean;
  permit?: string;
  token?: string;
  nonce?: string;
  arguments?: Record<string, unknown>;
  reason?: string;
  message?: string;
  approval_id?: string;
  question?: string;
  limit?: string;
  continuation?: Record<string, unknown>;
}

/** The call has not run. */
export class RemitError extends Error {}

/** Remit gave no permit, or no token. The message is fit for a model to read. */
export class Denied extends RemitError {
  readonly decision: Decision;

  constructor(decision: Decision) {
    super(`Remit denied this call (${decision.reason ?? "no_permit"}): ${decision.message ?? ""}`);
    this.decision = decision;
  }
}

/** The intent's id was allowed before and not completed, so the call may have run elsewhere. */
export class AlreadyAllowed extends RemitError {}

/** Remit refused the request itself. */
export class Problem extends RemitError {
  readonly code: string;

  constructor(code: string, detail: string) {
    super(`${code}: ${detail}`);
    this.code = code;
  }
}

/** Remit gave no answer. */
export class Unavailable extends RemitError {}
