export { AlreadyAllowed, Denied, NotPaid, PaymentUnconfirmed, Problem, RemitError, Unavailable } from "./answers.js";
export type { Decision, Payment, Remaining, Would } from "./answers.js";
export { Remit, type Call, type CallOptions, type Delegation, type Purchase, type RemitOptions, type SubAgent, type Who } from "./guard.js";
export type { Payer, PayerOptions } from "./payer.js";
export { githubActionsToken, type TokenSource } from "./tokens.js";
