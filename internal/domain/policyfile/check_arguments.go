package policyfile

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// checkToolArguments checks a tool's input_schema, and that the schema declares every argument that the tool's other
// fields name.
func (c *checker) checkToolArguments(at fieldPath, tool *policy.Tool) {
	rules := c.Tools[tool.ToolID]
	if rules.Tool != tool {
		return // the id is listed twice, which has been reported
	}
	if tool.InputSchema != nil {
		if _, err := rules.Schema(); err != nil {
			c.addf(at.field("input_schema"), "is not a valid JSON Schema: %.500v", err)
		}
		var schema any
		if json.Unmarshal(tool.InputSchema, &schema) == nil {
			c.checkKeywords(at.field("input_schema"), schema)
		}
	}
	each(at.field("conditions"), tool.Conditions, func(at fieldPath, condition *policy.Condition) {
		if expression := c.checkExpression(at.field("require"), condition.Require); expression != nil {
			c.checkReads(at.field("require"), rules, expression.Reads...)
		}
	})
	if approval := rules.Approval; approval != nil && approval.When != "" {
		if expression, err := c.Expression(approval.When); err == nil {
			c.checkReads(at.field("approval_policy"), rules, expression.Reads...)
		}
	}
	for _, match := range policy.Placeholder.FindAllStringSubmatch(tool.Summary, -1) {
		c.checkReads(at.field("summary"), rules, strings.Split(match[1], "."))
	}
	for i, name := range tool.VisibleArguments {
		c.checkReads(at.field("visible_arguments").item(i), rules, []string{name})
	}
	for i, name := range tool.EditableArguments {
		c.checkReads(at.field("editable_arguments").item(i), rules, []string{name})
	}
}

// checkExpression compiles a CEL condition. If that fails, it reports the error and returns nil.
func (c *checker) checkExpression(at fieldPath, source string) *policy.Expression {
	expression, err := c.Expression(source)
	if err != nil {
		c.addf(at, "is not a valid condition: %v", err)
		return nil
	}
	return expression
}

// checkReads reports the first of some argument paths that the tool's schema does not declare.
func (c *checker) checkReads(at fieldPath, tool *policy.ToolRules, paths ...[]string) {
	for _, path := range paths {
		if key, declared, lacks := lacksArgument(tool, path); lacks {
			c.addf(at, "names the argument %q, which the input_schema of %s lacks%s", key, tool.ToolID, hint(key, declared))
			return
		}
	}
}

// lacksArgument is policy.Schema.Lacks for a tool. A tool without a valid schema lacks nothing.
func lacksArgument(tool *policy.ToolRules, path []string) (key string, declared []string, lacks bool) {
	if tool.InputSchema == nil {
		return "", nil, false
	}
	schema, err := tool.Schema()
	if err != nil {
		return "", nil, false
	}
	return schema.Lacks(path)
}

// checkReadsOfAny checks the arguments of a rule that applies to several tools. For each id or pattern in the list, at
// least one of the tools that it matches must declare each argument.
func (c *checker) checkReadsOfAny(at fieldPath, patterns []string, paths [][]string) {
	if len(patterns) == 0 {
		patterns = []string{"*"}
	}
	for _, pattern := range patterns {
		matched := toolsMatching(c.Policy, pattern)
		rulesOf := func(index int) *policy.ToolRules { return c.Tools[c.Document.Tools[index].ToolID] }
		for _, path := range paths {
			declares := func(index int) bool {
				_, _, lacks := lacksArgument(rulesOf(index), path)
				return !lacks
			}
			if len(matched) > 0 && !slices.ContainsFunc(matched, declares) {
				c.checkReads(at, rulesOf(matched[0]), path)
				break
			}
		}
	}
}

// The keywords of JSON Schema: those whose value is a schema or a list of schemas, those whose value maps names to
// schemas, and all of them.
var (
	keywordsOfSchemas = strings.Fields(`allOf anyOf oneOf not if then else items prefixItems additionalItems contains
		additionalProperties propertyNames unevaluatedItems unevaluatedProperties contentSchema`)
	keywordsOfNamedSchemas = strings.Fields(`properties patternProperties dependentSchemas $defs definitions`)
	keywords               = slices.Concat(keywordsOfSchemas, keywordsOfNamedSchemas, strings.Fields(`type enum const required
		minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength pattern format minItems maxItems uniqueItems
		minContains maxContains minProperties maxProperties dependentRequired dependencies $ref $schema $id id $anchor $comment
		$dynamicRef $dynamicAnchor title description default examples example deprecated readOnly writeOnly
		contentEncoding contentMediaType`))
)

// checkKeywords reports keywords that look misspelled. JSON Schema ignores an unknown keyword, so its rule would
// silently not be enforced.
func (c *checker) checkKeywords(at fieldPath, schema any) {
	switch schema := schema.(type) {
	case []any:
		for i, item := range schema {
			c.checkKeywords(at.item(i), item)
		}
	case map[string]any:
		for _, keyword := range slices.Sorted(maps.Keys(schema)) {
			here := at.field(keyword)
			switch named, _ := schema[keyword].(map[string]any); {
			case slices.Contains(keywordsOfSchemas, keyword):
				c.checkKeywords(here, schema[keyword])
			case slices.Contains(keywordsOfNamedSchemas, keyword):
				for _, name := range slices.Sorted(maps.Keys(named)) {
					c.checkKeywords(here.field(name), named[name])
				}
			case !slices.Contains(keywords, keyword) && !strings.HasPrefix(keyword, "x-") && closest(keyword, keywords) != "":
				c.addf(here, "is not a JSON Schema keyword, and would not be enforced%s", hint(keyword, keywords))
			}
		}
	}
}
