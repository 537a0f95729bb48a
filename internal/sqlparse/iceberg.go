package sqlparse

import (
	"math"
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/token"
)

const transformsHint = "Write a column, or year(c), month(c), day(c), hour(c), bucket(16, c) or truncate(4, c)."

// icebergClauses gathers USING ICEBERG and the clauses that need it, which come in any order.
type icebergClauses struct {
	ast.Iceberg
	// using is the keyword USING, and first the keyword of the first other clause.
	using, first *token.Token
}

// icebergClause parses what follows a clause's first keyword.
func (p *parser) icebergClause(c *icebergClauses, keyword token.Token) {
	switch keyword.Lower() {
	case "using":
		p.Expect("iceberg")
		c.using = &keyword
		return
	case "location":
		c.Location = p.nonEmpty("the table's folder")
	case "partitioned":
		p.Expect("by")
		p.parenthesized(func() { c.Partitioning = append(c.Partitioning, p.partition()) })
	case "table":
		p.Expect("properties")
		c.Properties = p.properties()
	}
	if c.first == nil {
		c.first = &keyword
	}
}

// iceberg checks that the clauses go with the view's name, and returns them if it is published.
func (p *parser) iceberg(c *icebergClauses, name ast.ViewName) *ast.Iceberg {
	view := ast.FormatName(name.Name)
	switch {
	case c.using != nil && name.Schema != "":
		return &c.Iceberg
	case c.using != nil:
		_ = p.Fail(name.Pos, fault.InvalidStatement, "USING ICEBERG needs the external schema that is to hold the table").
			WithHint("Name the view schema.%s, after CREATE EXTERNAL SCHEMA.", view)
	case name.Schema != "":
		_ = p.Fail(name.Pos, fault.UndefinedSchema, "materialized views live in schema public, not in %q", name.Schema).
			WithHint("Write %s alone, or add USING ICEBERG to publish the view as a table of %s.", view, ast.FormatName(name.Schema))
	case c.first != nil:
		_ = p.Fail(c.first.Pos, fault.InvalidStatement, "LOCATION, PARTITIONED BY and TABLE PROPERTIES need USING ICEBERG").
			WithHint("Write schema.%s USING ICEBERG to publish the view as a table, or leave the clause out.", view)
	}
	return nil
}

// partition parses a column, or a transform of one.
func (p *parser) partition() ast.Partition {
	name := p.Peek()
	if !p.Accept(name.Lower(), "(") {
		return ast.Partition{Column: p.ident("a column name"), Transform: "identity"}
	}
	transform := name.Lower()
	switch transform {
	case "identity", "year", "month", "day", "hour":
	case "years", "months", "days", "hours": // as Spark has them
		transform = strings.TrimSuffix(transform, "s")
	case "bucket", "truncate":
		at, value := p.value()
		n, ok := wholeNumber(value, 1, math.MaxInt32)
		if !ok {
			p.Fail(at, fault.InvalidParameter, "%s takes first a whole number from 1 to %d, not %q", transform, math.MaxInt32, value).Hint = transformsHint
		}
		p.Expect(",")
		transform += "[" + strconv.FormatInt(n, 10) + "]"
	default:
		p.Fail(name.Pos, fault.InvalidParameter, "unknown partition transform %q", name.Value).Hint = transformsHint
	}
	column := p.ident("a column name")
	p.Expect(")")
	return ast.Partition{Column: column, Transform: transform}
}
