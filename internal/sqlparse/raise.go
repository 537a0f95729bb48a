package sqlparse

import (
	"strconv"
	"strings"
	"sync"

	mysql "github.com/pingcap/tidb/pkg/parser"
	tidb "github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // The parser needs a driver, though it is given no constant.

	"github.com/mvd/mvd/internal/ast"
)

const (
	// maxDepth is DuckDB's limit on the depth of an expression.
	maxDepth  = 1000
	misplaced = "an operator or keyword in an unusual place"
)

var (
	parsers = sync.Pool{New: func() any { return mysql.New() }}

	comparisons = map[opcode.Op]string{
		opcode.EQ: "=", opcode.NE: "<>", opcode.LT: "<", opcode.LE: "<=", opcode.GT: ">", opcode.GE: ">=",
	}
	operators = map[opcode.Op]string{
		opcode.LogicAnd: "and", opcode.LogicOr: "or", opcode.Not: "not", opcode.Plus: "+", opcode.Minus: "-",
		opcode.Mul: "*", opcode.Div: "/", opcode.Mod: "%", opcode.Xor: "^", opcode.LeftShift: "||",
	}
	setOps = map[tidb.SetOprType]ast.SetOp{
		tidb.Union: {Kind: ast.Union}, tidb.UnionAll: {Kind: ast.Union, All: true},
		tidb.Except: {Kind: ast.Except}, tidb.ExceptAll: {Kind: ast.Except, All: true},
		tidb.Intersect: {Kind: ast.Intersect}, tidb.IntersectAll: {Kind: ast.Intersect, All: true},
	}
)

// buildTree returns the tree of a query, or else the construct that prevents one.
func buildTree(ts terms) (_ *ast.Select, why string) {
	if differInForeignCase(ts) {
		return nil, "names that differ only in the case of a non-ASCII letter"
	}
	var l lowering
	text := l.query(ts)
	if l.why != "" {
		return nil, l.why
	}
	p := parsers.Get().(*mysql.Parser)
	defer parsers.Put(p)
	statement, err := p.ParseOneStmt(text, "", "")
	if err != nil {
		return nil, misplaced
	}
	tree := l.raiseSelect(statement)
	if l.why != "" {
		return nil, l.why
	}
	return tree, ""
}

// markerOf returns the marker that n is, with the arguments for its holes.
func (l *lowering) markerOf(n tidb.Node) (m marker, args []tidb.ExprNode) {
	var name string
	switch n := n.(type) {
	case *tidb.ColumnNameExpr:
		name = n.Name.Name.L
	case *tidb.FuncCallExpr:
		name, args = n.FnName.L, n.Args
	case *tidb.TableSource:
		name = n.AsName.L
		if table, ok := n.Source.(*tidb.TableName); ok {
			name = table.Name.L
		}
	}
	if i, err := strconv.Atoi(strings.TrimPrefix(name, "m")); err == nil && len(args) == len(l.markers[i].holes) {
		m = l.markers[i]
	}
	return m, args
}

// raiseMarker fills the holes of the marker n and returns its node, which must be a T.
func raiseMarker[T ast.Node](l *lowering, n tidb.Node) (T, bool) {
	m, args := l.markerOf(n)
	node, ok := m.node.(T)
	if !ok {
		l.giveUp(misplaced)
		return node, false
	}
	for i, h := range m.holes {
		h.fill(args[i])
	}
	return node, true
}

func (l *lowering) raiseSelect(n tidb.Node) *ast.Select {
	s, ok := l.raiseBody(n).(*ast.Select)
	if !ok {
		l.giveUp(misplaced)
	}
	return s
}

func (l *lowering) raiseBody(n tidb.Node) ast.Body {
	switch n := n.(type) {
	case *tidb.SubqueryExpr:
		return l.raiseBody(n.Query)
	case *tidb.SetOprStmt:
		return l.raiseSetOps(n.SelectList.Selects)
	case *tidb.SelectStmt:
		body, _ := raiseMarker[ast.Body](l, n.Fields.Fields[0].Expr)
		if core, ok := body.(*ast.Core); ok && n.From != nil {
			core.From = l.raiseTable(n.From.TableRefs)
		}
		return body
	}
	l.giveUp(misplaced)
	return nil
}

