// Runs oidc-provider on loopback for a test. Each line of standard input is a command, [name, ...arguments], and is
// answered by one line of standard output. The process ends when its input does.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";
import { createMemoryAdapter } from "oidc-provider/lib/adapters/memory_adapter.js";

console.info = console.error; // the library's notices must not mix with the answers
const options = JSON.parse(process.argv[2]);
const hour = 3600;
const accessTokenTTL = options.AccessTokenSeconds || hour;
const adapter = createMemoryAdapter();
const accounts = new Map();
const grantsByAccount = new Map();
const accessTokens = new Map();
const overrides = new WeakMap();
const counts = { Refreshes: 0, FailedRefreshes: 0, Revocations: 0, Registrations: 0 };

const server = createServer((request, response) => {
  const handled = request.url.startsWith("/interaction/") ? interact(request, response) : provider.callback()(request, response);
  handled.catch((error) => response.writeHead(400).end(String(error)));
});
await once(server.listen(0, "127.0.0.1"), "listening");
const { port } = server.address();
const issuer = `http://127.0.0.1:${port}`;
let keys = [newKey()];
let provider = newProvider();

function newKey() {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  return { ...privateKey.export({ format: "jwk" }), kid: randomUUID(), alg: "RS256", use: "sig" };
}

function resourceServer(audience) {
  return { audience, scope: "mcp", accessTokenFormat: "jwt", accessTokenTTL };
}

function claimsOf(sub) {
  const { Email, Groups, Claims } = accounts.get(sub);
  return { sub, ...(Email && { email: Email, email_verified: true }), groups: Groups ?? [], ...Claims };
}

function newProvider() {
  const created = new Provider(issuer, {
    adapter,
    jwks: { keys },
    clients: [
      {
        client_id: options.ClientID,
        client_secret: options.ClientSecret,
        redirect_uris: options.RedirectURLs ?? [`${issuer}/unused`],
        grant_types: ["authorization_code", "refresh_token", "client_credentials"],
      },
    ],
    scopes: ["openid", "offline_access", "mcp"],
    claims: { email: ["email", "email_verified"], groups: ["groups"], profile: ["name", "preferred_username", "hd", "realm_access"] },
    findAccount: (_, sub) => (accounts.has(sub) ? { accountId: sub, claims: () => claimsOf(sub) } : undefined),
    // Browsers share cookies among the ports of a host, and a test may have two providers.
    cookies: { keys: ["test"], names: { session: `session${port}`, interaction: `interaction${port}`, resume: `resume${port}` } },
    pkce: { required: () => true },
    rotateRefreshToken: true,
    // An MCP server's own authorization server gives refresh tokens without being asked for offline_access.
    issueRefreshToken: (_, client, code) =>
      client.grantTypeAllowed("refresh_token") && (code.scopes.has("offline_access") || Boolean(code.resource)),
    expiresWithSession: () => false,
    clockTolerance: 0,
    ttl: {
      AccessToken: accessTokenTTL,
      ...Object.fromEntries(["ClientCredentials", "IdToken", "RefreshToken", "Grant", "Session", "Interaction"].map((name) => [name, hour])),
    },
    formats: { customizers: { jwt: (_, token, jwt) => void Object.assign(jwt.payload, overrides.get(token)) } },
    renderError: (context, details) => void (context.body = JSON.stringify(details)),
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      revocation: { enabled: true },
      registration: { enabled: options.Registration },
      resourceIndicators: { enabled: true, useGrantedResource: () => true, getResourceServerInfo: (_, name) => resourceServer(name) },
    },
  });
  const isRefresh = (context) => context.oidc.params?.grant_type === "refresh_token";
  created.on("grant.success", (context) => {
    counts.Refreshes += Number(isRefresh(context));
    accessTokens.set(context.body.access_token, { token: context.oidc.entities.AccessToken, ends: Date.now() + 1000 * accessTokenTTL });
  });
  created.on("grant.error", (context) => (counts.FailedRefreshes += Number(isRefresh(context))));
  created.on("registration_create.success", () => counts.Registrations++);
  created.on("server_error", (_, error) => console.error(error));
  created.use(async (context, next) => {
    await next();
    counts.Revocations += Number(context.oidc?.route === "revocation" && context.status === 200);
  });
  return created;
}

// interact shows the one page at which a person both signs in and consents, and takes its form.
async function interact(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method !== "POST") {
    response.setHeader("Content-Type", "text/html");
    response.end(`<!doctype html><title>Provider</title><form method="post"><input name="login"><button>Sign in</button></form>`);
    return;
  }
  const accountId = new URLSearchParams(await text(request)).get("login");
  if (!accounts.has(accountId)) {
    await provider.interactionFinished(request, response, { error: "access_denied", error_description: "there is no such account" });
    return;
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  if (params.scope) grant.addOIDCScope(params.scope);
  for (const resource of [params.resource ?? []].flat()) grant.addResourceScope(resource, "mcp");
  const grantId = await grant.save();
  grantsByAccount.set(accountId, [...(grantsByAccount.get(accountId) ?? []), grantId]);
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId } });
}

async function mint(Model, audience, seconds, claims) {
  const client = await provider.Client.find(options.ClientID);
  const token = new Model({ client, resourceServer: new provider.ResourceServer(audience, resourceServer(audience)) });
  overrides.set(token, { exp: Math.floor(Date.now() / 1000) + seconds, ...claims });
  return token.save();
}

const commands = {
  issuer: () => issuer,
  counts: () => counts,
  setAccount: (sub, account) => void accounts.set(sub, account),
  removeAccount: (sub) => void accounts.delete(sub),
  workloadToken: (sub, audience, seconds, claims) => mint(provider.ClientCredentials, audience, seconds, { sub, ...claims }),
  personToken: (sub, audience, seconds) => mint(provider.AccessToken, audience, seconds, claimsOf(sub)),
  async revokeGrants(sub) {
    for (const grantId of grantsByAccount.get(sub) ?? []) await adapter("Grant").destroy(grantId);
  },
  async introspect(value) {
    const { token, ends } = accessTokens.get(value) ?? {};
    const active = token && Date.now() < ends && accounts.has(token.accountId) && (await provider.Grant.find(token.grantId));
    return active ? { Subject: token.accountId, Audience: token.resourceServer?.audience, Active: true } : {};
  },
  rotateKeys(keepOld) {
    keys = [newKey(), ...(keepOld ? keys : [])];
    provider = newProvider();
  },
  async stop() {
    const closed = once(server.close(), "close");
    server.closeAllConnections();
    await closed;
  },
  start: async () => void (await once(server.listen(port, "127.0.0.1"), "listening")),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...values] = JSON.parse(line);
  process.stdout.write(JSON.stringify((await commands[name](...values)) ?? null) + "\n");
}
process.exit(0);
