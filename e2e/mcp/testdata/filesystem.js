// The official TypeScript clients, for both revisions of MCP, drive the official filesystem server through Remit.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import * as current from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const { REMIT_URL, REMIT_KEY, APPROVER_KEY } = process.env;
const folder = process.argv[2];

async function asApprover(path, body) {
  const response = await fetch(REMIT_URL + path, {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    headers: { Authorization: `Bearer ${APPROVER_KEY}` },
  });
  assert.ok(response.ok);
  return response.json();
}

async function drive(name, client, Transport) {
  const requestInit = { headers: { Authorization: `Bearer ${REMIT_KEY}`, "Remit-Wait": "200ms" } };
  await client.connect(new Transport(new URL(`${REMIT_URL}/mcp`), { requestInit }));
  assert.deepEqual(
    (await client.listTools()).tools.map((tool) => tool.name),
    ["files__read_text_file", "files__write_file"],
  );

  const read = await client.callTool({ name: "files__read_text_file", arguments: { path: `${folder}/note.txt` } });
  assert.deepEqual(read.structuredContent, { content: "hello" });

  const move = { name: "files__move_file", arguments: { source: `${folder}/note.txt`, destination: `${folder}/moved.txt` } };
  await assert.rejects(client.callTool(move), /unknown tool/);

  const path = `${folder}/${name}.txt`;
  const write = { name: "files__write_file", arguments: { path, content: name } };
  const held = await client.callTool(write);
  assert.match(held.content[0].text, /waits for a person's approval/);
  const { items } = await asApprover("/v1/approvals?status=pending");
  assert.equal(items.length, 1);
  await asApprover(`/v1/approvals/${items[0].approval_id}/decision`, { verdict: "approve", arguments_sha256: items[0].arguments_sha256 });
  await sleep(200);
  assert.ok(!existsSync(path), "a click alone has written it");
  assert.ok(!(await client.callTool(write)).isError);
  assert.equal(readFileSync(path, "utf8"), name);
}

const info = { name: "test", version: "1" };
const older = new Client(info);
await drive("older", older, StreamableHTTPClientTransport);
const modern = new current.Client(info, { versionNegotiation: { mode: "auto" } });
await drive("modern", modern, current.StreamableHTTPClientTransport);
assert.equal(modern.getNegotiatedProtocolVersion(), "2026-07-28");
await Promise.all([older.close(), modern.close()]);
