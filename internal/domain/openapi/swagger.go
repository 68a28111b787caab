package openapi

import (
	"maps"
	"slices"

	"github.com/remit-gateway/remit/internal/domain/apirequest"
)

// upgradeInputs gives the parameters of a Swagger 2.0 operation the form that they have in OpenAPI 3.
func (s *Spec) upgradeInputs(op *operation, listed []object) (parameters []object, body object) {
	var media object
	fields, encoding := object{}, object{}
	var required []any
	defaultType := apirequest.MediaJSON
	for _, old := range listed {
		name := asText(old["name"])
		switch parameter := upgradeParameter(old); asText(old["in"]) {
		case "body":
			media = object{"schema": old["schema"]}
			body = object{"required": old["required"], "description": old["description"]}
		case "formData":
			fields[name], encoding[name] = parameter["schema"], parameter
			if isTrue(old["required"]) {
				required = append(required, name)
			}
			media = object{"schema": object{"type": "object", "properties": fields, "required": required}, "encoding": encoding}
			body = object{}
			defaultType = apirequest.MediaForm
		default:
			parameters = append(parameters, parameter)
		}
	}
	if body == nil {
		return parameters, nil
	}
	consumes := asList(op.fields["consumes"])
	if consumes == nil {
		consumes = asList(s.root["consumes"])
	}
	// A form is never JSON, whatever the rest of the API consumes.
	isUsable := func(mediaType any) bool {
		return defaultType == apirequest.MediaJSON || !apirequest.IsJSON(asText(mediaType))
	}
	if !slices.ContainsFunc(consumes, isUsable) {
		consumes = []any{defaultType}
	}
	content := object{}
	for _, mediaType := range consumes {
		if isUsable(mediaType) {
			content[asText(mediaType)] = media
		}
	}
	body["content"] = content
	return parameters, body
}

// collectionStyles gives the style of each collectionFormat that has one, other than the default.
var collectionStyles = map[string]string{"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}

// upgradeParameter moves a parameter's own keywords into a schema.
func upgradeParameter(old object) object {
	parameter := maps.Clone(old)
	if old == nil || old["schema"] != nil {
		return parameter
	}
	parameter["schema"] = old
	if old["type"] == "array" {
		format := asText(old["collectionFormat"])
		parameter["style"] = collectionStyles[format]
		parameter["explode"] = format == "multi"
	}
	return parameter
}

// swaggerURL returns the address of a Swagger 2.0 API, which is relative if the description names no host.
func (s *Spec) swaggerURL() string {
	host, basePath := asText(s.root["host"]), asText(s.root["basePath"])
	schemes := asList(s.root["schemes"])
	offers := func(scheme string) bool {
		return slices.ContainsFunc(schemes, func(listed any) bool { return asText(listed) == scheme })
	}
	switch {
	case host == "":
		return basePath
	case offers("http") && !offers("https"):
		return "http://" + host + basePath
	default:
		return "https://" + host + basePath
	}
}
