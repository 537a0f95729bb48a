package sqlparse

import (
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/token"
)

const sandboxHint = "Change tables with the engine that owns them, or practise with `mvd sandbox`."

func (p *parser) statement() ast.Statement {
	span, first := p.span(), p.Peek()
	switch {
	case p.atQuery():
		if s := p.setConfig(span); s != nil {
			return s
		}
		return p.query()
	case first.Is(sessionKeywords...):
		return p.sessionStatement(span)
	case first.Is("unload"), first.Is("copy") && p.copiesOut():
		p.Fail(first.Pos, fault.Unsupported, "%s is not supported: the client saves a query's rows", strings.ToUpper(first.Text)).
			Hint = "Run the SELECT with `psql --csv` or `mvd sql --format csv`."
		return nil
	case first.Is("insert", "update", "delete", "merge", "truncate", "copy", "optimize", "vacuum"):
		p.refuseWrite(first, strings.ToUpper(first.Text))
		return nil
	}
	switch p.OneOf("select", "create", "refresh", "alter", "drop", "show", "explain", "set", "begin", "commit", "rollback") {
	case "create":
		return p.create(span)
	case "refresh":
		return p.refresh(span)
	case "alter":
		if p.Accept("cluster") {
			return p.setDefaultRole(span)
		}
		return p.alterView(span)
	case "drop":
		return p.drop(span)
	case "show":
		return p.show(span)
	case "explain":
		return p.explain(span)
	}
	return nil
}

// copiesOut consumes a COPY statement, and reports whether it is COPY ... TO.
func (p *parser) copiesOut() bool {
	ts := p.nest("", token.Token{}, 0)
	return ts.at(ts.find(0, "to", "from")).Is("to")
}

func (p *parser) refuseWrite(at token.Token, what string) {
	p.Fail(at.Pos, fault.Unsupported, "%s is not supported: mvd only reads base tables", what).Hint = sandboxHint
}

func (p *parser) create(span ast.Span) ast.Statement {
	replace := p.Accept("or", "replace")
	switch next := p.Peek(); {
	case next.Is("table", "database"):
		p.refuseWrite(next, "CREATE "+strings.ToUpper(next.Text))
	case replace:
		p.Expect("materialized", "view")
		return p.createView(span, true)
	case p.OneOf("materialized", "external") == "materialized":
		p.Expect("view")
		return p.createView(span, false)
	case p.OneOf("schema", "table") == "schema":
		return p.createSchema(span)
	default:
		return p.createTable(span)
	}
	return nil
}

func (p *parser) createSchema(span ast.Span) ast.Statement {
	s := &ast.CreateSchema{Span: span, IfNotExists: p.Accept("if", "not", "exists")}
	s.Name = p.ident("a schema name")
	p.Expect("from")
	// Redshift lets DATA CATALOG go unsaid.
	s.Glue = p.Peek().Is("database")
	if !s.Glue {
		s.Glue = p.OneOf("data", "iceberg") == "data"
		p.Expect("catalog")
	}
	clauses := []string{"database", "region", "iam_role", "catalog_id"}
	if !s.Glue {
		s.Catalog = p.nonEmpty("the catalog's name")
		clauses = []string{"database", "properties"}
	}
	for seen := map[string]bool{}; !p.Done(); {
		switch p.clause(seen, clauses...) {
		case "database":
			s.Database = p.nonEmpty("the database's name")
		case "region":
			s.Region = p.nonEmpty("a region")
		case "catalog_id":
			s.CatalogID = p.nonEmpty("a catalog id")
		case "iam_role":
			if !p.Accept("default") {
				s.IAMRole = p.nonEmpty("DEFAULT or a role's ARN")
			}
		case "properties":
			s.Properties = p.properties()
		}
	}
	if s.Database == "" {
		_ = p.Expected("DATABASE 'name'")
	}
	return s
}

func (p *parser) setDefaultRole(span ast.Span) ast.Statement {
	s := &ast.SetDefaultRole{Span: span}
	p.Expect("set", "default", "iam_role")
	if !p.Accept("none") {
		s.Role = p.nonEmpty("NONE or a role's ARN")
	}
	return s
}

