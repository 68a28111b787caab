// A merchant and its facilitator, both from the official x402 packages. The facilitator's calls to the USDC contract go
// to the test's fake chain. The program takes its settings as JSON, and prints its URL.
import { x402Facilitator } from "@x402/core/facilitator";
import { ExactEvmScheme as ExactFacilitator } from "@x402/evm/exact/facilitator";
import { ExactEvmScheme as ExactServer } from "@x402/evm/exact/server";
import { paymentMiddleware, x402ResourceServer } from "@x402/express";
import express from "express";

const { contractUrl, network, usdc, payTo, otherPayTo } = JSON.parse(process.argv[2]);
const otherNetwork = "eip155:8453";
const usedNonces = new Set();

const chain = {
  getAddresses: () => [otherPayTo],
  getCode: async ({ address }) => (address === usdc ? "0x60" : "0x"),
  async readContract({ functionName, args }) {
    if (functionName !== "transferWithAuthorization") throw new Error(`the fake contract has no ${functionName}`);
    if (usedNonces.has(args[5])) throw new Error("FiatTokenV2: authorization is used or canceled");
  },
  async writeContract({ address, args }) {
    const [from, to, value, validAfter, validBefore, nonce] = args.map(String);
    const [v, r, s] = args.slice(6);
    const call = { address, authorization: { from, to, value, validAfter, validBefore, nonce }, signature: r + s.slice(2) + v.toString(16) };
    const response = await fetch(contractUrl, { method: "POST", body: JSON.stringify(call) });
    if (!response.ok) throw new Error(await response.text());
    usedNonces.add(nonce);
    return nonce; // It serves as the transaction's hash.
  },
  waitForTransactionReceipt: async () => ({ status: "success" }),
};

const facilitator = new x402Facilitator().register([network, otherNetwork], new ExactFacilitator(chain));
const server = new x402ResourceServer({
  verify: (payment, offer) => facilitator.verify(payment, offer),
  settle: (payment, offer) => facilitator.settle(payment, offer),
  getSupported: async () => facilitator.getSupported(),
}).register("eip155:*", new ExactServer());

const offer = (price, changes) => ({ scheme: "exact", network, payTo, price, ...changes });
const routes = {
  // The cheapest offer is on a network that the policy does not pay on.
  "/prices": { accepts: [offer("$0.0001", { network: otherNetwork }), offer("$0.002"), offer("$0.001")] },
  "/report": { accepts: offer("$0.06") },
  "/to-another-address": { accepts: offer("$0.001", { payTo: otherPayTo }) },
  "/on-another-network": { accepts: offer("$0.001", { network: otherNetwork }) },
};

const app = express();
app.use(paymentMiddleware(routes, server));
app.use(express.text({ type: () => true, limit: "2mb" }));
app.use(({ method, path, body, headers }, response) => {
  response.status(Number(headers["x-answer-with"] ?? 200)).send(`${method} ${path} ${body ?? ""}`.trim());
});
const listener = app.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${listener.address().port}`));
listener.keepAliveTimeout = 0; // It would race with the reuse of a connection.
process.stdin.resume().on("end", () => process.exit());
