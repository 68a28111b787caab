// Each SDK and framework asks for the weather, runs the tool that the model calls, and reads the answer, streamed and not.
// They are set up only by the variables that `remit connect` prints. Each case is a run of its own, and prints its name.
import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";

const currentRun = new AsyncLocalStorage();
const plainFetch = globalThis.fetch;
globalThis.fetch = (url, options) => {
  if (!String(url).startsWith(`${process.env.REMIT_URL}/`)) {
    console.error(`${currentRun.getStore()} would go past Remit, to ${url}`);
    process.exit(1);
  }
  const headers = new globalThis.Headers(options?.headers);
  headers.set("Remit-Run-Id", currentRun.getStore());
  return plainFetch(url, { ...options, headers });
};

const { default: OpenAI, AzureOpenAI } = await import("openai");
const { default: Anthropic } = await import("@anthropic-ai/sdk");
const ai = await import("ai");
const { openai } = await import("@ai-sdk/openai");
const { anthropic } = await import("@ai-sdk/anthropic");
const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
const agents = await import("@openai/agents");
const langchain = await import("langchain");
const { ChatOpenAI } = await import("@langchain/openai");
const { ChatAnthropic } = await import("@langchain/anthropic");
const { z } = await import("zod");

const question = "What is the weather in Oslo?";
const name = "weather";
const description = "Gives a city's weather.";
const schema = z.object({ city: z.string() });
const parameters = { type: "object", properties: { city: { type: "string" } }, required: ["city"], additionalProperties: false };

function weather({ city }) {
  assert.equal(city, "Oslo");
  return "sunny";
}

async function openaiChat(client, stream) {
  const tools = [{ type: "function", function: { name, description, parameters, parse: JSON.parse, function: weather } }];
  return client.chat.completions.runTools({ model: "gpt", stream, messages: [{ role: "user", content: question }], tools }).finalContent();
}

async function openaiResponses(stream) {
  const client = new OpenAI();
  const ask = (request) => (stream ? client.responses.stream(request).finalResponse() : client.responses.create(request));
  const tools = [{ type: "function", name, description, parameters }];
  const first = await ask({ model: "gpt", input: question, tools });
  const [call] = first.output;
  const input = [{ type: "function_call_output", call_id: call.call_id, output: weather(JSON.parse(call.arguments)) }];
  const second = await ask({ model: "gpt", previous_response_id: first.id, input, tools });
  return second.output[0].content[0].text;
}

async function anthropicMessages(client, stream) {
  const ask = (messages) => {
    const request = { model: "claude", max_tokens: 4096, messages, tools: [{ name, description, input_schema: parameters }] };
    return stream ? client.messages.stream(request).finalMessage() : client.messages.create(request);
  };
  const messages = [{ role: "user", content: question }];
  const { content } = await ask(messages);
  const result = { type: "tool_result", tool_use_id: content[0].id, content: weather(content[0].input) };
  return (await ask([...messages, { role: "assistant", content }, { role: "user", content: [result] }])).content[0].text;
}

async function vercel(model, stream) {
  const request = {
    model,
    prompt: question,
    stopWhen: ai.stepCountIs(3),
    tools: { weather: ai.tool({ description, inputSchema: schema, execute: weather }) },
  };
  return stream ? ai.streamText(request).text : (await ai.generateText(request)).text;
}

async function agentsSDK(useResponses, stream) {
  const runner = new agents.Runner({ tracingDisabled: true, modelProvider: new agents.OpenAIProvider({ useResponses }) });
  const agent = new agents.Agent({
    name: "forecaster",
    model: "gpt",
    tools: [agents.tool({ name, description, parameters: schema, execute: weather })],
  });
  const result = await runner.run(agent, question, { stream });
  if (stream) {
    await Array.fromAsync(result);
  }
  return result.finalOutput;
}

async function langChain(model, stream) {
  const agent = langchain.createAgent({ model, tools: [langchain.tool(weather, { name, description, schema })] });
  const input = { messages: [{ role: "user", content: question }] };
  if (!stream) {
    return (await agent.invoke(input)).messages.at(-1).text;
  }
  const pieces = await Array.fromAsync(await agent.stream(input, { streamMode: "messages" }));
  return pieces.map(([piece]) => (piece.type === "ai" ? piece.text : "")).join("");
}

const { REMIT_URL, OPENAI_BASE_URL, OPENAI_API_KEY } = process.env;
const compatible = createOpenAICompatible({ name: "remit", baseURL: OPENAI_BASE_URL, apiKey: OPENAI_API_KEY });
const cases = {
  "openai-chat": (stream) => openaiChat(new OpenAI(), stream),
  "openai-without-v1": (stream) => openaiChat(new OpenAI({ baseURL: `${REMIT_URL}/openai` }), stream),
  "openai-azure": (stream) =>
    openaiChat(new AzureOpenAI({ baseURL: `${REMIT_URL}/openai`, apiKey: OPENAI_API_KEY, apiVersion: "2024-10-21" }), stream),
  "openai-responses": openaiResponses,
  anthropic: (stream) => anthropicMessages(new Anthropic(), stream),
  "anthropic-with-v1": (stream) => anthropicMessages(new Anthropic({ baseURL: `${REMIT_URL}/anthropic/v1` }), stream),
  "vercel-responses": (stream) => vercel(openai("gpt"), stream),
  "vercel-chat": (stream) => vercel(openai.chat("gpt"), stream),
  "vercel-compatible": (stream) => vercel(compatible("gpt"), stream),
  "vercel-anthropic": (stream) => vercel(anthropic("claude"), stream),
  "agents-responses": (stream) => agentsSDK(true, stream),
  "agents-chat": (stream) => agentsSDK(false, stream),
  "langchain-chat": (stream) => langChain(new ChatOpenAI({ model: "gpt" }), stream),
  "langchain-responses": (stream) => langChain(new ChatOpenAI({ model: "gpt", useResponsesApi: true }), stream),
  "langchain-anthropic": (stream) => langChain(new ChatAnthropic({ model: "claude" }), stream),
};

globalThis.AI_SDK_LOG_WARNINGS = false;
for (const [client, ask] of Object.entries(cases)) {
  for (const stream of [false, true]) {
    const run = stream ? `${client}-streamed` : client;
    assert.equal(await currentRun.run(run, () => ask(stream)), "Hello", run);
    console.log(run);
  }
}
