export { AlreadyAllowed, Denied, Problem, RemitError, Unavailable, type Decision, type Remaining, type Would } from "./answers.js";
export { Remit, type Call, type CallOptions, type Delegation, type Purchase, type RemitOptions, type SubAgent, type Who } from "./guard.js";
export { githubActionsToken, type TokenSource } from "./tokens.js";
