package x402

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// exactScheme is the one scheme that Remit pays in.
const exactScheme = "exact"

// Offer is one of the ways to pay that a challenge accepts.
type Offer struct {
	// raw is the offer as the server wrote it, which the payment must echo unchanged.
	raw jsontext.Value
	// networks holds each network on which some parser would take the offer to be of the scheme exact.
	networks []string
	// ambiguous is true if a member that Remit judges is written twice, or in another letter case.
	ambiguous bool

	// price is 0 if no EIP-3009 transfer can pay the offer, or if a member that Remit judges has no valid value.
	price int64
	// name and version are those of the asset's EIP-712 domain, if the offer states them.
	asset, payTo, name, version string
	// timeoutSeconds is nil if the offer has no maxTimeoutSeconds.
	timeoutSeconds *float64
}

// readOffer reads an entry of accepts. It never fails, because an offer that Remit cannot pay must not spoil the others.
func readOffer(raw jsontext.Value) Offer {
	offer := Offer{raw: raw}
	terms := membersOf(raw)
	if !slices.Contains(terms.texts("scheme"), exactScheme) {
		return offer
	}
	extra := membersOf(terms.get("extra"))
	offer.networks = terms.texts("network")
	offer.ambiguous = terms.isAmbiguous("scheme", "network", "asset", "payTo", "amount", "maxTimeoutSeconds", "extra") ||
		extra.isAmbiguous("name", "version", "assetTransferMethod")

	var amount, method string
	isWellTyped := terms.read("asset", &offer.asset) && terms.read("payTo", &offer.payTo) && terms.read("amount", &amount) &&
		terms.read("maxTimeoutSeconds", &offer.timeoutSeconds) &&
		extra.read("name", &offer.name) && extra.read("version", &offer.version) && extra.read("assetTransferMethod", &method)
	leavesTime := offer.timeoutSeconds == nil || *offer.timeoutSeconds >= 1
	if isWellTyped && leavesTime && (method == "" || method == "eip3009") {
		// A malformed amount parses as 0, and one that is too large as the largest int64, which is above any ceiling.
		price, _ := strconv.ParseUint(amount, 10, 63)
		offer.price = int64(price)
	}
	return offer
}

// isOn reports whether the offer is of the scheme exact on a network. Remit judges no other.
func (o *Offer) isOn(network string) bool { return slices.Contains(o.networks, network) }

// isIn reports whether the offer asks for an asset. An offer may leave out the name and the version of the asset's
// EIP-712 domain, but may not state others.
func (o *Offer) isIn(asset Asset) bool {
	return strings.EqualFold(o.asset, asset.Address) && (o.name == "" || o.name == asset.Name) && (o.version == "" || o.version == asset.Version)
}

// validBefore returns the Unix time at which a signature that is made now must end: after the offer's timeout, or with
// its token if that is sooner.
func (o *Offer) validBefore(now, tokenEnd time.Time) int64 {
	seconds := tokenEnd.Unix() - now.Unix()
	if o.timeoutSeconds != nil && *o.timeoutSeconds < float64(seconds) {
		seconds = int64(*o.timeoutSeconds)
	}
	return now.Unix() + seconds
}
