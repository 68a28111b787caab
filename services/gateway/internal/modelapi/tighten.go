package modelapi

import (
	"hash/maphash"
	"slices"
)

const (
	// smallInputTokens is a bound that is not worth tightening.
	smallInputTokens = 1000
	// A provider's count is an estimate, so one part in countMarginShare is added to it, and countMarginTokens more.
	countMarginShare, countMarginTokens = 50, 64
)

// CanTighten reports whether a count could lower the bound on the input. None foresees what a hosted tool will add.
func (p *Plan) CanTighten() bool {
	return p.Obstacle == nil && p.Hosted == nil && p.Endpoint != Embeddings && p.InputTokens() > smallInputTokens
}

// IsTightened reports whether a count or an earlier request has bounded the input.
func (p *Plan) IsTightened() bool { return p.countedInput > 0 }

func (p *Plan) tighten(tokens int64) {
	if p.countedInput == 0 || tokens < p.countedInput {
		p.countedInput = tokens
	}
}

// CountBody is the request that asks the endpoint's Counter for this request's input tokens.
func (p *Plan) CountBody() []byte {
	body := []byte(`{"model":` + quote(upstreamName(p.Target)))
	for _, member := range p.root.members() {
		if member.name != "model" && member.isSet() && slices.Contains(p.Counter.known, member.name) {
			body = append(body, ","+quote(member.name)+":"...)
			body = append(body, member.raw()...)
		}
	}
	return append(body, '}')
}

// TightenByCount takes the Counter's answer to CountBody, if that has a count. Fields that the Counter does not take
// are added at a token for each byte.
func (p *Plan) TightenByCount(answer []byte) {
	root, _ := parse(answer) // what is not JSON has no count
	tokens := root.at("input_tokens").count()
	if tokens < 1 {
		return
	}
	tokens += tokens/countMarginShare + countMarginTokens
	for _, member := range p.root.members() {
		if !slices.Contains(p.Counter.known, member.name) {
			tokens += int64(len(member.raw()))
		}
	}
	p.tighten(tokens)
}

// Prefix stands for a request as far as one of its messages. Two requests with an equal Hash are the same up to there.
type Prefix struct {
	Hash uint64
	// laterBytes is the size of the messages that come after it.
	laterBytes int64
}

// Prefixes returns one for each message, the whole request first. A request has none if its size does not bound its input.
func (p *Plan) Prefixes(hasher Hasher) []Prefix {
	conversation := p.conversation()
	if p.content.unseen || p.content.images > 0 || p.content.compacts || p.Fallbacks != nil || p.References != nil || conversation == nil {
		return nil
	}
	var hash maphash.Hash
	hash.SetSeed(hasher.seed)
	for _, member := range p.root.members() {
		if member != conversation && !slices.Contains(p.outputCaps, member.name) {
			_, _ = hash.WriteString(member.name) // it never fails
			_, _ = hash.Write(member.raw())
		}
	}
	var prefixes []Prefix
	for _, message := range conversation.items() {
		_, _ = hash.Write(message.raw())
		prefixes = append(prefixes, Prefix{hash.Sum64(), int64(conversation.end - message.end)})
	}
	slices.Reverse(prefixes)
	return prefixes
}

// TightenByPrefix takes the input tokens that a provider has reported for an earlier request, which this one begins with.
func (p *Plan) TightenByPrefix(prefix Prefix, tokens int64) { p.tighten(tokens + prefix.laterBytes) }
