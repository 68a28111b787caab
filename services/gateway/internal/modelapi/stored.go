package modelapi

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

// All tenants of a model may share one account at the provider, where any of them could load what another has stored,
// given its id. So Remit records which tenant owns each id, and checks the ids in every request.

const (
	// MaxReferences limits the stored objects that one request names.
	//remit:limit Models | count | Stored ids named in one request
	MaxReferences = 10_000
	// MaxNewObjects limits the stored objects that one call records as its tenant's.
	//remit:limit Models | count | New stored ids remembered from one call | Further ones are not remembered
	MaxNewObjects = 1_000
	// digestBytes is how much of an id's SHA-256 is kept. Digests are in the log, so it must not change.
	digestBytes = 15
)

// objectKind says how an object comes to be stored, which decides what to do with an id that Remit has never seen.
type objectKind int

const (
	// resource is a file, a container, a conversation or the like. It can be created outside Remit, so the first tenant
	// to use it becomes its owner. In events it is marked as Lasting.
	resource objectKind = iota
	// storedResponse is a response, or an item that is named by its id alone. Only a model call creates one, so an
	// unknown id is refused where tenants share an account.
	storedResponse
	// replayedItem is an item that is sent again together with its id. The provider may not have stored it, so an
	// unknown id is allowed.
	replayedItem
)

// Reference is an id in a request by which the provider would load something that it has stored.
type Reference struct {
	// Digest is DigestOf the id.
	Digest string

	kind objectKind
	// field names the place of the id in the request, for messages.
	field string
	owner commands.StoredOwner
}

// DigestOf returns the hash by which Remit knows a stored object. The provider's id itself stays out of the log.
func DigestOf(id string) string {

	sum := sha256.Sum256([]byte(id))
	return base64.RawURLEncoding.EncodeToString(sum[:digestBytes])
}

func (p *Plan) readReferences() {
	if p.isEmbeddings() {
		return
	}
	seen := map[string]bool{}
	refer := func(kind objectKind, field, id string) {
		if id != "" && !seen[id] && !slices.Contains(p.Target.SharedIDs, id) {
			seen[id] = true
			p.References = append(p.References, &Reference{Digest: DigestOf(id), kind: kind, field: field})
		}
	}
	refer(storedResponse, "previous_response_id", p.Get("previous_response_id").Text())
	refer(replayedItem, "comparison_response_id", p.Get("prompt_cache_options").Get("comparison_response_id").Text())
	for _, item := range p.Get("input").Items() {
		if isItemReference(item) {
			refer(storedResponse, "item_reference", item.Get("id").Text())
		} else if mayBeLoaded(item) {
			refer(replayedItem, "input item", item.Get("id").Text())
		}
	}
	eachResourceID(p.root, false, func(field, id string) { refer(resource, field, id) })
	if len(p.References) > MaxReferences {
		p.Refuse(api.ReasonInvalidArguments, "Name at most %d stored objects in one request.", MaxReferences)
	}
}

// mayBeLoaded reports whether the provider might look an item up by its id. It has no need to for one that carries its
// own content.
func mayBeLoaded(item *jsondoc.Node) bool {
	for _, field := range []string{"role", "call_id", "encrypted_content"} {
		if item.Get(field).IsSet() {
			return false
		}
	}
	return true
}

// eachResourceID calls found for the id of each resource in a request or a response. Citations count only in a
// response, because the provider loads nothing for a citation that is sent back to it.
func eachResourceID(n *jsondoc.Node, inResponse bool, found func(field, id string)) {
	for _, item := range n.Items() {
		for _, member := range item.Members() {
			switch field := strings.ToLower(member.Name()); field {
			case "file_id", "file_ids", "container_id", "vector_store_ids":
				for _, id := range member.Items() {
					found(field, id.Text())
				}
			case "skill_id":
				if id := member.Text(); strings.HasPrefix(id, "skill_") { // The provider's built-in skills have plain names.
					found(field, id)
				}
			case "container", "conversation":
				if id := member.Text() + member.Get("id").Text(); id != "auto" {
					found(field, id)
				}
				eachResourceID(member, inResponse, found)
			case "annotations":
				if inResponse {
					eachResourceID(member, inResponse, found)
				}
			case "messages", "input", "system", "instructions", "content", "output", "tools",
				"source", "file", "environment", "skills", "input_image_mask":
				eachResourceID(member, inResponse, found)
			}
		}
	}
}

// CheckOwners takes the owner of each of the References, in their order, and refuses the request if the tenant may not
// use one. A tenant with a provider key of its own is refused nothing, because the provider keeps it apart from others.
func (p *Plan) CheckOwners(owners []commands.StoredOwner) {
	shared := !p.Target.CredentialPerTenant
	for i, reference := range p.References {
		reference.owner = owners[i]
		unknown := !reference.owner.Own && reference.kind == storedResponse && len(p.policy.Tenants) > 1
		if shared && (reference.owner.Foreign || unknown) {
			p.Refuse(api.ReasonTenantNotAllowed,
				"The %s in this request is not this tenant's. Use one that this tenant has made through Remit, or send the content itself.", reference.field)
		}
	}
}

// previousResponseTokens bounds the input that previous_response_id adds. The bound is known only for a response of the
// same model, because another model may split the same text into more tokens.
func (p *Plan) previousResponseTokens() (tokens int64, known bool) {
	if !p.Has("previous_response_id") {
		return 0, true
	}
	for _, reference := range p.References {
		if owner := reference.owner; reference.field == "previous_response_id" && owner.Model == p.Model {
			return owner.Tokens, owner.Tokens > 0
		}
	}
	return 0, false
}

// storesResponse reports whether the provider keeps this call's response, so that a later request can name it.
func (p *Plan) storesResponse() bool {
	return p.StoresResponses && p.Get("store").Kind() != 'f'
}

// ReadResources records the ids of the files, containers and other resources in a response, or in a part of one.
func (m *Meter) ReadResources(part *jsondoc.Node) {
	eachResourceID(part, true, func(_, id string) { m.addObject(id, true) })
}

// addObject records an id from the response as the tenant's. An id that is not a resource's counts only if the provider
// stores the response.
func (m *Meter) addObject(id string, isResource bool) {
	if id == "" || len(m.objects) >= MaxNewObjects || slices.Contains(m.plan.Target.SharedIDs, id) {
		return
	}
	if !isResource && !m.plan.storesResponse() {
		return
	}
	if object := (events.StoredObject{Digest: DigestOf(id), Lasting: isResource}); !slices.Contains(m.objects, object) {
		m.objects = append(m.objects, object)
	}
}

// Stored returns the objects that the call has created at the provider, or has been the first to use. The response's
// own entry has its size in tokens, which bounds the input of a request that continues it.
func (m *Meter) Stored() []events.StoredObject {
	objects := slices.Clone(m.objects)
	for _, reference := range m.plan.References {
		object := events.StoredObject{Digest: reference.Digest, Lasting: true}
		objects = slices.DeleteFunc(objects, func(other events.StoredObject) bool { return other == object })
		if reference.kind == resource && !reference.owner.Own && len(objects) < MaxNewObjects {
			objects = append(objects, object)
		}
	}
	if used, exact := m.totals(); exact {
		// The reported input leaves out earlier reasoning, but a later request may ask the provider to include it again.
		previous, _ := m.plan.previousResponseTokens()
		response := DigestOf(m.ResponseID)
		if at := slices.IndexFunc(objects, func(object events.StoredObject) bool { return object.Digest == response }); at >= 0 {
			objects[at].Tokens = max(used.allInput(), previous) + used.OutputTokens
		}
	}
	return objects
}
