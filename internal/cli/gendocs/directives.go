package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"strings"
)

// limitDirective begins a line of a constant's doc comment that puts the constant on the page of limits. It is followed
// by "SECTION | UNIT | DESCRIPTION", and by "| WHAT HAPPENS PAST IT" if that is not a plain refusal. The sections are in
// limitSections, and the units in formatFigure. A constant that limits several things has one line for each.
const limitDirective = "//remit:limit"

// findLimits returns the limits of the module in the folder root, in the order of their packages, files and lines. It
// reports every directive that is malformed or misplaced.
func findLimits(root string) ([]limit, error) {
	source, err := loadSource(root)
	if err != nil {
		return nil, err
	}
	var limits []limit
	var problems []error
	for _, pkg := range source.packages {
		for _, file := range pkg.files {
			for _, found := range directivesIn(file) {
				row, err := found.evaluate(source.check(pkg))
				if err != nil {
					problems = append(problems, fmt.Errorf("%s: %w", source.positions.Position(found.comment.Pos()), err))
				}
				limits = append(limits, row)
			}
		}
	}
	return limits, errors.Join(problems...)
}

// directive is one comment that begins with limitDirective.
type directive struct {
	comment *ast.Comment
	// name is the package-level name that the comment documents, or "" if there is not exactly one.
	name string
}

func directivesIn(file *ast.File) []directive {
	names := documentedNames(file)
	var directives []directive
	for _, group := range file.Comments {
		for _, comment := range group.List {
			if strings.HasPrefix(comment.Text, limitDirective) {
				directives = append(directives, directive{comment: comment, name: names[group]})
			}
		}
	}
	return directives
}

// documentedNames maps the doc comment of each package-level constant or variable that is declared alone to its name.
func documentedNames(file *ast.File) map[*ast.CommentGroup]string {
	names := map[*ast.CommentGroup]string{}
	for _, declaration := range file.Decls {
		group, ok := declaration.(*ast.GenDecl)
		if !ok {
			continue
		}
		for _, spec := range group.Specs {
			value, ok := spec.(*ast.ValueSpec)
			if !ok || len(value.Names) != 1 {
				continue
			}
			// Without parentheses, the parser attaches the comment to the whole declaration.
			doc := group.Doc
			if group.Lparen.IsValid() {
				doc = value.Doc
			}
			names[doc] = value.Names[0].Name
		}
	}
	return names
}

// evaluate looks up the directive's constant in its package, and returns its row.
func (d directive) evaluate(pkg *types.Package) (limit, error) {
	declared, ok := pkg.Scope().Lookup(d.name).(*types.Const)
	if !ok {
		return limit{}, errors.New("the directive must be directly above one package-level constant")
	}
	value, exact := constant.Int64Val(constant.ToInt(declared.Val()))
	if !exact || value <= 0 {
		return limit{}, fmt.Errorf("%s must be a positive integer that depends only on this module, math and time", d.name)
	}
	var typeName string
	if named, ok := types.Unalias(declared.Type()).(*types.Named); ok {
		typeName = named.Obj().Name()
	}
	return parseLimit(strings.TrimPrefix(d.comment.Text, limitDirective), value, typeName)
}