func (p *parser) properties() map[string]string {
	properties := map[string]string{}
	p.parenthesized(func() {
		key := p.Text("a property's name")
		if _, repeated := properties[key.Value]; repeated {
			_ = p.Fail(key.Pos, fault.Syntax, "property %q is given twice", key.Value)
		}
		p.Expect("=")
		properties[key.Value] = p.Text("a value").Value
	})
	return properties
}

func (p *parser) createTable(span ast.Span) ast.Statement {
	s := &ast.CreateExternalTable{Span: span, IfNotExists: p.Accept("if", "not", "exists")}
	s.Name = p.tableName()
	if p.Peek().Is("(") {
		p.Expected("LOCATION").Hint = "Leave out the columns: they come from the table's Iceberg metadata."
	}
	p.Expect("location")
	s.Location = p.nonEmpty("a metadata file or a table folder")
	return s
}

func (p *parser) createView(span ast.Span, replace bool) ast.Statement {
	s := &ast.CreateView{Span: span, OrReplace: replace, Backup: true}
	if at := p.Peek(); p.Accept("if", "not", "exists") {
		s.IfNotExists = true
		if replace {
			p.Fail(at.Pos, fault.Syntax, "OR REPLACE and IF NOT EXISTS contradict each other").Hint = "Keep one of them."
		}
	}
	s.Name = p.viewName()
	if p.Peek().Is("(") {
		p.Expected("AS").Hint = "Name the view's columns in its SELECT, with AS."
	}
	var iceberg icebergClauses
	for seen := map[string]bool{}; p.Err() == nil && !p.Accept("as"); {
		if p.Done() || p.Peek().Is("select") {
			_ = p.Expected("AS and a SELECT")
		}
		if p.Accept("compound") || p.Accept("interleaved") {
			if !p.Peek().Is("sortkey") {
				p.Expect("sortkey")
			}
		}
		keyword := p.Peek()
		if keyword.Is("tblproperties") {
			p.Expected("TABLE PROPERTIES").Hint = "Write TABLE PROPERTIES ('key' = 'value', ...)."
		}
		switch p.clause(seen, "using", "location", "partitioned", "table", "backup", "diststyle", "distkey", "sortkey", "auto", "with", "as") {
		case "using", "location", "partitioned", "table":
			p.icebergClause(&iceberg, keyword)
		case "backup":
			s.Backup = p.OneOf("yes", "no") == "yes"
		case "diststyle":
			s.DistStyle = strings.ToUpper(p.OneOf("auto", "even", "all", "key"))
		case "distkey":
			p.Expect("(")
			s.DistKey = p.ident("a column name")
			p.Expect(")")
		case "sortkey":
			p.parenthesized(func() { s.SortKey = append(s.SortKey, p.ident("a column name")) })
		case "auto":
			s.AutoRefresh = p.autoRefresh()
			s.Manual = !s.AutoRefresh.Enabled
		case "with":
			s.Options = p.options()
		}
	}
	s.Iceberg = p.iceberg(&iceberg, s.Name)
	s.Query = p.query()
	return s
}

// autoRefresh parses what follows AUTO.
func (p *parser) autoRefresh() ast.AutoRefresh {
	p.Expect("refresh")
	auto := ast.AutoRefresh{Enabled: p.OneOf("yes", "no") == "yes"}
	if auto.Enabled && p.Accept("interval") {
		at, value := p.value()
		var ok bool
		if auto.Seconds, ok = wholeNumber(value, 1, maxSeconds); !ok {
			_ = p.Fail(at, fault.InvalidParameter, "INTERVAL takes a whole number of seconds, 1 or more, not %q", value)
		}
	}
	return auto
}

func (p *parser) alterView(span ast.Span) ast.Statement {
	p.Expect("materialized", "view")
	s := &ast.AlterView{Span: span, Name: p.viewName()}
	switch p.OneOf("auto", "set", "rename") {
	case "auto":
		s.AutoRefresh = new(p.autoRefresh())
	case "set":
		s.Options = p.options()
	case "rename":
		p.Expect("to")
		to := p.viewName()
		if s.RenameTo = to.Ident; to.Schema != "" {
			p.Fail(to.Pos, fault.Unsupported, "RENAME cannot publish a view, or move its table").
				Hint = "Create a view of the new name with USING ICEBERG, and drop this one."
		}
	}
	return s
}

func (p *parser) refresh(span ast.Span) ast.Statement {
	p.Expect("materialized", "view")
	s := &ast.Refresh{Span: span, Names: p.viewNames(), Full: p.Accept("full"), Cascade: p.cascade()}
	s.Full = s.Full || p.Accept("full")
	return s
}

