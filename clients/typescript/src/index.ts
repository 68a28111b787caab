export { AlreadyAllowed, Denied, Problem, RemitError, Unavailable, type Decision, type Would } from "./answers.js";
export { Remit, type Call, type CallOptions, type Purchase, type RemitOptions, type Who } from "./guard.js";
