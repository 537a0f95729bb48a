package main

import (
	_ "embed"
	"fmt"
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/sqlparse"
)

//go:embed views.sql
var viewsSQL string

// view is one statement of views.sql, or one of the TPC-DS queries.
type view struct {
	name   string
	create string
	// query is the SELECT as written, which DuckDB takes as it is.
	query  string
	tables []string
	// unnamed is set if the query may leave columns for each engine to name.
	unnamed bool
	// limited is set if the query ends in a LIMIT, under which ties may fall either way.
	limited bool
}

func parseViews(script string) ([]view, error) {
	statements, err := sqlparse.Parse(script)
	if err != nil {
		return nil, err
	}
	var views []view
	for _, statement := range statements {
		create, ok := statement.(*ast.CreateView)
		if !ok {
			return nil, fmt.Errorf("statement %d does not create a view", len(views)+1)
		}
		v := view{name: create.Name.Name, create: create.Text, query: create.Query.Text}
		for _, t := range create.Query.Tables {
			v.tables = append(v.tables, t.Name)
		}
		views = append(views, v)
	}
	return views, nil
}

// affected returns the views that read a table which the scenario changes.
func affected(views []view, s scenario, after version) []view {
	return slices.DeleteFunc(slices.Clone(views), func(v view) bool {
		return !s.isBuild() && !slices.ContainsFunc(v.tables, func(t string) bool { return after.Changed[t] > 0 })
	})
}

func viewName(v view) string { return v.name }

func each[T, U any](items []T, fn func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = fn(item)
	}
	return out
}
