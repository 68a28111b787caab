package policy

// X402Asset is a token's contract, with its EIP-712 domain.
type X402Asset struct {
	ChainID       uint64
	Address       string
	Name, Version string
}

// X402Networks has the USDC contract on each network that Remit pays on. Nothing of it is ever taken from a merchant.
var X402Networks = map[string]X402Asset{
	"eip155:8453":  {8453, "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913", "USD Coin", "2"},
	"eip155:84532": {84532, "0x036CbD53842c5426634e7929541eC2318f3dCF7e", "USDC", "2"},
}
