package x402

import (
	"encoding/hex"
	"errors"
	"strings"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"
	"github.com/decred/dcrd/dcrec/secp256k1/v4/ecdsa"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Asset is the contract of a currency on one chain, with its EIP-712 domain.
type Asset policy.X402Asset

// digest returns what EIP-712 signs for a message in the asset's domain, given the message's struct hash.
func (a Asset) digest(message word) word {
	domain := hashWords(hashText("EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)"),
		hashText(a.Name), hashText(a.Version), number(a.ChainID), address(a.Address))
	return keccak([]byte{0x19, 0x01}, domain[:], message[:])
}

// Transfer is an EIP-3009 TransferWithAuthorization. Both ends of its window are exclusive.
type Transfer struct {
	From, To                       string
	Value, ValidAfter, ValidBefore uint64
	Nonce                          [32]byte
}

// hash returns the EIP-712 struct hash.
func (t Transfer) hash() word {
	return hashWords(
		hashText("TransferWithAuthorization(address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce)"),
		address(t.From), address(t.To), number(t.Value), number(t.ValidAfter), number(t.ValidBefore), t.Nonce)
}

// noncePrefix pads the 26 characters of a spend token's nonce to the 32 bytes of an EIP-3009 nonce.
const noncePrefix = "remit:"

// ChainNonce returns the EIP-3009 nonce for a spend token. The contract accepts each nonce of a payer once and logs it,
// so the chain itself enforces the token's single use, and says which token a payment belongs to.
func ChainNonce(nonce string) (w [32]byte) {
	copy(w[:], noncePrefix+nonce)
	return w
}

// Wallet signs for one address.
type Wallet struct {
	// Address is in the mixed case of EIP-55.
	Address string
	key     *secp256k1.PrivateKey
}

// OpenWallet reads a private key of 64 hex digits.
func OpenWallet(secret string) (*Wallet, error) {
	var scalar secp256k1.ModNScalar
	decoded, err := hex.DecodeString(strings.TrimPrefix(secret, "0x"))
	if err != nil || len(decoded) != len(word{}) || scalar.SetByteSlice(decoded) || scalar.IsZero() {
		return nil, errors.New("must be a wallet's private key, as 64 hex digits")
	}
	key := secp256k1.NewPrivateKey(&scalar)
	return &Wallet{Address: addressOf(key.PubKey()), key: key}, nil
}

// addressOf returns the address of a public key. As EIP-55 asks, a letter is a capital if the same hex digit of the
// hash of the lower-case address is 8 or more.
func addressOf(public *secp256k1.PublicKey) string {
	sum := keccak(public.SerializeUncompressed()[1:])
	digits := hex.AppendEncode(nil, sum[12:])
	check := keccak(digits)
	for i, digit := range digits {
		if nibble := check[i/2] << (4 * (i % 2)); digit >= 'a' && nibble >= 0x80 {
			digits[i] -= 'a' - 'A'
		}
	}
	return "0x" + string(digits)
}

// sign returns a signature in Ethereum's order: r, s and then v. It is deterministic, so a retry gets the same one.
func (w *Wallet) sign(digest word) string {
	compact := ecdsa.SignCompact(w.key, digest[:], false)
	return toHex(append(compact[1:], compact[0]))
}
