package sqlparse

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/token"
)

// set parses what follows SET.
func (p *parser) set(span ast.Span) ast.Statement {
	s := &ast.Set{Span: span}
	if p.Accept("session", "characteristics") {
		p.Expect("as", "transaction")
		s.Assignments = p.modes("default_", true)
		return s
	}
	name, worded := p.wordedSetting()
	if !worded {
		s.Local = !p.Accept("session") && p.Accept("local")
		name, worded = p.wordedSetting()
	}
	switch at := p.Peek().Pos; {
	case worded:
	case p.Accept("transaction"):
		s.Local, s.Assignments = true, p.modes("", true)
		return s
	case p.Accept("names"):
		name = ast.Ident{Name: "client_encoding", Pos: at}
	case p.Accept("schema"):
		name = ast.Ident{Name: "search_path", Pos: at}
	default:
		if name = p.settingName(); name.Key() != "role" || p.Peek().Is("to", "=") {
			p.OneOf("to", "=")
		}
	}
	a := ast.Assignment{Name: name}
	switch zone := name.Key() == "timezone"; {
	case p.Accept("default"), zone && p.Accept("local"):
	case zone && p.Accept("interval"):
		a.Values = []string{p.Text("an offset").Value}
		_ = p.Accept("hour", "to", "minute") || p.Accept("hour")
	default:
		for more := true; more; more = p.Accept(",") {
			a.Values = append(a.Values, p.settingValue())
		}
	}
	s.Assignments = []ast.Assignment{a}
	return s
}

// wordedSetting parses the name of a setting that SQL spells in several words.
func (p *parser) wordedSetting() (name ast.Ident, found bool) {
	switch name.Pos = p.Peek().Pos; {
	case p.Accept("time", "zone"):
		name.Name = "timezone"
	case p.Accept("session", "authorization"):
		name.Name = "session_authorization"
	}
	return name, name.Name != ""
}

func (p *parser) settingName() ast.Ident {
	name := p.ident("the name of a setting")
	for p.Accept(".") {
		name.Name += "." + p.ident("the name of a setting").Name
	}
	return name
}

// settingOrAll parses what SHOW and RESET take.
func (p *parser) settingOrAll() ast.Ident {
	switch name, worded := p.wordedSetting(); {
	case worded:
		return name
	case p.Accept("all"):
		return ast.Ident{}
	case p.Accept("transaction", "isolation", "level"):
		return ast.Ident{Name: ast.TransactionIsolation, Pos: name.Pos}
	}
	return p.settingName()
}

func (p *parser) settingValue() string {
	switch t := p.Peek(); {
	case t.Is("-", "+"):
		if p.Next(); p.Peek().Kind == token.Number {
			return t.Text + p.Next().Value
		}
	case t.Kind == token.Word, t.Text == "$user":
		return p.Next().Lower()
	case t.Kind == token.String, t.Kind == token.Quoted, t.Kind == token.Number:
		return p.Next().Value
	case t.Kind == token.Param:
		p.Expected("a value").Hint = "SET takes no parameters. Write SELECT set_config('name', $1, false)."
	}
	_ = p.Expected("a value")
	return ""
}

// modes parses the modes of a transaction as values of the settings with that prefix.
func (p *parser) modes(prefix string, needed bool) (modes []ast.Assignment) {
	for ; needed || !p.Done(); needed = p.Accept(",") {
		at, name, value := p.Peek().Pos, ast.TransactionDeferrable, "on"
		switch p.OneOf("isolation", "read", "deferrable", "not") {
		case "isolation":
			p.Expect("level")
			name = ast.TransactionIsolation
			switch value = p.OneOf("read", "repeatable", "serializable"); value {
			case "read":
				value += " " + p.OneOf("committed", "uncommitted")
			case "repeatable":
				value += " " + p.OneOf("read")
			}
		case "read":
			if name = ast.TransactionReadOnly; p.OneOf("only", "write") == "write" {
				value = "off"
			}
		case "not":
			p.Expect("deferrable")
			value = "off"
		}
		modes = append(modes, ast.Assignment{Name: ast.Ident{Name: prefix + name, Pos: at}, Values: []string{value}})
	}
	return modes
}

// setConfig parses a SELECT that begins with a call of set_config, or returns nil.
func (p *parser) setConfig(span ast.Span) ast.Statement {
	call := func(before string) bool {
		return p.Accept(before, "set_config", "(") || p.Accept(before, "pg_catalog", ".", "set_config", "(")
	}
	if !call("select") {
		return nil
	}
	refuse := func() {
		p.Fail(p.Peek().Pos, fault.Unsupported, "set_config takes only constants and parameters, in a SELECT of nothing else").
			Hint = "Write SELECT set_config('name', 'value', false), or use SET."
	}
	argument := func(closer string) token.Token {
		t := p.Peek()
		if !slices.Contains([]token.Kind{token.String, token.Param}, t.Kind) && !t.Is("true", "false", "null") {
			refuse()
		}
		p.Next()
		_ = p.Accept("::", "text") || p.Accept("::", "varchar") || p.Accept("::", "boolean")
		if !p.Accept(closer) {
			refuse()
		}
		return t
	}
	s := &ast.SetConfig{Span: span}
	for more := true; more; more = call(",") {
		c := ast.ConfigCall{Name: argument(","), Value: argument(","), Local: argument(")"), Column: "set_config"}
		if p.Accept("as") || p.Peek().IsIdentifier() {
			c.Column = p.ident("a column name").Name
		}
		s.Calls = append(s.Calls, c)
	}
	if !p.Done() {
		refuse()
	}
	return s
}
