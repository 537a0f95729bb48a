package sqlparse

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/token"
)

var frameUnits = []string{"ROWS", "RANGE", "GROUPS"}

// call lowers name(args) and the clauses that follow it.
func (l *lowering) call(ts terms) string {
	name, args, rest := ts[0], terms(ts[1].Inner), ts[2:]
	c := &ast.Call{At: ast.At{Pos: name.Pos}, Name: name.Lower()}
	switch {
	case name.Kind == token.Quoted:
		return l.giveUp("a function's name in quotes")
	case name.Is("cast", "try_cast"):
		l.expectEnd(rest)
		value, typ := args.cut("as")
		typ.trim("as")
		return l.cast(name.Pos, l.expr(value), typ, name.Is("try_cast"))
	case name.Is("exists"):
		l.expectEnd(rest)
		e := &ast.Exists{At: c.At}
		return l.mark(e, l.queryHole(&e.Select, args))
	case name.Is("columns", "unnest"):
		return l.giveUp("the function " + c.Name)
	}

	var holes []hole
	c.IgnoreNulls = !args.trimEnd("respect", "nulls") && args.trimEnd("ignore", "nulls")
	c.Distinct = !args.trim("all") && args.trim("distinct")
	args, order := args.cut("order")
	if rest.trim("within", "group") {
		l.expectEnd(order)
		c.WithinGroup, order, rest = true, rest[0].Inner, rest[1:]
	}
	if c.Star = name.Is("count") && !c.Distinct && len(args) == 1 && args[0].Is("*"); !c.Star {
		holes = l.listHoles(&c.Args, plainArguments(c, args), l.expr)
	}
	if order.trim("order", "by") {
		holes = append(holes, l.orderHoles(&c.OrderBy, order)...)
	} else if len(order) > 0 || c.WithinGroup {
		return l.unknown(order)
	}
	if rest.trim("filter") {
		condition := terms(rest[0].Inner)
		condition.trim("where")
		holes, rest = append(holes, l.exprHole(&c.Filter, condition)), rest[1:]
	}
	if rest.trim("over") {
		c.Over = &ast.Window{}
		if rest[0].Is("(") {
			rest = rest[0].Inner
		}
		holes = append(holes, l.windowHoles(c.Over, rest)...)
	}
	return l.mark(c, holes...)
}

// plainArguments returns a call's arguments. If they are written with keywords,
// it renames c to the plain function that takes them.
func plainArguments(c *ast.Call, args terms) []terms {
	head, from := args.cut("from")
	hasFrom := from.trim("from")
	switch c.Name {
	case "extract":
		if hasFrom && len(head) == 1 && (head[0].Kind == token.Word || head[0].Kind == token.String) {
			c.Name = "date_part"
			return []terms{{constant(token.String, head[0].Lower(), head[0].Pos)}, from}
		}
	case "position":
		if needle, text := args.cut("in"); text.trim("in") {
			c.Name = "strpos"
			return []terms{text, needle}
		}
	case "substring":
		if start, length := from.cut("for"); length.trim("for") {
			return []terms{head, start, length}
		} else if hasFrom {
			return []terms{head, start}
		}
	case "trim":
		if head.trim("leading") {
			c.Name = "ltrim"
		} else if head.trim("trailing") {
			c.Name = "rtrim"
		} else {
			head.trim("both")
		}
		if hasFrom {
			return append([]terms{from}, head.split()...)
		}
		return head.split()
	}
	return args.split()
}

// nameWindows records the definitions of a WINDOW clause.
func (l *lowering) nameWindows(clause terms) {
	l.windows = map[string]terms{}
	for _, part := range clause.split() {
		if _, repeated := l.windows[part.at(0).Lower()]; repeated || len(part) != 3 || !part.has(1, "as", "(") {
			l.unknown(part)
			return
		}
		l.windows[part[0].Lower()] = l.expandWindow(part[2].Inner)
	}
}

// expandWindow replaces the name that a window may begin with by its definition.
func (l *lowering) expandWindow(ts terms) terms {
	if !ts.at(0).IsIdentifier() || ts[0].Is("partition") || ts[0].Is(frameUnits...) {
		return ts
	}
	base, ok := l.windows[ts[0].Lower()]
	if !ok || len(base) > maxSteps/100 {
		l.unknown(ts)
		return nil
	}
	return slices.Concat(base, ts[1:])
}

func (l *lowering) windowHoles(w *ast.Window, ts terms) []hole {
	var holes []hole
	ts = l.expandWindow(ts)
	// A unit is no reserved word, so it starts the frame only where no operand is due.
	var frame terms
	for i, t := range ts {
		if before := ts.at(i - 1); t.Is(frameUnits...) && !before.Is("by") && (before.Kind != token.Symbol || before.Close != "") {
			ts, frame = ts[:i], ts[i:]
			break
		}
	}
	partition, order := ts.cut("order")
	if partition.trim("partition", "by") {
		holes = l.listHoles(&w.PartitionBy, l.nonEmpty(partition), l.expr)
	} else {
		l.expectEnd(partition)
	}
	if order.trim("order", "by") {
		holes = append(holes, l.orderHoles(&w.OrderBy, order)...)
	} else {
		l.expectEnd(order)
	}
	if len(frame) == 0 {
		return holes
	}
	unit := frameUnits[slices.IndexFunc(frameUnits, func(unit string) bool { return frame.trim(unit) })]
	w.Frame = &ast.Frame{Unit: unit, End: ast.Bound{Kind: ast.CurrentRow}}
	if frame.find(0, "exclude") < len(frame) {
		l.giveUp("EXCLUDE in a window frame")
	}
	if !frame.trim("between") {
		if frame.find(0, "and") < len(frame) {
			l.giveUp("a window frame with AND but no BETWEEN")
		}
		return append(holes, l.boundHoles(&w.Frame.Start, frame)...)
	}
	start, end := frame.cut("and")
	end.trim("and")
	return slices.Concat(holes, l.boundHoles(&w.Frame.Start, start), l.boundHoles(&w.Frame.End, end))
}

func (l *lowering) boundHoles(b *ast.Bound, ts terms) []hole {
	switch {
	case ts.trim("unbounded", "preceding"):
		b.Kind = ast.UnboundedPreceding
	case ts.trim("unbounded", "following"):
		b.Kind = ast.UnboundedFollowing
	case ts.trim("current", "row"):
		b.Kind = ast.CurrentRow
	case ts.trimEnd("preceding"):
		b.Kind = ast.Preceding
		return []hole{l.exprHole(&b.Offset, ts)}
	case ts.trimEnd("following"):
		b.Kind = ast.Following
		return []hole{l.exprHole(&b.Offset, ts)}
	default:
		l.unknown(ts)
	}
	l.expectEnd(ts)
	return nil
}
