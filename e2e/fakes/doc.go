// Package fakes stands in for the external services that Remit talks to. The end-to-end tests, the benchmarks and the
// demo use it.
//
// Each fake listens on loopback, and rejects what the real service would reject. The fakes share no code with the
// product, so that a mistake in the product's encoding of a protocol cannot cancel itself out.
//
//   - [Provider] is OpenAI's and Anthropic's APIs, and [ScriptedProvider] is the model behind a coding agent.
//   - [MCP] is an MCP server that can be told to misbehave.
//   - [Slack] is Slack's API, Socket Mode, and the people who click on cards.
//   - [Stripe], [Bank] and [Chain] are the other ends of the card, bank and x402 rails.
package fakes
