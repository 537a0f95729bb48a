package ast

// Walk calls visit for n and then, if it returns true, for the nodes below it,
// subqueries included. A nil n is skipped.
func Walk(n Node, visit func(Node) bool) {
	if n == nil || !visit(n) {
		return
	}
	walk := func(nodes ...Node) {
		for _, child := range nodes {
			Walk(child, visit)
		}
	}
	exprs := func(list []Expr) {
		for _, e := range list {
			walk(e)
		}
	}
	order := func(items []OrderItem) {
		for _, item := range items {
			walk(item.Expr)
		}
	}
	switch n := n.(type) {
	case *Select:
		for _, cte := range n.With {
			walk(cte.Select)
		}
		walk(n.Body)
		order(n.OrderBy)
		walk(n.Limit, n.Offset)
	case *Core:
		for _, item := range n.Items {
			walk(item.Expr)
		}
		walk(n.From, n.Where)
		exprs(n.GroupBy)
		walk(n.Having, n.Qualify)
	case *Values:
		for _, row := range n.Rows {
			exprs(row)
		}
	case *SetOp:
		walk(n.Left, n.Right)
	case *Derived:
		walk(n.Select)
	case *Join:
		walk(n.Left, n.Right, n.On)
	case *Part:
		walk(n.Of, n.Index)
	case *Interval:
		walk(n.Value)
	case *Op:
		exprs(n.Args)
	case *Call:
		exprs(n.Args)
		order(n.OrderBy)
		walk(n.Filter)
		if w := n.Over; w != nil {
			exprs(w.PartitionBy)
			order(w.OrderBy)
			if w.Frame != nil {
				walk(w.Frame.Start.Offset, w.Frame.End.Offset)
			}
		}
	case *Cast:
		walk(n.Expr)
	case *Case:
		walk(n.Operand)
		for _, when := range n.Whens {
			walk(when.Cond, when.Then)
		}
		walk(n.Else)
	case *Subquery:
		walk(n.Select)
	case *Exists:
		walk(n.Select)
	case *Quantified:
		walk(n.Left, n.Select)
	case *Row:
		exprs(n.Items)
	case *Grouping:
		exprs(n.Items)
	}
}

// Contains reports whether n, or a node below it, is a T.
func Contains[T Node](n Node) (found bool) {
	Walk(n, func(n Node) bool {
		_, is := n.(T)
		found = found || is
		return !found
	})
	return found
}

// FirstItems returns the select list that names a body's columns, or nil for VALUES.
func FirstItems(body Body) []SelectItem {
	switch body := body.(type) {
	case *Core:
		return body.Items
	case *SetOp:
		return FirstItems(body.Left)
	case *Select:
		return FirstItems(body.Body)
	default:
		return nil
	}
}
