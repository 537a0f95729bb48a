package main

import (
	_ "embed"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/vector"
)

//go:embed dashboard.sql
var dashboardSQL string

// panel is one query of a dashboard, with its constants left open.
type panel struct{ name, template string }

func parsePanels(script string) (panels []panel) {
	for _, part := range strings.Split(script, "\n-- name: ")[1:] {
		name, template, _ := strings.Cut(part, "\n")
		panels = append(panels, panel{name, strings.TrimRight(template, ";\n")})
	}
	return panels
}

var categories = []string{"Books", "Children", "Electronics", "Home", "Jewelry", "Men", "Music", "Shoes", "Sports", "Women"}

// draw returns the query with random constants, all within what TPC-DS generates at any scale.
func (p panel) draw(random *rand.Rand) string {
	const firstYear, years, firstDay = 1998, 5, 2450816
	number := func(first, count int) string { return strconv.Itoa(first + random.IntN(count)) }
	return strings.NewReplacer(
		"{year}", number(firstYear, years),
		"{month}", number(1, 12),
		"{day}", number(firstDay, 365*(years-1)),
		"{date}", fmt.Sprintf("DATE '%s-%02d-01'", number(firstYear, years-1), 1+random.IntN(12)),
		"{category}", duck.Literal(categories[random.IntN(len(categories))]),
		"{few}", number(2, 19),
		"{key}", number(1, 1000),
	).Replace(p.template)
}

// onBaseTables returns a query for DuckDB, with each view's SELECT in place of its name.
func onBaseTables(sql string, views []view) (string, error) {
	statements, err := sqlparse.Parse(sql)
	if err != nil {
		return "", err
	}
	q, ok := statements[0].(*ast.Query)
	if !ok || len(statements) > 1 {
		return "", fmt.Errorf("%s is not one query", sql)
	}
	return ast.ToDuckDB(q, ast.Rewrite{Table: func(name ast.TableName) string {
		if i := slices.IndexFunc(views, func(v view) bool { return name.Schema == "" && v.name == name.Name }); i >= 0 {
			return duck.Subquery(views[i].query)
		}
		return ""
	}}), nil
}

// null is how an answer spells NULL.
const null = "NULL"

// sameAnswer reports whether two answers of the given columns have the same rows
// in the same order, floats to within rounding.
func sameAnswer(fields []vector.Field, got, want [][]string) bool {
	return slices.EqualFunc(got, want, func(got, want []string) bool {
		same := len(got) == len(want)
		for i := 0; same && i < len(want); i++ {
			if same = got[i] == want[i]; !same && fields[i].Type.Layout() == vector.FloatLayout {
				x, errX := strconv.ParseFloat(got[i], 64)
				y, errY := strconv.ParseFloat(want[i], 64)
				same = errX == nil && errY == nil && math.Abs(x-y) <= 1e-9*math.Abs(y)
			}
		}
		return same
	})
}
