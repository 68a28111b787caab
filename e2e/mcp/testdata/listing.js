// Prints and calls each tool that Remit lists, with the official TypeScript client. That client rejects the whole list
// if one tool is malformed.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const { REMIT_URL, REMIT_KEY } = process.env;
const client = new Client({ name: "listing", version: "1" });
await client.connect(
  new StreamableHTTPClientTransport(new URL(`${REMIT_URL}/mcp`), { requestInit: { headers: { Authorization: `Bearer ${REMIT_KEY}` } } }),
);
for (const tool of (await client.listTools()).tools) {
  const result = await client.callTool({ name: tool.name, arguments: {} });
  console.log(
    tool.name.length,
    Object.keys(tool.inputSchema).join(),
    Object.keys(tool.inputSchema.properties).join(),
    result.content[0].text,
  );
}
await client.close();
