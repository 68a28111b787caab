// The official Standard Webhooks library checks one delivery, and throws if its signature is wrong.
import { Webhook } from "standardwebhooks";

const { secret, format, headers, body } = JSON.parse(process.argv[2]);
console.log(new Webhook(secret, { format }).verify(body, headers).type);
