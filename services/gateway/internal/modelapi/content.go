package modelapi

import (
	"cmp"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// What is held for input that is not text.
const (
	// The most that one image comes to, on the provider's dearest model.
	openAIImageTokens, anthropicImageTokens = 50_000, 8_000
	// toolsPromptTokens is for the provider's own instructions on using tools, and builtInToolTokens for one that it defines.
	toolsPromptTokens, builtInToolTokens = 1_000, 8_000
)

// content is what a request's input holds, beyond its bytes.
type content struct {
	// extraTokens is what images and tools add, less the bytes of images.
	extraTokens int64
	images      int
	// unseen is set if the provider will add input whose size Remit does not know.
	unseen    bool
	longCache bool
	compacts  bool
	// clientTools is set if the model is offered a tool that the agent runs.
	clientTools bool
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
	p.content.unseen = p.content.unseen || p.has("conversation")
	management := p.get("context_management")
	for _, edits := range [][]*node{management.items(), management.at("edits").items()} {
		for _, edit := range edits {
			p.content.compacts = p.content.compacts || strings.HasPrefix(edit.at("type").text(), "compact")
		}
	}
}

// readParts walks messages and what they hold.
func (p *Plan) readParts(parts *node) {
	for _, part := range parts.items() {
		p.noteCache(part.at("cache_control"))
		switch kind, source := part.at("type").text(), part.at("source"); {
		case strings.Contains(kind, "audio") || strings.Contains(kind, "video") || part.at("audio").isSet():
			p.cannotMeter("audio and video", "their tokens have prices of their own")
		case kind == "image" || kind == "image_url" || kind == "input_image" || kind == "computer_screenshot":
			data := cmp.Or(source.at("data"), part.at("image_url").at("url"), part.at("image_url"))
			p.content.extraTokens += p.imageTokens() - int64(len(data.raw()))
			p.content.images++
		case kind == "document" && (source.at("type").text() == "text" || source.at("type").text() == "content"):
			p.readParts(source.at("content"))
		case kind == "document" || kind == "document_url" || kind == "file" || kind == "input_file" || isItemReference(part):
			p.content.unseen = true
		}
		p.readInlineTools(part.at("tools"))
		p.readInlineTools(part.at("tool").at("definition"))
		p.readParts(part.at("content"))
		p.readParts(part.at("output"))
	}
}

// isItemReference is true for an input item that is only the id of one which the provider has stored.
func isItemReference(item *node) bool {
	kind := item.at("type").text()
	return kind == "item_reference" || (kind == "" && item.at("id").isSet() && !item.at("role").isSet())
}

func (p *Plan) imageTokens() int64 {
	if p.API == policy.Anthropic {
		return anthropicImageTokens
	}
	return openAIImageTokens
}

func (p *Plan) noteCache(control *node) {
	ttl := control.at("ttl").text()
	p.content.longCache = p.content.longCache || (ttl != "" && ttl != "5m" && ttl != "30m")
}
