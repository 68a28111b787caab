// Each framework runs its own loop, with a scripted model that asks for two emails. The approver edits one and denies the other.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Agent, Runner, Usage } from "@openai/agents-core";
import { Remit } from "@remit-gateway/client";
import { createAgent, FakeToolCallingModel, tool } from "langchain";
import { z } from "zod";

import { remitMiddleware } from "../recipes/langchain.ts";
import { emailTool } from "../recipes/openai-agents.ts";

const subjects = ["edit", "deny"];

test("the OpenAI Agents SDK", async () => {
  const sent = [];
  let seen;
  const model = {
    async getResponse({ input }) {
      seen = JSON.stringify(input);
      const calls = subjects.map((subject) => ({
        type: "function_call",
        callId: `openai-${subject}`,
        name: "send_email",
        arguments: JSON.stringify({ subject }),
      }));
      const last = [{ type: "message", role: "assistant", status: "completed", content: [{ type: "output_text", text: "finished" }] }];
      return { usage: new Usage(), output: seen.includes("function_call_result") ? last : calls };
    },
  };
  const send = async ({ subject }) => `sent ${sent.push(subject)}`;
  const agent = new Agent({ name: "mailer", model, tools: [emailTool(new Remit({ who: { run_id: "openai" } }), send)] });
  const result = await new Runner({ modelProvider: { getModel: () => model }, tracingDisabled: true }).run(agent, "Write");
  assert.equal(result.finalOutput, "finished");
  assert.deepEqual(sent, ["edited"]);
  assert.match(seen, /approval_denied/);
});

test("LangChain", async () => {
  const sent = [];
  const agent = createAgent({
    model: new FakeToolCallingModel({
      toolCalls: [subjects.map((subject) => ({ id: `langchain-${subject}`, name: "email", args: { subject } })), []],
    }),
    tools: [
      tool(({ subject }) => `sent ${sent.push(subject)}`, {
        name: "email",
        description: "Send an email",
        schema: z.object({ subject: z.string() }),
      }),
    ],
    middleware: [remitMiddleware(new Remit())],
  });
  const { messages } = await agent.invoke({ messages: "Write" }, { configurable: { thread_id: "langchain" } });
  assert.deepEqual(sent, ["edited"]);
  assert.match(messages.find((message) => message.tool_call_id === "langchain-deny").content, /approval_denied/);
});
