package refresh

import (
	"slices"
	"time"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/token"
	"github.com/mvd/mvd/internal/vector"
)

func readsClock(q *ast.Query) bool { return slices.ContainsFunc(q.Functions, expr.IsClock) }

// clockMoved reports whether the time that has passed can change t's rows.
func (w *world) clockMoved(t *task) bool {
	seen := t.old.Clock
	if t.plan.Root != nil && !t.old.Stateless {
		return slices.ContainsFunc(t.plan.readings, func(e expr.Expr) bool { return expr.Moves(e, seen, w.now) })
	}
	return slices.ContainsFunc(t.plan.query.Functions, func(name string) bool {
		return expr.IsClock(name) && expr.ClockValue(name, seen).String() != expr.ClockValue(name, w.now).String()
	})
}

// atTime returns q for DuckDB, with the values of a time in place of its clock functions.
func atTime(q *ast.Query, at time.Time) *ast.Query {
	if !readsClock(q) {
		return q
	}
	pinned := *q
	pinned.Terms = termsAt(q.Terms, at)
	return &pinned
}

func termsAt(terms []ast.Term, at time.Time) (pinned []ast.Term) {
	for i := 0; i < len(terms); i++ {
		t := terms[i]
		called := t.Call && i+1 < len(terms) && len(terms[i+1].Inner) == 0
		bare := t.Kind == token.Word && !t.Call && t.Table == nil && ast.IsBareFunction(t.Lower())
		if !called && !bare || !expr.IsClock(t.Lower()) {
			t.Inner = termsAt(t.Inner, at)
			pinned = append(pinned, t)
			continue
		}
		if called {
			i++
		}
		for len(pinned) >= 2 && pinned[len(pinned)-1].Is(".") { // main.now()
			pinned = pinned[:len(pinned)-2]
		}
		value := expr.ClockValue(t.Lower(), at).Value
		text := "CAST(" + token.QuoteString(vector.Text(value, 0)) + " AS " + value.Type.String() + ")"
		pinned = append(pinned, ast.Term{Token: token.Token{Kind: token.Word, Text: text, Value: text, Pos: t.Pos}})
	}
	return pinned
}
