// Converts the two price data sets, pi-ai and genai-prices, to one common form.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

/** Billionths of a dollar for a million tokens, by the policy's name for each kind of token. */
export type Prices = { input: bigint } & Partial<Record<Kind, bigint>>;
export type Kind = "input" | "output" | "cache_read" | "cache_write" | "cache_write_long";

/** The prices that apply when the input is longer than a threshold. A model's first step has the threshold 0. */
export type Step = { above: number; prices: Prices };

export type Model = {
  id: string;
  window: number;
  maxOutput?: number;
  steps: Step[];
  /** The prices of service tiers, for short input. */
  tiers: Map<string, Prices>;
};

/** A policy accepts nine decimal places. Rounding to them also removes floating-point error. */
function nanos(dollars: number): bigint {
  return BigInt(dollars.toFixed(9).replace(".", ""));
}

/** Both data sets write 0, or nothing, for a price that does not apply. */
function pricesOf(dollars: Partial<Record<Kind, number>>): Prices {
  const given = Object.entries(dollars).filter(([, price]) => price);
  return { input: 0n, ...Object.fromEntries(given.map(([kind, price]) => [kind, nanos(price)])) };
}

type PiCost = { input: number; output: number; cacheRead: number; cacheWrite: number; inputTokensAbove?: number };
type PiModel = { id: string; type: string; contextWindow: number; maxTokens: number; cost: PiCost & { tiers?: PiCost[] } };

export function piAiDate(folder: string): string {
  const manifest: { generatedAt: string } = JSON.parse(readFileSync(`${folder}/pi-ai/.manifest.json`, "utf8"));
  return manifest.generatedAt.slice(0, "2000-01-01".length);
}

export function readPiAi(folder: string, provider: string): Model[] {
  const groups: Record<string, Record<string, PiModel>> = JSON.parse(readFileSync(`${folder}/pi-ai/${provider}.json`, "utf8"));
  const models = Object.values(groups).flatMap((group) => Object.values(group));
  return models.filter((model) => model.type === "chat").map((model) => ({
    id: model.id,
    window: model.contextWindow,
    maxOutput: model.maxTokens,
    steps: [model.cost, ...(model.cost.tiers ?? [])].map((cost) => ({
      above: cost.inputTokensAbove ?? 0,
      prices: pricesOf({ input: cost.input, output: cost.output, cache_read: cost.cacheRead, cache_write: cost.cacheWrite }),
    })),
    tiers: new Map(),
  }));
}

type GenaiPrice = number | { base: number; tiers: { start: number; price: number }[] };
type GenaiPrices = Record<string, GenaiPrice | undefined>;
type GenaiModel = {
  id: string;
  context_window?: number;
  prices: GenaiPrices | { prices: GenaiPrices }[];
  price_variants?: { when: { service_tier?: string }; prices: GenaiPrices }[];
};

function genaiPricesAbove(prices: GenaiPrices, tokens: number): Prices {
  const at = (price?: GenaiPrice): number | undefined =>
    typeof price === "object" ? (price.tiers.findLast((tier) => tier.start <= tokens)?.price ?? price.base) : price;
  return pricesOf({
    input: at(prices.input_mtok),
    output: at(prices.output_mtok),
    cache_read: at(prices.cache_read_mtok),
    cache_write: at(prices.cache_write_mtok),
    cache_write_long: at(prices.cache_write_1h_mtok),
  });
}

function fromGenai(model: GenaiModel): Model {
  // Where prices vary by date or by hour, the last entry is the newest price or the peak price.
  const prices = Array.isArray(model.prices) ? model.prices[model.prices.length - 1].prices : model.prices;
  const starts = Object.values(prices).flatMap((price) => (typeof price === "object" ? price.tiers.map((tier) => tier.start) : []));
  return {
    id: model.id,
    window: model.context_window ?? 0,
    steps: [...new Set([0, ...starts])].sort((a, b) => a - b).map((above) => ({ above, prices: genaiPricesAbove(prices, above) })),
    tiers: new Map((model.price_variants ?? []).map((variant) => [variant.when.service_tier ?? "", genaiPricesAbove(variant.prices, 0)])),
  };
}

export async function readGenaiPrices(folder: string, providerId: string): Promise<Model[]> {
  const library: { findProvider(options: { providerId: string }): { models: GenaiModel[] } } =
    await import(pathToFileURL(`${folder}/genai-prices.mjs`).href);
  return library.findProvider({ providerId }).models.map(fromGenai);
}
