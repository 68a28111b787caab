package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/apirequest"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// addBody adds the inputs of a request body, which may be nil.
func (b *builder) addBody(body object) {
	content := asObject(body["content"])
	if len(content) == 0 {
		return
	}
	listed, sent := chooseMediaType(content)
	media := asObject(content[listed])
	b.contentType = sent
	switch sent {
	case "":
		b.fail(b.explainUnsupported(content))
	case apirequest.MediaForm:
		b.addForm(media)
	default:
		b.addJSON(media["schema"], body)
	}
}

// chooseMediaType returns the type in a body's content that suits Remit best, and the Content-Type to send for it. Both are
// "" if none does.
func chooseMediaType(content object) (listed, sent string) {
	for _, sendAs := range []func(mediaType string) (string, bool){
		func(mediaType string) (string, bool) {
			return mediaType, strings.Split(mediaType, ";")[0] == apirequest.MediaJSON
		},
		func(mediaType string) (string, bool) { return mediaType, apirequest.IsJSON(mediaType) },
		func(mediaType string) (string, bool) {
			return apirequest.MediaForm, strings.HasPrefix(mediaType, apirequest.MediaForm)
		},
		func(mediaType string) (string, bool) {
			return apirequest.MediaJSON, mediaType == "*/*" || mediaType == "application/*+json"
		},
	} {
		for _, mediaType := range sortedKeys(content) {
			if sent, suits := sendAs(strings.ToLower(mediaType)); suits {
				return mediaType, sent
			}
		}
	}
	return "", ""
}

func (b *builder) explainUnsupported(content object) error {
	for _, media := range content {
		schema := b.merge(asObject(media)["schema"])
		if b.isFile(schema) || slices.ContainsFunc(slices.Collect(maps.Values(asObject(schema["properties"]))), b.isFile) {
			return errFile
		}
	}
	return fmt.Errorf("its body is %.200s, and only JSON and %s are supported", strings.Join(sortedKeys(content), " or "), apirequest.MediaForm)
}

// isFile reports whether a schema is that of a file, or of a list of files.
func (b *builder) isFile(schema any) bool {
	merged := b.withoutNull(schema)
	if merged["items"] != nil {
		merged = b.merge(merged["items"])
	}
	return merged["type"] == "file" || merged["format"] == "binary" || merged["contentMediaType"] == "application/octet-stream"
}

// addJSON makes each field of a JSON body an argument. A body that is more than a fixed set of fields is one argument.
func (b *builder) addJSON(source any, body object) {
	if b.isFile(source) {
		b.fail(errFile)
	}
	schema := b.withoutReadOnly(b.merge(source))
	if !isPlainObject(schema) {
		whole := &input{in: asWholeBody, name: "body", schema: b.convert(source, 0), required: isTrue(body["required"])}
		b.convertKeyword(whole.schema, "description", body["description"], 0)
		b.inputs = append(b.inputs, whole)
		return
	}
	for name, required := range fieldsOf(schema) {
		if err := apirequest.CheckParameter(name); err != nil {
			b.leaveOut("a field of the body", required, err)
			continue
		}
		b.inputs = append(b.inputs, &input{in: inBody, name: name, schema: b.convert(asObject(schema["properties"])[name], 0), required: required})
	}
}

// isPlainObject reports whether a merged schema says no more than which fields an object has.
func isPlainObject(schema object) bool {
	for _, keyword := range strings.Fields(`allOf anyOf oneOf not if enum const patternProperties propertyNames dependentSchemas
		dependentRequired minProperties maxProperties`) {
		if schema[keyword] != nil {
			return false
		}
	}
	others, isOpen := schema["additionalProperties"]
	properties := asObject(schema["properties"])
	_, hasEmptyName := properties[""]
	return isObjectSchema(schema) && len(properties) > 0 && !hasEmptyName && (!isOpen || others == false)
}

// fieldsOf yields the fields of an object's schema and whether each is required, with the required ones first.
func fieldsOf(schema object) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		required := asList(schema["required"])
		for _, name := range required {
			if !yield(asText(name), true) {
				return
			}
		}
		for _, name := range sortedKeys(asObject(schema["properties"])) {
			if !slices.Contains(required, any(name)) && !yield(name, false) {
				return
			}
		}
	}
}

func (b *builder) addForm(media object) {
	schema := b.withoutReadOnly(b.withoutNull(media["schema"]))
	properties := asObject(schema["properties"])
	if len(properties) == 0 && schema["additionalProperties"] != false {
		b.fail(errors.New("its form declares no fields"))
	}
	for name, required := range fieldsOf(schema) {
		field := b.withoutNull(properties[name])
		if b.isFile(field) {
			b.fail(errFile)
		}
		stated := asObject(asObject(media["encoding"])[name])
		encoding, err := encodingOf(inBody, stated)
		if err := cmp.Or(err, apirequest.CheckParameter(name)); err != nil {
			b.leaveOut(fmt.Sprintf("the field %.100q", name), required, err)
			continue
		}
		// Without a style, a field goes by its content type, which is JSON for an object.
		hasStyle := stated["style"] != nil || stated["explode"] != nil
		if !hasStyle && (isObjectSchema(field) || apirequest.IsJSON(asText(stated["contentType"]))) {
			encoding.Style = policy.StyleJSON
		}
		b.addText(&input{in: inBody, name: name, required: required, encoding: encoding}, field)
	}
}
