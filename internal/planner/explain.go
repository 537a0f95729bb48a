package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
)

// Explain says how the view is refreshed: a tree of its operators, each with
// the way that it is maintained and the state that it keeps.
func (r *Result) Explain() []string {
	if r.Root == nil {
		lines := []string{"Recomputed in full by DuckDB, because of " + r.Why + "."}
		if r.Volatile {
			lines = append(lines, "Its rows can change while its tables do not, so it is never current.")
		}
		return lines
	}
	e := &explainer{names: map[plan.Node][]string{}, sources: map[string][]string{}, lines: []string{"Maintained incrementally."}}
	plan.Walk(r.Root, e.noteSources)
	plan.Walk(r.Root, e.nameColumns)
	e.print(r.Root, "", "")
	return e.lines
}

type explainer struct {
	names map[plan.Node][]string
	// sources lists, for the name of a table's column, the tables that it is read from.
	sources map[string][]string
	lines   []string
}

func (e *explainer) noteSources(n plan.Node) {
	if scan, ok := n.(*plan.Scan); ok {
		for _, c := range scan.Columns {
			if !slices.Contains(e.sources[c.Name], scan.Source) {
				e.sources[c.Name] = append(e.sources[c.Name], scan.Source)
			}
		}
	}
}

// partsOf lists the members or keys that a scan reads of a column of type t.
func partsOf(t vector.Type) string {
	switch {
	case len(t.Fields) == 0:
		return ""
	case t.Kind == vector.List, t.Kind == vector.Map:
		return partsOf(t.Fields[len(t.Fields)-1].Type)
	}
	parts := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		parts[i] = f.Name + partsOf(f.Type)
	}
	return "{" + list(parts) + "}"
}

// maxNameLength keeps the names of computed columns from growing with each operator.
const maxNameLength = 120

// nameColumns names each column of n for what it holds. Its inputs come first.
func (e *explainer) nameColumns(n plan.Node) {
	var names []string
	switch n := n.(type) {
	case *plan.Scan:
		for _, c := range n.Columns {
			name := ast.FormatName(c.Name)
			if len(e.sources[c.Name]) > 1 {
				name = n.Source[strings.LastIndexAny(n.Source, ". ")+1:] + "." + name
			}
			names = append(names, name)
		}
	case *plan.Project:
		for _, x := range n.Exprs {
			name := []rune(format(x, e.names[n.Input]))
			if len(name) > maxNameLength {
				name = append(name[:maxNameLength], '…')
			}
			names = append(names, string(name))
		}
	case *plan.Join:
		names = slices.Concat(e.names[n.Left], e.names[n.Right])
	case *plan.Aggregate:
		names = plan.Pick(e.names[n.Input], n.Keys)
		for _, c := range n.Calls {
			names = append(names, formatCall(c, e.names[n.Input]))
		}
	case *plan.PerKey:
		_, names = n.Func.Describe(e.names[n.Input])
	case *plan.Filter, *plan.UnionAll, *plan.TopN:
		names = e.names[n.Inputs()[0]]
	}
	e.names[n] = names
}

func format(x expr.Expr, names []string) string {
	return expr.Format(x, func(i int) string { return names[i] })
}

func list(items []string) string { return strings.Join(items, ", ") }

// print adds n after the branch that leads to it, and what is below n after indent.
func (e *explainer) print(n plan.Node, branch, indent string) {
	title, notes := e.describe(n)
	inputs := n.Inputs()
	if title == "" {
		e.print(inputs[0], branch, indent)
		return
	}
	e.lines = append(e.lines, branch+title)
	rule := "│ "
	if len(inputs) == 0 {
		rule = "  "
	}
	for _, note := range notes {
		e.lines = append(e.lines, indent+rule+"  "+note)
	}
	for i, in := range inputs {
		if i < len(inputs)-1 {
			e.print(in, indent+"├─ ", indent+"│  ")
		} else {
			e.print(in, indent+"└─ ", indent+"   ")
		}
	}
}

// describe returns an operator's line and the notes under it. A projection
// that only picks or widens columns has no line.
func (e *explainer) describe(n plan.Node) (title string, notes []string) {
	switch n := n.(type) {
	case *plan.Scan:
		if n.ReadsView() {
			notes = []string{"changes: read from that view's log of recent changes"}
		}
		if len(n.Columns) == 0 {
			return "Scan " + n.Source + " (row counts only)", notes
		}
		var names []string
		for _, c := range n.Columns {
			names = append(names, ast.FormatName(c.Name)+partsOf(c.Type))
		}
		return fmt.Sprintf("Scan %s (%s)", n.Source, list(names)), notes
	case *plan.Values:
		return "One constant row", nil
	case *plan.Filter:
		return "Filter " + format(n.Cond, e.names[n]), clockNotes(n, e.names[n.Input], n.Cond)
	case *plan.Project:
		var computed []string
		for _, name := range e.names[n] {
			if !slices.Contains(e.names[n.Input], name) {
				computed = append(computed, name)
			}
		}
		if len(computed) == 0 {
			return "", nil
		}
		return "Compute " + list(computed), clockNotes(n, e.names[n.Input], n.Exprs...)
	case *plan.UnionAll:
		return "Union all", nil
	case *plan.Join:
		return e.describeJoin(n)
	case *plan.Aggregate:
		return e.describeAggregate(n)
	case *plan.PerKey:
		return e.describePerKey(n)
	case *plan.TopN:
		return e.describeTopN(n)
	default:
		return fmt.Sprintf("%T", n), nil
	}
}

func (e *explainer) describeJoin(n *plan.Join) (title string, notes []string) {
	left, right := e.names[n.Left], e.names[n.Right]
	var on []string
	for _, k := range n.Keys {
		op := " = "
		if k.NullMatches {
			op = " IS NOT DISTINCT FROM "
		}
		on = append(on, left[k.Left]+op+right[k.Right])
	}
	if n.Cond != nil {
		on = append(on, format(n.Cond, e.names[n]))
	}
	title = map[plan.JoinKind]string{plan.Inner: "Join", plan.Left: "Left join"}[n.Kind]
	if len(on) == 0 {
		title += " of all pairs"
	} else {
		title += " on " + strings.Join(on, " AND ")
	}
	switch {
	case n.Strategy == plan.Indexed:
		return title, []string{
			"changes: looked up in the stored rows of the other side",
			fmt.Sprintf("state: both sides by key, (%s) and (%s)", list(left), list(right)),
		}
	case len(n.Keys) == 0:
		return title, []string{"changes: paired with every row of the other input", "state: none, the second input is held in memory"}
	default:
		return title, []string{"changes: looked up in the second input; if that changes, the first is scanned for its changed keys", "state: none, the second input is indexed in memory"}
	}
}
