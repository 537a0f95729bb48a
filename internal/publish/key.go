package publish

import (
	"slices"
	"strconv"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/store"
)

// groupKey marks the columns of a view that are its GROUP BY keys. It returns nil
// unless the view is an aggregate that shows them all.
func groupKey(def *store.Definition) []bool {
	q, err := sqlparse.ParseQuery(def.SQL)
	if err != nil || q.Tree == nil {
		return nil
	}
	core, ok := q.Tree.Body.(*ast.Core)
	if !ok || len(core.Items) != len(def.Columns) {
		return nil
	}
	isKey, grouped := make([]bool, len(core.Items)), len(core.GroupBy) > 0
	for i, item := range core.Items {
		aggregated := hasAggregate(item.Expr)
		isKey[i], grouped = core.GroupByAll && !aggregated, grouped || aggregated
	}
	if !grouped || !markKeys(isKey, core.Items, core.GroupBy) {
		return nil
	}
	return isKey
}

func markKeys(isKey []bool, items []ast.SelectItem, keys []ast.Expr) (all bool) {
	for _, key := range keys {
		if set, ok := key.(*ast.Grouping); ok {
			if !markKeys(isKey, items, set.Items) {
				return false
			}
		} else if i := itemOf(items, key); i >= 0 && i < len(items) {
			isKey[i] = true
		} else {
			return false
		}
	}
	return true
}

// itemOf returns the select item that shows a key, or −1.
func itemOf(items []ast.SelectItem, key ast.Expr) int {
	if literal, ok := key.(*ast.Literal); ok {
		ordinal, _ := strconv.Atoi(literal.Value) // 0 for any other constant
		return ordinal - 1
	}
	text := ast.Spelling(key)
	if i := slices.IndexFunc(items, func(item ast.SelectItem) bool { return ast.Spelling(item.Expr) == text }); i >= 0 {
		return i
	}
	column, ok := key.(*ast.Column)
	if !ok {
		return -1
	}
	name := column.Parts[len(column.Parts)-1].Key()
	return slices.IndexFunc(items, func(item ast.SelectItem) bool {
		shown, ok := item.Expr.(*ast.Column)
		return ok && min(len(shown.Parts), len(column.Parts)) == 1 && shown.Parts[len(shown.Parts)-1].Key() == name ||
			len(column.Parts) == 1 && item.Alias.Key() == name
	})
}

// hasAggregate leaves out window functions and subqueries.
func hasAggregate(e ast.Expr) (found bool) {
	ast.Walk(e, func(n ast.Node) bool {
		if call, ok := n.(*ast.Call); ok && call.Over == nil && expr.IsAggregate(call.Name) {
			found = true
		}
		_, subquery := n.(*ast.Select)
		return !found && !subquery
	})
	return found
}