// raiseSetOps groups TiDB's flat list: INTERSECT first, the others from the left.
func (l *lowering) raiseSetOps(operands []tidb.Node) ast.Body {
	var root ast.Body
	last := &root // where the operand that an INTERSECT would take is kept
	for i, n := range operands {
		s, ok := n.(*tidb.SelectStmt)
		if !ok {
			l.giveUp(misplaced)
			return nil
		}
		if i == 0 {
			root = l.raiseBody(s)
			continue
		}
		op := setOps[*s.AfterSetOperator]
		op.Right = l.raiseBody(s)
		if op.Kind == ast.Intersect {
			op.Left, *last = *last, &op
		} else {
			op.Left, root, last = root, &op, &op.Right
		}
	}
	return root
}

func (l *lowering) raiseTable(n tidb.ResultSetNode) ast.Table {
	switch n := n.(type) {
	case *tidb.TableSource:
		table, _ := raiseMarker[ast.Table](l, n)
		if derived, ok := table.(*ast.Derived); ok {
			derived.Select = l.raiseSelect(n.Source)
		}
		return table
	case *tidb.Join:
		if n.Right == nil {
			return l.raiseTable(n.Left)
		}
		join, ok := &ast.Join{Kind: ast.Cross}, true
		if n.On != nil {
			join, ok = raiseMarker[*ast.Join](l, n.On.Expr)
		}
		if ok {
			join.Left, join.Right = l.raiseTable(n.Left), l.raiseTable(n.Right)
			return join
		}
	}
	l.giveUp(misplaced)
	return nil
}

// raiseExpr never returns nil, so that its callers need not check for having given up.
func (l *lowering) raiseExpr(n tidb.ExprNode) ast.Expr {
	l.depth++
	defer func() { l.depth-- }()
	if l.depth > maxDepth {
		return l.noExpr("an expression of this depth")
	}
	switch n := n.(type) {
	case *tidb.ParenthesesExpr:
		return l.raiseExpr(n.Expr)
	case *tidb.UnaryOperationExpr:
		e := l.raiseExpr(n.V)
		if number, ok := e.(*ast.Literal); ok && number.Kind == ast.Number && n.Op == opcode.Minus {
			number.Value = strings.TrimPrefix("-"+number.Value, "--")
			return number
		}
		return op(operators[n.Op], e)
	case *tidb.BinaryOperationExpr:
		return l.raiseBinary(n)
	case *tidb.IsNullExpr:
		return negated(n.Not, op("is null", l.raiseExpr(n.Expr)))
	case *tidb.IsTruthExpr:
		e := l.raiseExpr(n.Expr)
		at := ast.At{Pos: e.Position()}
		return negated(!n.Not, op("is distinct from", &ast.Cast{At: at, Expr: e, Type: "BOOLEAN"},
			&ast.Literal{At: at, Kind: ast.Bool, Value: strconv.FormatBool(n.True != 0)}))
	case *tidb.BetweenExpr:
		if isPredicate(n.Left) || isPredicate(n.Right) {
			return l.noExpr("a chain of comparisons")
		}
		return negated(n.Not, op("between", l.raiseExprs(n.Expr, n.Left, n.Right)...))
	case *tidb.PatternInExpr:
		if n.Sel != nil {
			return negated(n.Not, l.raiseQuantified(n.Expr, "=", false, n.Sel))
		}
		return negated(n.Not, op("in", append(l.raiseExprs(n.Expr), l.raiseExprs(n.List...)...)...))
	case *tidb.CompareSubqueryExpr:
		// DuckDB binds ANY and ALL more tightly than any other comparison.
		if isComparison(n.L) || isPredicate(n.L) || comparisons[n.Op] == "" {
			return l.noExpr("a chain of comparisons")
		}
		return l.raiseQuantified(n.L, comparisons[n.Op], n.All, n.R)
	case *tidb.CaseExpr:
		return l.raiseCase(n)
	}
	e, ok := raiseMarker[ast.Expr](l, n)
	if _, infix := e.(*ast.Op); !ok || infix {
		return l.noExpr(misplaced)
	}
	return e
}

