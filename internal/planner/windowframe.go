package planner

import (
	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/vector"
	"github.com/mvd/mvd/internal/window"
)

var (
	frameUnits = map[string]window.Unit{"ROWS": window.Rows, "GROUPS": window.Groups, "RANGE": window.Range}
	boundKinds = map[ast.BoundKind]window.BoundKind{
		ast.UnboundedPreceding: window.First, ast.Preceding: window.Preceding, ast.CurrentRow: window.Current,
		ast.Following: window.Following, ast.UnboundedFollowing: window.Last,
	}
)

// frame gives call its frame, which is nil if none is written.
func (c clause) frame(call *windowCall, written *ast.Frame, order []sortTerm) (err error) {
	f := &call.Frame
	if *f = window.Running; written != nil {
		f.Unit = frameUnits[written.Unit]
		if f.Start, err = c.bound(call, written.Start, order); err != nil {
			return err
		}
		if f.End, err = c.bound(call, written.End, order); err != nil {
			return err
		}
	}
	if len(order) == 0 && f.Unit != window.Rows {
		// Every row is a peer of every other.
		if f.Start.Kind == window.Current {
			f.Start.Kind = window.First
		}
		if f.End.Kind == window.Current {
			f.End.Kind = window.Last
		}
	}
	if f.Start.Kind == window.First && f.End.Kind == window.Last {
		*f = window.Whole
	}
	return nil
}

func (c clause) bound(call *windowCall, written ast.Bound, order []sortTerm) (window.Bound, error) {
	b := window.Bound{Kind: boundKinds[written.Kind]}
	if written.Offset == nil {
		return b, nil
	}
	refusal := unsupported("the frame bound %s %s", ast.Format(written.Offset), written.Kind)
	offset, err := c.bind(written.Offset)
	if constant, ok := offset.(*expr.Const); err != nil || !ok || constant.IsNull() {
		return b, refusal
	}
	if call.Frame.Unit != window.Range {
		var ok bool
		if b.Offset, ok = integerOf(offset); !ok || b.Offset < 0 {
			return b, refusal
		}
		return b, nil
	}
	if len(order) != 1 {
		return b, refusal
	}
	key, value, err := moved(order[0], offset, b.Kind == window.Preceding)
	if err != nil {
		return b, refusal
	}
	b.Key, b.Value = len(call.args), len(call.args)+1
	call.args = append(call.args, key, value)
	return b, nil
}

// moved returns the value that term sorts by, and that value moved back or
// forth by offset, in the type in which the two compare.
func moved(term sortTerm, offset expr.Expr, back bool) (key, value expr.Expr, err error) {
	// A time of day wraps around, and a string would take a type from its context.
	if kind := term.Type().Kind; kind == vector.Time || offset.Type().Kind == vector.String {
		return nil, nil, unsupported("RANGE over the type %s", term.Type())
	}
	op := "+"
	if back != term.desc {
		op = "-"
	}
	if value, err = expr.Call(op, term.Expr, offset); err != nil {
		return nil, nil, err
	}
	t, err := expr.CommonType(term.Type(), value.Type())
	if err != nil {
		return nil, nil, err
	}
	if key, err = expr.Cast(term.Expr, t, false); err != nil {
		return nil, nil, err
	}
	value, err = expr.Cast(value, t, false)
	return key, value, err
}