func (p *parser) drop(span ast.Span) ast.Statement {
	kinds := []string{"materialized", "schema", "table"}
	if p.Accept("external") {
		kinds = kinds[1:]
	}
	kind := p.OneOf(kinds...)
	if kind == "materialized" {
		p.Expect("view")
	}
	ifExists := p.Accept("if", "exists")
	switch kind {
	case "schema":
		return &ast.DropSchema{Span: span, IfExists: ifExists, Name: p.ident("a schema name"), Cascade: p.cascade()}
	case "table":
		return &ast.DropTable{Span: span, IfExists: ifExists, Name: p.tableName(), Cascade: p.cascade()}
	}
	s := &ast.DropView{Span: span, IfExists: ifExists, Names: p.viewNames(), Purge: p.Accept("purge"), Cascade: p.cascade()}
	s.Purge = s.Purge || p.Accept("purge")
	return s
}

func (p *parser) show(span ast.Span) ast.Statement {
	switch {
	case p.Accept("materialized"):
		p.Expect("views")
		return &ast.ShowViews{Span: span}
	case p.Accept("create"):
		p.Expect("materialized", "view")
		return &ast.ShowCreateView{Span: span, Name: p.viewName()}
	}
	return &ast.Show{Span: span, Name: p.settingOrAll()}
}

func (p *parser) explain(span ast.Span) ast.Statement {
	first := p.Peek()
	if !p.atQuery() && !first.Is("create", "refresh") {
		p.ExpectedOneOf("select", "create", "refresh")
		return nil
	}
	s := &ast.Explain{Span: span, Statement: p.statement()}
	switch s.Statement.(type) {
	case *ast.CreateSchema, *ast.CreateExternalTable, *ast.SetConfig:
		_ = p.Fail(first.Pos, fault.Unsupported, "EXPLAIN takes a SELECT, CREATE MATERIALIZED VIEW or REFRESH")
	}
	return s
}

// clause consumes one of the keywords, each of which may come only once.
func (p *parser) clause(seen map[string]bool, keywords ...string) string {
	at := p.Peek()
	keyword := p.OneOf(keywords...)
	if seen[keyword] {
		_ = p.Fail(at.Pos, fault.Syntax, "%s is given twice", strings.ToUpper(keyword))
	}
	seen[keyword] = true
	return keyword
}

// parenthesized parses (item, ...).
func (p *parser) parenthesized(item func()) {
	p.Expect("(")
	for more := true; more; more = p.OneOf(",", ")") == "," {
		item()
	}
}

func (p *parser) cascade() bool { return !p.Accept("restrict") && p.Accept("cascade") }

func (p *parser) nonEmpty(what string) string {
	t := p.Text(what)
	if t.Value == "" {
		_ = p.Fail(t.Pos, fault.InvalidParameter, "expected %s, not an empty string", what)
	}
	return t.Value
}

func (p *parser) ident(what string) ast.Ident { return identOf(p.Name(what)) }

func identOf(t token.Token) ast.Ident { return ast.Ident{Name: t.Value, Pos: t.Pos} }

func (p *parser) tableName() ast.TableName {
	schema := p.ident("a name of the form schema.table")
	if !p.Accept(".") {
		p.Fail(schema.Pos, fault.Syntax, "table %q needs a schema", schema.Name).
			Hint = "Write schema.table. For a view, say MATERIALIZED VIEW in place of TABLE."
	}
	if !p.Peek().IsName() {
		_ = p.Expected("a table name")
	}
	return ast.TableName{Schema: schema.Name, Name: p.Next().Value, Pos: schema.Pos}
}

func (p *parser) viewName() ast.ViewName {
	name := p.ident("a view name")
	if !p.Accept(".") {
		return ast.ViewName{Ident: name}
	}
	view := p.ident("a view name")
	if name.Key() != ast.ViewSchema {
		return ast.ViewName{Schema: name.Name, Ident: ast.Ident{Name: view.Name, Pos: name.Pos}}
	}
	return ast.ViewName{Ident: view}
}

func (p *parser) viewNames() []ast.ViewName {
	names := []ast.ViewName{p.viewName()}
	for p.Accept(",") {
		names = append(names, p.viewName())
	}
	return names
}
