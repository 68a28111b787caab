// TestTheClientsRenewFromATokenFile runs this.
import assert from "node:assert/strict";

import { Denied, Remit } from "@remit-gateway/client";

const call = (client, tool, options) => client.guard(tool, () => {})({}, options);

const remit = new Remit({ who: { run_id: "typescript" } });
await remit.delegate({ agent: "helper" }, async (helper) => {
  await call(remit, "email");
  await call(helper, "free");
});

const forPat = remit.actingFor(process.env.PERSON_TOKEN);
await call(forPat, "free", { run_id: "typescript-for-pat" });
await assert.rejects(call(forPat, "email", { run_id: "typescript-for-pat" }), Denied);
