package modelapi

import (
	"cmp"
	"strings"

	"github.com/remit-gateway/remit/internal/policy"
)

// What is held for input that is not text. A token of text is at least a byte, so the body's size bounds the rest.
const (
	defaultContextTokens = 1_000_000
	// The most that one image comes to, on the provider's dearest model.
	openAIImageTokens, anthropicImageTokens = 50_000, 8_000
	// toolsPromptTokens is for the provider's own instructions on using tools, and builtInToolTokens for one that it defines.
	toolsPromptTokens, builtInToolTokens = 1_000, 8_000
)

// content is what a request's input holds, beyond its bytes.
type content struct {
	// extraTokens is what images and tools add, less the bytes of images.
	extraTokens int64
	// unseen is set if the provider will add input that the request does not show.
	unseen    bool
	longCache bool
	compacts  bool
}

func (p *Plan) readContent() {
	if p.Endpoint == Embeddings {
		return
	}
	for _, field := range []string{"messages", "input", "system", "instructions"} {
		p.readParts(p.get(field))
	}
	p.noteCache(p.get("cache_control"))
	p.noteCache(p.get("prompt_cache_options"))
	p.content.unseen = p.content.unseen || p.has("previous_response_id") || p.has("conversation")
	management := p.get("context_management")
	for _, edit := range append(management.items(), management.at("edits").items()...) {
		p.content.compacts = p.content.compacts || strings.HasPrefix(edit.at("type").text(), "compact")
	}
}

// readParts walks messages and what they hold. It keeps out of tools' arguments, which are the agent's own data.
func (p *Plan) readParts(parts node) {
	for _, part := range parts.items() {
		if _, failed := part.value.(unreadable); failed {
			p.cannotMeter("this input", "it holds a number that is too large")
		}
		p.noteCache(part.at("cache_control"))
		switch kind, source := part.at("type").text(), part.at("source"); {
		case strings.Contains(kind, "audio") || strings.Contains(kind, "video") || part.at("audio").value != nil:
			p.cannotMeter("audio and video", "their tokens have prices of their own")
		case kind == "image" || kind == "image_url" || kind == "input_image" || kind == "computer_screenshot":
			data := cmp.Or(source.at("data").text(), part.at("image_url").text(), part.at("image_url").at("url").text())
			p.content.extraTokens += p.imageTokens() - int64(len(data))
		case kind == "document" && (source.at("type").text() == "text" || source.at("type").text() == "content"):
			p.readParts(source.at("content"))
		case kind == "document" || kind == "file" || kind == "input_file" || kind == "item_reference",
			kind == "" && part.at("id").value != nil && part.at("role").value == nil:
			p.content.unseen = true
		}
		p.readInlineTools(part.at("tools"))
		p.readInlineTools(part.at("tool").at("definition"))
		p.readParts(part.at("content"))
		p.readParts(part.at("output"))
	}
}

func (p *Plan) imageTokens() int64 {
	if p.API == policy.Anthropic {
		return anthropicImageTokens
	}
	return openAIImageTokens
}

func (p *Plan) noteCache(control node) {
	ttl := control.at("ttl").text()
	p.content.longCache = p.content.longCache || (ttl != "" && ttl != "5m" && ttl != "30m")
}

// inputBound is the most input that one pass of a model can be billed for.
func (p *Plan) inputBound(model *policy.Model) int64 {
	context := cmp.Or(model.MaxInputTokens, defaultContextTokens)
	switch seen := int64(p.size) + p.content.extraTokens; {
	case p.Endpoint == Embeddings: // a batch is not bound by the context
		return seen
	case p.content.unseen:
		return context
	case model.MaxInputTokens == 0:
		return min(seen, max(context, int64(p.size)))
	default:
		return min(seen, context)
	}
}