func (l *lowering) noExpr(why string) ast.Expr {
	l.giveUp(why)
	return &ast.Literal{}
}

func (l *lowering) raiseExprs(nodes ...tidb.ExprNode) []ast.Expr {
	exprs := make([]ast.Expr, len(nodes))
	for i, n := range nodes {
		exprs[i] = l.raiseExpr(n)
	}
	return exprs
}

func (l *lowering) raiseBinary(n *tidb.BinaryOperationExpr) ast.Expr {
	if left, ok := n.L.(*tidb.BinaryOperationExpr); ok && left.Op == n.Op {
		m, _ := l.markerOf(left.R)
		if infix, ok := m.node.(*ast.Op); ok {
			return l.raiseInfix(infix.Name, left.L, n.R)
		}
	}
	if name, ok := comparisons[n.Op]; ok {
		// MySQL groups these from the left; PostgreSQL does not.
		if isComparison(n.L) {
			return l.noExpr("a chain of comparisons")
		}
		return op(name, l.raiseExprs(n.L, n.R)...)
	}
	if name, ok := operators[n.Op]; ok {
		return op(name, l.raiseExprs(n.L, n.R)...)
	}
	return l.noExpr(misplaced)
}

// raiseInfix builds an operator that a marker named.
func (l *lowering) raiseInfix(name string, left, right tidb.ExprNode) ast.Expr {
	name, not := strings.CutPrefix(name, "not ")
	args := []tidb.ExprNode{left, right}
	if escaped, ok := right.(*tidb.BinaryOperationExpr); ok && escaped.Op == opcode.And && strings.HasSuffix(name, "like") {
		args = []tidb.ExprNode{left, escaped.L, escaped.R}
	}
	e := op(name, l.raiseExprs(args...)...)
	if name == "timezone" {
		return &ast.Call{At: e.At, Name: name, Args: []ast.Expr{e.Args[1], e.Args[0]}}
	}
	if name == "->" {
		return &ast.Call{At: e.At, Name: "json_extract", Args: e.Args}
	}
	return negated(not, e)
}

func (l *lowering) raiseQuantified(left tidb.ExprNode, op string, all bool, subquery tidb.ExprNode) ast.Expr {
	e := l.raiseExpr(left)
	return &ast.Quantified{At: ast.At{Pos: e.Position()}, Left: e, Op: op, All: all, Select: l.raiseSelect(subquery)}
}

func (l *lowering) raiseCase(n *tidb.CaseExpr) ast.Expr {
	c := &ast.Case{}
	for _, when := range n.WhenClauses {
		c.Whens = append(c.Whens, ast.When{Cond: l.raiseExpr(when.Expr), Then: l.raiseExpr(when.Result)})
	}
	c.Pos = c.Whens[0].Cond.Position()
	if n.Value != nil {
		c.Operand = l.raiseExpr(n.Value)
	}
	if n.ElseClause != nil {
		c.Else = l.raiseExpr(n.ElseClause)
	}
	return c
}

// isComparison reports whether n is a comparison without parentheses around it.
func isComparison(n tidb.ExprNode) bool {
	switch n := n.(type) {
	case *tidb.BinaryOperationExpr:
		return comparisons[n.Op] != "" || n.Op == opcode.NullEQ
	case *tidb.CompareSubqueryExpr:
		return true
	}
	return false
}

// isPredicate reports whether n is BETWEEN, IN, LIKE or IS NULL without parentheses around it.
func isPredicate(n tidb.ExprNode) bool {
	switch n := n.(type) {
	case *tidb.BinaryOperationExpr:
		return n.Op == opcode.Or
	case *tidb.BetweenExpr, *tidb.PatternInExpr, *tidb.IsNullExpr:
		return true
	}
	return false
}

func op(name string, args ...ast.Expr) *ast.Op {
	return &ast.Op{At: ast.At{Pos: args[0].Position()}, Name: name, Args: args}
}

func negated(not bool, e ast.Expr) ast.Expr {
	if not {
		return op("not", e)
	}
	return e
}
