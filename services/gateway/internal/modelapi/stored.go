package modelapi

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// MaxReferences bounds the stored objects that one request names, and MaxNewObjects those that one call adds to its tenant's.
const MaxReferences, MaxNewObjects = 10_000, 1_000

// objectKind says how an object comes to be stored, and so what an id that Remit has never seen means.
type objectKind int

const (
	// lastingObject is a file, a container, a conversation or the like. It can be made outside Remit,
	// so the first tenant to use it becomes its owner.
	lastingObject objectKind = iota
	// responseObject is a response, or an item that is named by its id alone. Only a model call makes one.
	responseObject
	// replayedItem is an item that is sent again with its id. The provider may not have stored it.
	replayedItem
)

// Reference is an id in a request with which the provider would load something that it has stored.
type Reference struct {
	Digest string

	kind objectKind
	// field is where the id stands, for messages.
	field string
	owner commands.StoredOwner
}

// DigestOf is the name by which Remit knows a stored object.
func DigestOf(id string) string {
	const size = 15
	sum := sha256.Sum256([]byte(id))
	return base64.RawURLEncoding.EncodeToString(sum[:size])
}

func (p *Plan) readReferences() {
	if p.Endpoint == Embeddings {
		return
	}
	seen := map[string]bool{}
	refer := func(kind objectKind, field, id string) {
		if id != "" && !seen[id] && !slices.Contains(p.Target.SharedIDs, id) {
			seen[id] = true
			p.References = append(p.References, &Reference{Digest: DigestOf(id), kind: kind, field: field})
		}
	}
	refer(responseObject, "previous_response_id", p.get("previous_response_id").text())
	refer(replayedItem, "comparison_response_id", p.get("prompt_cache_options").at("comparison_response_id").text())
	for _, item := range p.get("input").items() {
		if isItemReference(item) {
			refer(responseObject, "item_reference", item.at("id").text())
		} else if mayBeLoaded(item) {
			refer(replayedItem, "input item", item.at("id").text())
		}
	}
	eachLastingID(p.root, false, func(field, id string) { refer(lastingObject, field, id) })
	if len(p.References) > MaxReferences {
		p.Refuse(api.ReasonInvalidArguments, "Name at most %d stored objects in one request.", MaxReferences)
	}
}

// mayBeLoaded is false for an item that carries its own content, whose id the provider has no need to look up.
func mayBeLoaded(item *node) bool {
	for _, field := range []string{"role", "call_id", "encrypted_content"} {
		if item.at(field).isSet() {
			return false
		}
	}
	return true
}

// eachLastingID finds the ids of files, containers and the like in a request or an answer. Citations count only in an answer:
// a provider loads nothing for one that is sent back.
func eachLastingID(n *node, inAnswer bool, found func(field, id string)) {
	for _, item := range n.items() {
		for _, member := range item.members() {
			switch field := strings.ToLower(member.name); field {
			case "file_id", "file_ids", "container_id", "vector_store_ids":
				for _, id := range member.items() {
					found(field, id.text())
				}
			case "skill_id":
				if id := member.text(); strings.HasPrefix(id, "skill_") { // the provider's own skills have plain names
					found(field, id)
				}
			case "container", "conversation":
				if id := member.text() + member.at("id").text(); id != "auto" {
					found(field, id)
				}
				eachLastingID(member, inAnswer, found)
			case "annotations":
				if inAnswer {
					eachLastingID(member, inAnswer, found)
				}
			case "messages", "input", "system", "instructions", "content", "output", "tools", "source", "file", "environment", "skills", "input_image_mask":
				eachLastingID(member, inAnswer, found)
			}
		}
	}
}

// CheckOwners takes the owner of each of the References, in their order, and refuses what the tenant may not use.
// A tenant that has a provider key to itself may use all that the provider lets it.
func (p *Plan) CheckOwners(owners []commands.StoredOwner) {
	shared := !p.Target.CredentialPerTenant
	for i, reference := range p.References {
		reference.owner = owners[i] //nolint:gosec // there is one for each
		unknown := !reference.owner.Own && reference.kind == responseObject && len(p.policy.Tenants) > 1
		if shared && (reference.owner.Foreign || unknown) {
			p.Refuse(api.ReasonTenantNotAllowed,
				"The %s in this request is not this tenant's. Use one that this tenant has made through Remit, or send the content itself.", reference.field)
		}
	}
}

// earlierTokens bounds the input that the previous response adds. Another model may count the same text otherwise.
func (p *Plan) earlierTokens() (tokens int64, known bool) {
	if !p.has("previous_response_id") {
		return 0, true
	}
	for _, reference := range p.References {
		if owner := reference.owner; reference.field == "previous_response_id" && owner.Model == p.Model {
			return owner.Tokens, owner.Tokens > 0
		}
	}
	return 0, false
}

// storesResponse reports whether the provider keeps the answer, so that a later request can name it.
func (p *Plan) storesResponse() bool {
	return (p.Endpoint == Responses || p.Endpoint == Compact) && p.get("store").kind() != 'f'
}

// noteObjects takes the ids from an answer, or from a part of one.
func (m *Meter) noteObjects(part *node) {
	eachLastingID(part, true, func(_, id string) { m.noteObject(id, true) })
}

func (m *Meter) noteObject(id string, lasting bool) {
	if id == "" || len(m.objects) >= MaxNewObjects || slices.Contains(m.plan.Target.SharedIDs, id) || (!lasting && !m.plan.storesResponse()) {
		return
	}
	if object := (events.StoredObject{Digest: DigestOf(id), Lasting: lasting}); !slices.Contains(m.objects, object) {
		m.objects = append(m.objects, object)
	}
}

// Stored returns what the call has made at the provider, or has been the first to use.
func (m *Meter) Stored() []events.StoredObject {
	objects := slices.Clone(m.objects)
	for _, reference := range m.plan.References {
		object := events.StoredObject{Digest: reference.Digest, Lasting: true}
		objects = slices.DeleteFunc(objects, func(other events.StoredObject) bool { return other == object })
		if reference.kind == lastingObject && !reference.owner.Own && len(objects) < MaxNewObjects {
			objects = append(objects, object)
		}
	}
	if used, exact := m.totals(); exact {
		// A provider leaves earlier reasoning out of the input, and may be asked to take it in again.
		earlier, _ := m.plan.earlierTokens()
		response := DigestOf(m.ResponseID)
		if at := slices.IndexFunc(objects, func(object events.StoredObject) bool { return object.Digest == response }); at >= 0 {
			objects[at].Tokens = max(used.allInput(), earlier) + used.OutputTokens
		}
	}
	return objects
}
