package policy

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
)

// X402Rail pays HTTP 402 challenges from a wallet.
type X402Rail struct {
	// The chain, by its CAIP-2 id: eip155:8453 for Base, or eip155:84532 for Base Sepolia.
	Network string `json:"network"`
	// The name of the wallet's private key, never the key itself: wallet means the environment variable
	// REMIT_SECRET_WALLET.
	Credential string `json:"credential"`
	// The URL of the node from which Remit reads the wallet's transfers. It must support the block tag finalized.
	// If it has more than a host, write ${secret:NAME} here, and put the URL in that credential.
	RPCURL string `json:"rpc_url"`
	// How long a use of a token may go without a charge before Remit raises a missing_charge exception. The default is
	// 2h.
	SettlementDeadline Duration `json:"settlement_deadline,omitzero"`
	// The merchants that are paid over x402. Only the root key can add or change one.
	Payees []X402Payee `json:"payees,omitempty"`
}

// X402Payee is a merchant's address on the chain.
type X402Payee struct {
	// The id of a merchant that is listed under merchants. A merchant can be a payee of only one rail.
	MerchantID string `json:"merchant_id"`
	// The merchant's address: 0x and 40 hex digits. Remit takes only an offer that pays to it.
	PayTo string `json:"pay_to"`
}

// X402Asset identifies the contract of a currency on one chain. Name and Version are those of its EIP-712 domain.
type X402Asset struct {
	ChainID       uint64
	Address       string
	Name, Version string
}

// X402Networks holds the USDC contract of each network that Remit pays on, by CAIP-2 id. Remit signs with these values
// and never with those in a merchant's challenge, which could name any contract.
var X402Networks = map[string]X402Asset{
	"eip155:8453":  {ChainID: 8453, Address: "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913", Name: "USD Coin", Version: "2"}, // Base
	"eip155:84532": {ChainID: 84532, Address: "0x036CbD53842c5426634e7929541eC2318f3dCF7e", Name: "USDC", Version: "2"},    // Base Sepolia
}

var (
	chainNetwork = regexp.MustCompile(`^eip155:\d+$`)
	chainAddress = regexp.MustCompile(`^0x[0-9a-fA-F]{40}$`)
)

func (r *X402Rail) section() RailSection {
	section := RailSection{Rail: api.RailX402, SettlementDeadline: 2 * time.Hour}
	if r == nil {
		return section
	}
	section.setDeadline(r.SettlementDeadline)
	section.Credentials = []RailField{{"credential", r.Credential}}
	section.URLs = []RailField{{"rpc_url", r.RPCURL}}
	if !chainNetwork.MatchString(r.Network) {
		section.Errors = append(section.Errors, RailField{"network", "must be eip155: and a chain id, such as eip155:8453"})
	}
	if _, supported := X402Networks[r.Network]; !supported {
		networks := strings.Join(slices.Sorted(maps.Keys(X402Networks)), " and ")
		section.Warnings = append(section.Warnings, RailField{"network", "Remit pays on " + networks + ", so every challenge is refused"})
	}

	wallet := variablesOf(r.Credential, false, nil)
	section.bindings.add(wallet, api.UseSignsPaymentsOn, r.Network)
	section.bindings.add(wallet, api.UseReadsChainAt, origin(r.RPCURL))
	section.bindings.addAddress("rails.x402.rpc_url", r.RPCURL, false, nil)
	for i, payee := range r.Payees {
		section.Routes = append(section.Routes, Route{MerchantID: payee.MerchantID, Rail: api.RailX402, Accounts: []string{payee.PayTo}})
		section.bindings.add([]string{payee.MerchantID}, api.UsePaidAt, "x402 "+r.Network+" "+strings.ToLower(payee.PayTo))
		if !chainAddress.MatchString(payee.PayTo) {
			section.Errors = append(section.Errors, RailField{fmt.Sprintf("payees[%d].pay_to", i), "must be 0x and 40 hex digits"})
		}
	}
	return section
}
