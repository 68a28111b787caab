package policyfile

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/pricetable"
)

// suppliedByCatalog lists the required fields that a model with a catalog may leave out.
var suppliedByCatalog = []string{"model_id", "api", "usd_per_million", "usd_per_million.input"}

// isSupplied reports whether a required field is left out of a model that names a catalog, so that the price table will
// supply it.
func (f *findings) isSupplied(field fieldPath) bool {
	for _, name := range suppliedByCatalog {
		if model, found := strings.CutSuffix(string(field), "."+name); found && f.isWritten(fieldPath(model).field("catalog")) {
			return fieldPath(model).parent() == "models" && !f.isWritten(field)
		}
	}
	return false
}

// isWritten reports whether the file has a key at the path, even one without a value.
func (f *findings) isWritten(at fieldPath) bool { return f.lines[at] != 0 }

// resolver completes models from the price table.
type resolver struct {
	errs, warnings *findings
}

// resolve fills in the fields that a model leaves out, and then clears its catalog field. The stored policy thus never
// depends on the price table, and means the same to a release that has other prices.
func (r resolver) resolve(at fieldPath, model *policy.Model) {
	if !r.errs.isWritten(at.field("catalog")) {
		return
	}
	listed := pricetable.BuiltIn().Find(model.Catalog)
	if listed == nil {
		r.reportUnknown(at, model.Catalog)
		return
	}
	if model.Cloud != "" {
		listed = r.atCloud(at, model, listed)
	}
	written := func(field string) bool { return r.errs.isWritten(at.field(field)) }
	inherit(&model.ModelID, listed.ModelID, written("model_id"))
	inherit(&model.API, listed.API, model.API != "")
	inherit(&model.BaseURL, listed.BaseURL, written("base_url"))
	inherit(&model.UpstreamModel, listed.UpstreamModel, model.UpstreamModel != "")
	inherit(&model.MaxInputTokens, listed.MaxInputTokens, model.MaxInputTokens != 0)
	inherit(&model.MaxOutputTokens, listed.MaxOutputTokens, written("max_output_tokens"))
	if model.API != listed.API && !written("base_url") {
		r.errs.addf(at.field("api"), "must be %s for %s, unless you also give a base_url", listed.API, listed.Catalog)
	}
	if !written("base_url") && model.Credential == "" && model.Cloud == "" {
		r.warnings.addf(at.field("credential"), "is left out, so the proxy calls %s without a key", model.BaseURL)
	}
	r.resolvePrices(at, model, listed)
	inheritMultipliers(model, listed)
	model.Catalog = ""
}

func (r resolver) reportUnknown(at fieldPath, name string) {
	var near string
	if len(r.errs.list) < MaxFindings {
		near = nearMatches(name)
	}
	r.errs.addf(at.field("catalog"),
		"%.80q is not in the price table%s; see `remit prices`, or write api and usd_per_million in place of catalog", name, near)
	r.errs.suppress(at)
}

// inherit sets a field to the table's value, unless the file has set it.
func inherit[T any](field *T, listed T, written bool) {
	if !written {
		*field = listed
	}
}

// price points to one optional field of a policy.Prices, and has that field's name in the file.
type price struct {
	name   string
	amount **api.USD
}

// optionalPrices returns all prices except that of input, which is required.
func optionalPrices(p *policy.Prices) []price {
	return []price{
		{"output", &p.Output},
		{"cache_read", &p.CacheRead},
		{"cache_write", &p.CacheWrite},
		{"cache_write_long", &p.CacheWriteLong},
	}
}

// resolvePrices takes each price that is left out from the table. It does not scale the table's prices to fit one that
// the policy has changed, so it warns when the result mixes the two.
func (r resolver) resolvePrices(at fieldPath, model, listed *policy.Model) {
	own := model.USDPerMillion // a copy of the prices as the file has them
	base := &model.USDPerMillion
	var inherited []string
	inherit(&base.Input, listed.USDPerMillion.Input, r.errs.isWritten(at.field("usd_per_million.input")))
	fromTable := optionalPrices(&listed.USDPerMillion)
	for i, price := range optionalPrices(base) {
		if *price.amount == nil && *fromTable[i].amount != nil {
			*price.amount = *fromTable[i].amount
			inherited = append(inherited, price.name)
		}
	}
	// Providers derive their cache prices from the input price, so the table's are doubtful only if that was changed.
	if base.Input == listed.USDPerMillion.Input {
		inherited = nil
	}
	isChanged := !reflect.DeepEqual(*base, listed.USDPerMillion)
	if model.LongInput == nil && listed.LongInput != nil {
		model.LongInput = atLeast(listed.LongInput, own)
		inherited = append(inherited, "long_input")
	}
	if isChanged && inherited != nil {
		r.warnings.addf(at.field("usd_per_million"),
			"differs from the price table, which still supplies %s; write these too if yours differ", strings.Join(inherited, ", "))
	}
}

// atLeast returns a copy of the table's prices for long input, each raised to at least the policy's own price for short
// input.
func atLeast(listed []policy.LongInputPrices, own policy.Prices) []policy.LongInputPrices {
	raised := slices.Clone(listed)
	floors := optionalPrices(&own)
	for i := range raised {
		prices := &raised[i].USDPerMillion
		prices.Input = max(prices.Input, own.Input)
		for j, price := range optionalPrices(prices) {
			if floor := *floors[j].amount; floor != nil && (*price.amount == nil || **price.amount < *floor) {
				*price.amount = floor
			}
		}
	}
	return raised
}

// inheritMultipliers adds the table's price multipliers to the policy's own, which take precedence. A policy that
// writes an empty map gets none.
func inheritMultipliers(model, listed *policy.Model) {
	own := model.PriceMultipliers
	if len(listed.PriceMultipliers) == 0 || (own != nil && len(own) == 0) {
		return
	}
	model.PriceMultipliers = maps.Clone(listed.PriceMultipliers)
	if _, hasFast := own["fast"]; hasFast && model.API == policy.OpenAI {
		delete(model.PriceMultipliers, "priority") // OpenAI has both names for one tier
	}
	maps.Copy(model.PriceMultipliers, own)
}

// nearMatches suggests the names in the table that are most like an unknown one, with or without their provider.
func nearMatches(name string) string {
	const maxMatches, maxNameBytes = 3, 80
	if name == "" || len(name) > maxNameBytes {
		return ""
	}
	name = strings.ToLower(name)
	distances := map[string]int{}
	for _, model := range pricetable.BuiltIn().Models {
		distance := min(levenshtein.ComputeDistance(name, model.Catalog), levenshtein.ComputeDistance(name, model.ModelID))
		if distance <= len(name)/2 {
			distances[model.Catalog] = distance
		}
	}
	// Of two names that are equally near, the one that sorts last comes first, because it is likely the newer model.
	names := slices.SortedFunc(maps.Keys(distances), func(a, b string) int {
		return cmp.Or(distances[a]-distances[b], strings.Compare(b, a))
	})
	if len(names) == 0 {
		return ""
	}
	return " (the nearest are " + strings.Join(names[:min(len(names), maxMatches)], ", ") + ")"
}
