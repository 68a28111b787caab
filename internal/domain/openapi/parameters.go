package openapi

import (
	"errors"
	"fmt"
	"slices"

	"github.com/remit-gateway/remit/internal/domain/apirequest"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// addParameters adds the inputs of the path, in its order, and then those of the query and the headers.
func (b *builder) addParameters(parameters []object) {
	for _, name := range apirequest.Placeholders(b.op.path) {
		if b.has(inPath, name) {
			continue
		}
		parameter := object{"name": name, "in": inPath, "schema": object{"type": "string"}} // people forget to declare them
		if at := slices.IndexFunc(parameters, func(listed object) bool { return parameterKey(listed) == parameterKey(parameter) }); at >= 0 {
			parameter = parameters[at]
		}
		b.addParameter(parameter)
	}
	for _, parameter := range parameters {
		if parameter["in"] != inPath {
			b.addParameter(parameter)
		}
	}
}

func (b *builder) has(place, name string) bool {
	return slices.ContainsFunc(b.inputs, func(in *input) bool { return in.in == place && in.name == name })
}

func (b *builder) addParameter(parameter object) {
	in := &input{in: asText(parameter["in"]), name: asText(parameter["name"])}
	in.required = in.in == inPath || isTrue(parameter["required"])
	if in.in == inHeader && b.isSetByRemit(in.name) {
		return
	}
	schema := b.withoutNull(parameter["schema"])
	err := b.checkPlace(in)
	if err == nil {
		in.encoding, err = encodingOf(in.in, parameter)
	}
	for mediaType, media := range asObject(parameter["content"]) { // it has one entry
		schema = b.withoutNull(asObject(media)["schema"])
		if apirequest.IsJSON(mediaType) {
			in.encoding = policy.Encoding{Style: policy.StyleJSON}
		}
	}
	if err != nil {
		b.leaveOut(fmt.Sprintf("the %s parameter %.100q", in.in, in.name), in.required, err)
		return
	}
	if parameter["description"] != nil {
		schema["description"] = parameter["description"]
	}
	b.addText(in, schema)
}

// isSetByRemit reports whether a header is one that OpenAPI says to ignore as a parameter, or carries the API's key.
func (b *builder) isSetByRemit(header string) bool {
	isSame := func(other string) bool { return apirequest.SameHeader(header, other) }
	return slices.ContainsFunc([]string{"Accept", "Content-Type", "Authorization", b.authHeader}, isSame)
}

func (b *builder) checkPlace(in *input) error {
	switch {
	case in.name == "":
		return errors.New("it has no name")
	case in.in == inHeader:
		return apirequest.CheckHeader(in.name, b.authHeader)
	case in.in == inQuery || in.in == inPath:
		return apirequest.CheckParameter(in.name)
	default:
		return errors.New("only the path, the query and headers can be sent as parameters")
	}
}

// encodingOf returns the style and explode of a parameter or of a form's field, without what is the default.
func encodingOf(place string, fields object) (encoding policy.Encoding, err error) {
	usual := policy.StyleSimple
	if place == inQuery || place == inBody {
		usual = policy.StyleForm
	}
	style := policy.Style(asText(fields["style"]))
	switch {
	case style == "":
		style = usual
	case !slices.Contains(style.Choices(), string(style)):
		return encoding, fmt.Errorf("the style %.40q is not supported", style)
	case style != usual:
		encoding.Style = style
	}
	explodes := isTrue(fields["explode"])
	if fields["explode"] != nil && explodes != (style == policy.StyleForm) && style != policy.StyleDeepObject {
		encoding.Explode = &explodes
	}
	return encoding, nil
}

// addText adds an input that is sent as text, with its merged schema. The properties of an object that is exploded into
// a query or a form each become an argument, so that a call cannot make up the names of parameters.
func (b *builder) addText(in *input, schema object) {
	isExploded := (in.in == inQuery || in.in == inBody) && in.encoding == policy.Encoding{}
	if !isExploded || !isObjectSchema(schema) {
		in.schema = b.convertMerged(schema, 0)
		b.inputs = append(b.inputs, in)
		return
	}
	schema = b.withoutReadOnly(schema)
	properties := asObject(schema["properties"])
	if len(properties) == 0 {
		b.leaveOut(fmt.Sprintf("the parameter %.100q", in.name), in.required, errors.New("it is an object that declares no properties"))
	}
	for _, name := range sortedKeys(properties) {
		if b.has(in.in, name) {
			continue
		}
		b.inputs = append(b.inputs, &input{
			in:       in.in,
			name:     name,
			schema:   b.convertMerged(b.withoutNull(properties[name]), 0),
			required: in.required && slices.Contains(asList(schema["required"]), any(name)),
		})
	}
}
