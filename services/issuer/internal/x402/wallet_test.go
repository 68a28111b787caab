package x402

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/decred/dcrd/dcrec/secp256k1/v4/ecdsa"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

func bytesOf(digits string) []byte {
	decoded, _ := hex.DecodeString(digits)
	return decoded
}

// The example in the x402 specification has a real signature, so its signer must be the payer.
func TestTheSpecificationsTransferRecoversItsPayer(t *testing.T) {
	transfer := Transfer{
		From: "0x857b06519E91e3A54538791bDbb0E22373e36b66", To: "0x209693Bc6afc0C5328bA36FaF03C514EF312287C",
		Value: 10000, ValidAfter: 1740672089, ValidBefore: 1740672154,
		Nonce: word(bytesOf("f3746613c2d920b5fdabc0856f2aeb2d4f88ee6037b8cc5d04a71a4462f13480")),
	}
	digest := Asset(policy.X402Networks["eip155:84532"]).digest(transfer.hash())
	if got := toHex(digest[:]); got != "0xf256992871671abcb27ff92885a7afa46218724e5fc0bac35d050115aa1d22e6" {
		t.Errorf("the digest is %s", got)
	}
	signature := bytesOf("1c" + // v, r and s
		"2d6a7588d6acca505cbf0d9a4a227e0c52c6c34008c8e8986a12832597641736" +
		"08a2ce6496642e377d6da8dbbf5836e9bd15092f9ecab05ded3d6293af148b57")
	if public, _, err := ecdsa.RecoverCompact(signature, digest[:]); err != nil || addressOf(public) != transfer.From {
		t.Errorf("the signer is not the payer: %v", err)
	}
	if usedTopic != "0x98de503528ee59b575ef0c0a2576a82497bfc029a5685b209e9ec333479b10a5" {
		t.Errorf("the topic is %s", usedTopic)
	}
}

func TestTheExampleInEIP712IsSignedAsPublished(t *testing.T) {
	key := hashText("cow")
	wallet, err := OpenWallet(toHex(key[:]))
	if err != nil || wallet.Address != "0xCD2a3d9F938E13CD947Ec05AbC7FE734Df8DD826" {
		t.Fatalf("the wallet is %+v: %v", wallet, err)
	}
	const personType = "Person(string name,address wallet)"
	person := func(name, account string) word {
		return hashWords(hashText(personType), hashText(name), address(account))
	}
	mail := hashWords(hashText("Mail(Person from,Person to,string contents)"+personType),
		person("Cow", wallet.Address), person("Bob", "0x"+strings.Repeat("b", 40)), hashText("Hello, Bob!"))
	digest := Asset{1, "0x" + strings.Repeat("c", 40), "Ether Mail", "1"}.digest(mail)
	if got := toHex(digest[:]); got != "0xbe609aee343fb3c4b28e1df9e632fca64fcfaede20f02e86244efddf30957bd2" {
		t.Errorf("the digest is %s", got)
	}
	const published = "0x4355c47d63924e8a72e509b65029052eb6c299d53a04e167c5775fd466751c9d" +
		"07299936d304c153f6443dfa05f40ff007d72911b6f72307f996231605b915621c"
	if got := wallet.sign(digest); got != published {
		t.Errorf("the signature is %s", got)
	}
}

func TestOnlyAPrivateKeyOpensAWallet(t *testing.T) {
	for _, secret := range []string{"", "0x1234", strings.Repeat("0", 64), strings.Repeat("f", 64), strings.Repeat("z", 64)} {
		if _, err := OpenWallet(secret); err == nil {
			t.Errorf("%q opens one", secret)
		}
	}
}
