// Carries out the commands of buyers_test.go with the TypeScript client: one line of JSON in, and one out.
import { createInterface } from "node:readline";

import { Remit } from "../../../clients/typescript/dist/index.js";

const { Blob, FormData } = globalThis;
let pay, payments, controller;

function bodyOf({ body, repeat, form }) {
  const text = body.repeat(repeat || 1);
  if (!text) return undefined;
  if (!form) return new Blob([text]).stream();
  const fields = new FormData();
  fields.set("file", new Blob([text]), "file.txt");
  return fields;
}

async function send(request) {
  controller = new AbortController();
  payments = [];
  try {
    const { method, headers } = request;
    const response = await pay(request.url, { method, headers, body: bodyOf(request), duplex: "half", signal: controller.signal });
    return { status: response.status, body: await response.text(), url: response.url, payments };
  } catch (error) {
    if (error === controller.signal.reason) return { error: "cancelled" };
    const reason = error.reason ?? error.decision?.reason ?? error.code;
    return { error: error.constructor.name, reason, message: error.message, payment: error.payment, payments };
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const { remit, key, payer, request } = JSON.parse(line);
  if (payer) {
    const client = new Remit({ url: remit, key, onQuestion: () => controller.abort() });
    pay = client.payer({ ...payer, onPayment: (payment) => payments.push(payment) }).wrapFetch();
  }
  console.log(JSON.stringify(request ? await send(request) : {}));
}
