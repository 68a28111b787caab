// Signs in to an MCP server with one of the official SDKs, calls a tool, and calls it again after a refresh. It prints
// the address at which the test is to consent.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";

const [name, address] = process.argv.slice(2);
const modules =
  name === "client" ? ["client"] : ["sdk/client/index.js", "sdk/client/streamableHttp.js", "sdk/client/auth.js"];
const { Client, StreamableHTTPClientTransport, UnauthorizedError } = Object.assign(
  {},
  ...(await Promise.all(modules.map((path) => import(`@modelcontextprotocol/${path}`)))),
);

const callback = createServer((_, response) => response.end()).listen(0, "127.0.0.1");
await once(callback, "listening");
const redirected = once(callback, "request");
const redirectUrl = `http://127.0.0.1:${callback.address().port}/callback`;

const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: name, redirect_uris: [redirectUrl], token_endpoint_auth_method: "client_secret_post" },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => void (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  discoveryState: () => kept.discovery,
  saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
  redirectToAuthorization: (url) => console.log(url.href),
};
const newTransport = () => new StreamableHTTPClientTransport(new URL(address), { authProvider });
const newClient = () => new Client({ name, version: "1" });

const first = newTransport();
await assert.rejects(newClient().connect(first), UnauthorizedError);
const [request] = await redirected;
const answer = new URL(request.url, redirectUrl).searchParams;
await first.finishAuth(name === "client" ? answer : answer.get("code"));

const client = newClient();
await client.connect(newTransport());
const call = async () => assert.ok(!(await client.callTool({ name: "files__read", arguments: {} })).isError);
await call();

// A token that is refused makes the SDK refresh, as one that has expired does.
const { refresh_token } = kept.tokens;
kept.tokens = { ...kept.tokens, access_token: "remit_sk_expired" };
await call();
assert.notEqual(kept.tokens.refresh_token, refresh_token);

await client.close();
callback.closeAllConnections();
callback.close();
