// Guards a tool of the OpenAI Agents SDK with Remit. A denial is passed on to the model, from which the SDK's own
// error handling would hide it.
import { tool, type FunctionTool } from "@openai/agents-core";
import { Denied, type Remit } from "@remit-gateway/client";
import { z } from "zod";

const email = z.object({ subject: z.string() });

export function emailTool(remit: Remit, send: (approved: z.infer<typeof email>) => Promise<string>): FunctionTool<unknown, typeof email> {
  const guarded = remit.guard("email", send);
  return tool({
    name: "send_email",
    description: "Send an email",
    parameters: email,
    execute: (asked, _context, details) => guarded(asked, { intent_id: details?.toolCall?.callId, signal: details?.signal }),
    errorFunction: (_context, failure) => (failure instanceof Denied ? failure.message : "The tool has failed."),
  });
}
