package transform

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"github.com/sluice/sluice/engine/record"
)

// compiler turns expr-lang's syntax tree into terms. That library's own machine is not used: it
// lets integers wrap round, divides through floats, fails on null and allocates for each value.
type compiler struct {
	*program
	source []rune
}

func (p *program) compile(source string) (err error) {
	tree, err := parser.Parse(source)
	if err == nil {
		p.root, err = compiler{p, []rune(source)}.term(tree.Node)
	}
	return err
}

func (c compiler) term(node ast.Node) (term, error) {
	t, err := c.build(node)
	if err != nil {
		return t, err
	}
	return fold(t)
}

func (c compiler) terms(nodes ...ast.Node) (terms []term, err error) {
	terms = make([]term, len(nodes))
	for i := 0; i < len(nodes) && err == nil; i++ {
		terms[i], err = c.term(nodes[i])
	}
	return terms, err
}

func (c compiler) build(node ast.Node) (term, error) {
	switch n := node.(type) {
	case *ast.NilNode:
		return nilTerm, nil
	case *ast.BoolNode:
		return literal(record.Bool, truth(n.Value)), nil
	case *ast.StringNode:
		return literal(record.String, value{text: []byte(strings.ToValidUTF8(n.Value, ""))}), nil
	case *ast.IntegerNode:
		return literal(record.Int64, value{number: exact{small: int64(n.Value)}}), nil
	case *ast.FloatNode:
		// The node holds a float; the digits are in the source.
		written := string(c.source[n.Location().From:n.Location().To])
		number, p := parseExact([]byte(strings.ReplaceAll(written, "_", "")))
		if p != nil {
			return term{}, p
		}
		return literal(record.Number, value{number: number}), nil
	case *ast.IdentifierNode:
		if n.Value == "null" && c.schema.Index(n.Value) < 0 {
			return nilTerm, nil
		}
		return c.column(columnNamed(c.schema, n.Value))
	case *ast.MemberNode:
		if n.Node.String() == "$env" {
			return c.quotedColumn(n.Property)
		}
		return term{}, fmt.Errorf("%s: a value has no members; for a name with a dot write column('a.b'), and take nested fields out in the reader", n)
	case *ast.UnaryNode:
		return c.unary(n)
	case *ast.BinaryNode:
		if n.Operator == "in" {
			return c.in(n)
		}
		operands, err := c.terms(n.Left, n.Right)
		if err != nil {
			return term{}, err
		}
		return c.operate(n.Operator, operands[0], operands[1])
	case *ast.ConditionalNode:
		return c.conditional(n)
	case *ast.BuiltinNode:
		return c.function(n.Name, n.Arguments)
	case *ast.CallNode:
		return c.function(n.Callee.String(), n.Arguments)
	}
	return term{}, fmt.Errorf("%s is not supported; use columns, literals, operators and functions such as substr", node)
}

func (c compiler) column(index int, err error) (term, error) {
	if err != nil {
		return term{}, err
	}
	return c.input(index, termKind(c.schema[index].Type.Kind))
}

func (c compiler) quotedColumn(node ast.Node) (term, error) {
	switch n := node.(type) {
	case *ast.StringNode:
		return c.column(columnNamed(c.schema, n.Value))
	case *ast.IntegerNode:
		return c.column(columnAt(c.schema, n.Value))
	}
	return term{}, errors.New("column takes a name in quotes, or a position from 0")
}

func (c compiler) function(name string, arguments []ast.Node) (term, error) {
	if name == "column" && len(arguments) == 1 {
		return c.quotedColumn(arguments[0])
	}
	if err := checkCall(name, len(arguments)); err != nil {
		return term{}, err
	}
	args, err := c.terms(arguments...)
	if err != nil {
		return term{}, err
	}
	return c.call(name, args)
}

func (c compiler) unary(n *ast.UnaryNode) (term, error) {
	a, err := c.term(n.Node)
	switch {
	case err != nil:
		return a, err
	case n.Operator == "!" || n.Operator == "not":
		return not(a), expect(record.Bool, n.Operator, a)
	}
	return c.operate(n.Operator, literal(record.Int64, value{}), a)
}

func (c compiler) in(n *ast.BinaryNode) (term, error) {
	if bounds, ok := n.Right.(*ast.BinaryNode); ok && bounds.Operator == ".." {
		return c.term(&ast.BinaryNode{
			Operator: "&&",
			Left:     &ast.BinaryNode{Operator: ">=", Left: n.Left, Right: bounds.Left},
			Right:    &ast.BinaryNode{Operator: "<=", Left: n.Left, Right: bounds.Right},
		})
	}
	list, ok := n.Right.(*ast.ArrayNode)
	if !ok {
		return term{}, errors.New("in takes a list such as ['a', 'b'] or a range such as 1..9; for text use contains")
	}
	operands, err := c.terms(append([]ast.Node{n.Left}, list.Nodes...)...)
	found := literal(record.Bool, truth(false))
	for i := 1; i < len(operands) && err == nil; i++ {
		var equal term
		equal, err = c.operate("==", operands[0], operands[i])
		found = logic(found, equal, true)
	}
	return found, err
}

func (c compiler) conditional(n *ast.ConditionalNode) (term, error) {
	parts, err := c.terms(n.Cond, n.Exp1, n.Exp2)
	if err != nil {
		return term{}, err
	}
	condition := parts[0]
	yes, no, err := c.unify(parts[1], parts[2])
	return term{yes.kind, condition.constant && yes.constant && no.constant, func(f *frame, v *value) {
		if condition.eval(f, v); v.isTrue() {
			yes.eval(f, v)
		} else {
			no.eval(f, v)
		}
	}}, cmp.Or(expect(record.Bool, "a condition", condition), err)
}
