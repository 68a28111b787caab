package modelapi

import (
	"cmp"
	"strings"

	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

// The provider adds input of its own to a request that offers tools. These are the tokens held for that.
const (
	// toolsPromptTokens covers the provider's instructions on how to use tools.
	toolsPromptTokens = 1_000
	// builtInToolTokens covers the definition of one tool that the provider supplies, such as a text editor.
	builtInToolTokens = 8_000
)

// content is what the plan has learnt about a request's input, apart from its size in bytes.
type content struct {
	// extraTokens corrects the bound of one token for each byte: it adds the tokens of images and tools, and subtracts
	// the bytes of the images.
	extraTokens int64
	images      int
	// hasHiddenInput is set if the provider will add input of a size that Remit cannot know, such as a file's text.
	hasHiddenInput bool
	// longCache is set if the request asks for a long-lived prompt cache, whose writes cost more.
	longCache bool
	// compacts is set if the provider may summarize the conversation first, in a run of the model of its own.
	compacts bool
	// clientTools is set if the model is offered a tool that the agent runs.
	clientTools bool
}

func (p *Plan) readContent() {
	if p.isEmbeddings() {
		return
	}
	for _, field := range []string{"messages", "input", "system", "instructions"} {
		p.readParts(p.Get(field))
	}
	p.readCacheControl(p.Get("cache_control"))
	p.readCacheControl(p.Get("prompt_cache_options"))
	p.content.hasHiddenInput = p.content.hasHiddenInput || p.Has("conversation")
	management := p.Get("context_management")
	for _, edits := range [][]*jsondoc.Node{management.Items(), management.Get("edits").Items()} {
		for _, edit := range edits {
			p.content.compacts = p.content.compacts || strings.HasPrefix(edit.Get("type").Text(), "compact")
		}
	}
}

// readParts walks a list of messages or content parts, and everything nested in them.
func (p *Plan) readParts(parts *jsondoc.Node) {
	for _, part := range parts.Items() {
		p.readCacheControl(part.Get("cache_control"))
		kind := part.Get("type").Text()
		source := part.Get("source")
		switch {
		case strings.Contains(kind, "audio") || strings.Contains(kind, "video") || part.Get("audio").IsSet():
			p.cannotMeter("audio and video", "their tokens have prices of their own")
		case kind == "image" || kind == "image_url" || kind == "input_image" || kind == "computer_screenshot":
			data := cmp.Or(source.Get("data"), part.Get("image_url").Get("url"), part.Get("image_url"))
			p.content.extraTokens += p.conventions.MaxImageTokens - int64(len(data.Raw()))
			p.content.images++
		case kind == "document" && (source.Get("type").Text() == "text" || source.Get("type").Text() == "content"):
			p.readParts(source.Get("content"))
		case kind == "document" || kind == "document_url" || kind == "file" || kind == "input_file" || isItemReference(part):
			p.content.hasHiddenInput = true
		}
		p.readInlineTools(part.Get("tools"))
		p.readInlineTools(part.Get("tool").Get("definition"))
		p.readParts(part.Get("content"))
		p.readParts(part.Get("output"))
	}
}

// isItemReference reports whether an input item is only the id of an item that the provider has stored.
func isItemReference(item *jsondoc.Node) bool {
	kind := item.Get("type").Text()
	return kind == "item_reference" || (kind == "" && item.Get("id").IsSet() && !item.Get("role").IsSet())
}

// readCacheControl takes any lifetime but the providers' short ones for a long one.
func (p *Plan) readCacheControl(control *jsondoc.Node) {
	ttl := control.Get("ttl").Text()
	p.content.longCache = p.content.longCache || (ttl != "" && ttl != "5m" && ttl != "30m")
}
