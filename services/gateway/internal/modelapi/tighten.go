package modelapi

import (
	"hash/maphash"
	"slices"

	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

// One token for each byte is a safe bound on the input, but is usually several times too high. When a hold at that bound
// does not fit a budget, the proxy tightens the bound with a count from the provider: either a free count of this
// request, or the usage of an earlier request that this one extends.

const (
	// smallInputTokens is the bound up to which tightening is not worth the effort.
	smallInputTokens = 1000
	// A provider's count is an estimate, so a margin is added to it: count/countMarginDivisor + countMarginTokens.
	countMarginDivisor = 50
	countMarginTokens  = 64
)

// CanTighten reports whether a count could lower the bound on the input. It cannot if there are hosted tools, because
// no count includes the input that they will add.
func (p *Plan) CanTighten() bool {
	return p.Obstacle == nil && p.Hosted == nil && !p.isEmbeddings() && p.InputTokens() > smallInputTokens
}

// IsTightened reports whether a count or an earlier request has bounded the input.
func (p *Plan) IsTightened() bool { return p.countedInput > 0 }

func (p *Plan) tighten(tokens int64) {
	if p.countedInput == 0 || tokens < p.countedInput {
		p.countedInput = tokens
	}
}

// CountBody returns the body that asks the endpoint's Counter for this request's input tokens.
func (p *Plan) CountBody() []byte {
	body := []byte(`{"model":` + jsondoc.Quote(upstreamName(p.Target)))
	for _, member := range p.root.Members() {
		if member.Name() != "model" && member.IsSet() && slices.Contains(p.Counter.KnownFields, member.Name()) {
			body = append(body, ","+jsondoc.Quote(member.Name())+":"...)
			body = append(body, member.Raw()...)
		}
	}
	return append(body, '}')
}

// TightenByCount takes the Counter's response to CountBody, and ignores one that has no count. The fields that the
// Counter was not sent are added at one token for each byte.
func (p *Plan) TightenByCount(response []byte) {
	root, _ := jsondoc.Parse(response) // A nil root has no count.
	tokens := root.Get("input_tokens").Int()
	if tokens < 1 {
		return
	}
	tokens += tokens/countMarginDivisor + countMarginTokens
	for _, member := range p.root.Members() {
		if !slices.Contains(p.Counter.KnownFields, member.Name()) {
			tokens += int64(len(member.Raw()))
		}
	}
	p.tighten(tokens)
}

// Prefix identifies a request up to and including one of its messages. Two requests with an equal Hash are the same up
// to that message, apart from their output caps.
type Prefix struct {
	Hash uint64
	// laterBytes is the size of the messages after that one.
	laterBytes int64
}

// Prefixes returns a prefix for each message, longest first. It returns none for a request whose input tokens do not
// follow from its text alone.
func (p *Plan) Prefixes(hasher Hasher) []Prefix {
	conversation := p.conversation()
	onlyText := !p.content.hasHiddenInput && p.content.images == 0 && p.References == nil
	if !onlyText || p.content.compacts || p.Fallbacks != nil || conversation == nil {
		return nil
	}
	var hash maphash.Hash
	hash.SetSeed(hasher.seed)
	for _, member := range p.root.Members() {
		if member != conversation && !slices.Contains(p.OutputCaps, member.Name()) {
			_, _ = hash.WriteString(member.Name()) // Writing to a hash never fails.
			_, _ = hash.Write(member.Raw())
		}
	}
	var prefixes []Prefix
	for _, message := range conversation.Items() {
		_, _ = hash.Write(message.Raw())
		prefixes = append(prefixes, Prefix{hash.Sum64(), int64(conversation.End() - message.End())})
	}
	slices.Reverse(prefixes)
	return prefixes
}

// TightenByPrefix takes the input tokens that the provider reported for an earlier request, which is a prefix of this
// one.
func (p *Plan) TightenByPrefix(prefix Prefix, tokens int64) { p.tighten(tokens + prefix.laterBytes) }
