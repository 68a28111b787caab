// Prints the price table. scripts/update-prices runs it with the folder of the data sets, and their packages' names.
//
// pi-ai lists the current chat models and their output caps. genai-prices adds embeddings, true context windows,
// the price of the long cache, and service tiers. A model that the two price differently is left out.
import { type Kind, type Model, type Prices, piAiDate, readGenaiPrices, readPiAi } from "./sources.mts";

type Provider = { name: string; genaiName?: string; api: "anthropic" | "openai"; baseUrl: string };

const providers: Provider[] = [
  { name: "anthropic", api: "anthropic", baseUrl: "https://api.anthropic.com" },
  { name: "cerebras", api: "openai", baseUrl: "https://api.cerebras.ai/v1" },
  { name: "deepseek", api: "openai", baseUrl: "https://api.deepseek.com/v1" },
  { name: "google", api: "openai", baseUrl: "https://generativelanguage.googleapis.com/v1beta/openai" },
  { name: "groq", api: "openai", baseUrl: "https://api.groq.com/openai/v1" },
  { name: "mistral", api: "openai", baseUrl: "https://api.mistral.ai/v1" },
  { name: "openai", api: "openai", baseUrl: "https://api.openai.com/v1" },
  { name: "xai", genaiName: "x-ai", api: "openai", baseUrl: "https://api.x.ai/v1" },
];

/** These models are left out: they bill for more than text tokens, or their data lacks the price of cache writes. */
const unsuitable = /deep-research|voxtral|-healthcare$/;
const billion = 1_000_000_000n;
const comparedKinds: Kind[] = ["input", "output", "cache_read", "cache_write"];

function decimal(nanos: bigint): string {
  return `${nanos / billion}.${String(nanos % billion).padStart(9, "0")}`.replace(/\.?0+$/, "");
}

function decimals(prices: Prices): Record<string, string> {
  return Object.fromEntries(Object.entries(prices).map(([kind, price]) => [kind, decimal(price)]));
}

function priceOf(prices: Prices, kind: Kind): bigint {
  return prices[kind] ?? prices.input;
}

/** The data sets differ by one token on where a step starts. */
function agree(a: Model, b: Model): boolean {
  return a.steps.length === b.steps.length && a.steps.every((step, i) =>
    Math.abs(step.above - b.steps[i].above) <= 1 &&
    comparedKinds.every((kind) => priceOf(step.prices, kind) === priceOf(b.steps[i].prices, kind)));
}

/** Returns each tier that multiplies all prices by one factor, rounded up. Price lists round, so 5% of error is tolerated. */
function multipliers(model: Model): Record<string, string> | undefined {
  const base = model.steps[0].prices;
  const factors: Record<string, string> = {};
  for (const name of ["flex", "priority"]) {
    const tier = model.tiers.get(name);
    if (!tier?.input) continue;
    const factor = (tier.input * billion + base.input - 1n) / base.input;
    const fits = (kind: Kind): boolean => {
      const percent = (100n * priceOf(tier, kind) * billion) / (priceOf(base, kind) * factor);
      return percent >= 95n && percent <= 105n;
    };
    if (comparedKinds.every(fits)) factors[name] = decimal(factor);
  }
  return Object.keys(factors).length > 0 ? factors : undefined;
}

/** A context window bounds a call's hold, so it must not be too small. pi-ai ends some where the price rises. */
function windowOf(model: Model, other: Model | undefined, largest: number): number {
  const isCut = model.steps.some((step) => step.above >= model.window);
  return isCut ? largest : Math.max(model.window, other?.window ?? 0);
}

function entry(provider: Provider, model: Model): object {
  const [base, ...long] = model.steps;
  return {
    catalog: `${provider.name}/${model.id}`,
    model_id: model.id,
    api: provider.api,
    base_url: provider.baseUrl,
    upstream_model: model.id,
    max_output_tokens: model.maxOutput,
    max_input_tokens: model.window,
    usd_per_million: decimals(base.prices),
    long_input: long.length > 0 ? long.map((step) => ({ above_tokens: step.above, usd_per_million: decimals(step.prices) })) : undefined,
    price_multipliers: multipliers(model),
  };
}

function whyLeftOut(model: Model, other: Model | undefined): string | undefined {
  if (unsuitable.test(model.id)) return "its prices are incomplete";
  if (model.steps.some((step) => !step.prices.input || !step.prices.output)) return "it has no price";
  if (other && !agree(model, other)) return "the data sets disagree";
  return undefined;
}

async function entriesOf(folder: string, provider: Provider): Promise<object[]> {
  const chat = readPiAi(folder, provider.name);
  const others = await readGenaiPrices(folder, provider.genaiName ?? provider.name);
  const largest = Math.max(...chat.map((model) => model.window));
  const models: Model[] = [];
  for (const model of chat) {
    const undated = model.id.replace(/-(\d{8}|\d{4}-\d\d-\d\d)$/, "");
    const other = others.find(({ id }) => id === model.id) ?? others.find(({ id }) => id === undated);
    const reason = whyLeftOut(model, other);
    if (reason) {
      console.error(`${provider.name}/${model.id} is left out: ${reason}`);
      continue;
    }
    // The tiers of a dated snapshot may cost more than those of its family.
    const tiers = other?.id === model.id ? other.tiers : model.tiers;
    models.push({ ...model, steps: (other ?? model).steps, tiers, window: windowOf(model, other, largest) });
  }
  for (const model of others.filter(({ id, window }) => /^(text-embedding-|mistral-embed)/.test(id) && window > 0)) {
    models.push({ ...model, steps: [{ above: 0, prices: { input: model.steps[0].prices.input } }] });
  }
  return models.sort((a, b) => (a.id < b.id ? -1 : 1)).map((model) => entry(provider, model));
}

const [folder, piAi, genaiPrices] = process.argv.slice(2);
const sources = [`${piAi}, by Mario Zechner, from models.dev (MIT License)`, `${genaiPrices}, by Pydantic Services Inc. (MIT License)`];
const entries = (await Promise.all(providers.map((provider) => entriesOf(folder, provider)))).flat();
// A line for each model makes an update easy to review.
console.log(`{"date": "${piAiDate(folder)}", "sources": ${JSON.stringify(sources)}, "models": [`);
console.log(entries.map((model) => JSON.stringify(model)).join(",\n"));
console.log("]}");
