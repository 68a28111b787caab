// The client that the conformance suite starts for each scenario. It has the test do the work: the arguments are the
// test's address and the scenario's MCP server.
const [driver, server] = process.argv.slice(2);
const response = await fetch(driver, { method: "POST", body: new URLSearchParams({ server, scenario: process.env.MCP_CONFORMANCE_SCENARIO }) });
console.error(await response.text());
process.exit(response.ok ? 0 : 1);
