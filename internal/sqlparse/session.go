package sqlparse

import (
	"math"
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/token"
)

// sessionKeywords begin the statements that sessionStatement parses.
var sessionKeywords = []string{
	"set", "reset", "begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release",
	"discard", "unlisten", "prepare", "execute", "deallocate", "declare", "fetch", "move", "close",
}

func (p *parser) sessionStatement(span ast.Span) ast.Statement {
	switch keyword := p.OneOf(sessionKeywords...); keyword {
	case "set":
		return p.set(span)
	case "reset":
		return &ast.Reset{Span: span, Name: p.settingOrAll()}
	case "begin":
		_ = p.Accept("work") || p.Accept("transaction")
		return &ast.Begin{Span: span, Modes: p.modes("", false)}
	case "start":
		p.Expect("transaction")
		return &ast.Begin{Span: span, Start: true, Modes: p.modes("", false)}
	case "savepoint":
		return &ast.Savepoint{Span: span, Name: p.handle("a savepoint's name")}
	case "release":
		p.Accept("savepoint")
		return &ast.Release{Span: span, Name: p.handle("a savepoint's name")}
	case "discard":
		what := p.OneOf("all", "plans", "sequences", "temp", "temporary")
		return &ast.Discard{Span: span, What: strings.ToUpper(strings.TrimSuffix(what, "orary"))}
	case "unlisten":
		if !p.Accept("*") {
			p.handle("a channel's name or *")
		}
		return &ast.Unlisten{Span: span}
	case "prepare":
		return p.prepare(span)
	case "execute":
		return &ast.Execute{Span: span, Name: p.handle("a statement's name"), Args: p.writtenList("a value")}
	case "deallocate":
		p.Accept("prepare")
		return &ast.Deallocate{Span: span, Name: p.handleOrAll("a statement's name or ALL")}
	case "declare":
		return p.declare(span)
	case "fetch", "move":
		return p.fetch(span, keyword == "move")
	case "close":
		return &ast.Close{Span: span, Name: p.handleOrAll("a cursor's name or ALL")}
	default:
		_ = p.Accept("work") || p.Accept("transaction")
		if keyword == "rollback" && p.Accept("to") {
			p.Accept("savepoint")
			return &ast.RollbackTo{Span: span, Name: p.handle("a savepoint's name")}
		}
		chain := !p.Accept("and", "no", "chain") && p.Accept("and", "chain")
		return &ast.End{Span: span, Rollback: keyword == "rollback" || keyword == "abort", Chain: chain}
	}
}

// handle parses the name of something that the session holds. It is folded as
// PostgreSQL does, since the protocol names the same things exactly.
func (p *parser) handle(what string) ast.Ident {
	t := p.Name(what)
	if t.Kind == token.Word {
		t.Value = t.Lower()
	}
	return identOf(t)
}

func (p *parser) handleOrAll(what string) ast.Ident {
	if p.Accept("all") {
		return ast.Ident{}
	}
	return p.handle(what)
}

func (p *parser) prepare(span ast.Span) ast.Statement {
	s := &ast.Prepare{Span: span, Name: p.handle("a statement's name"), Types: p.writtenList("a type")}
	if p.Expect("as"); !p.atQuery() {
		p.ExpectedOneOf("select", "with")
	}
	if query := p.Rest(); len(query) > 0 {
		s.Query = p.source[query[0].Pos:query[len(query)-1].End()]
	}
	return s
}

// writtenList returns the text of each item of a list in parentheses, if one comes next.
func (p *parser) writtenList(what string) (items []string) {
	if !p.Accept("(") {
		return nil
	}
	for {
		start, end := p.Peek().Pos, 0
		for depth := 0; !p.Done() && (depth > 0 || !p.Peek().Is(",", ")")); {
			t := p.Next()
			if end = t.End(); t.Is("(", "[", "{") {
				depth++
			} else if t.Is(")", "]", "}") {
				depth--
			}
		}
		if end == 0 {
			_ = p.Expected(what) // the cursor keeps it
			return nil
		}
		if items = append(items, p.source[start:end]); !p.Accept(",") {
			p.Expect(")")
			return items
		}
	}
}

func (p *parser) declare(span ast.Span) ast.Statement {
	s := &ast.Declare{Span: span, Name: p.handle("a cursor's name")}
	for p.Accept("insensitive") || p.Accept("asensitive") || p.Accept("no", "scroll") {
		// Every cursor is like that.
	}
	if t := p.Peek(); t.Is("scroll", "binary") {
		p.Fail(t.Pos, fault.Unsupported, "a %s cursor is not supported", strings.ToUpper(t.Text)).
			Hint = "Leave the word out. A cursor only moves forward, and each FETCH chooses its format."
	}
	p.Expect("cursor")
	s.Hold = !p.Accept("without", "hold") && p.Accept("with", "hold")
	if p.Expect("for"); !p.atQuery() {
		p.ExpectedOneOf("select", "with")
	}
	s.Query = p.Rest()
	if n := len(s.Query) - 3; n > 0 && token.NewCursor(p.source, s.Query[n:]).Accept("for", "read", "only") {
		s.Query = s.Query[:n]
	}
	return s
}

func (p *parser) fetch(span ast.Span, move bool) ast.Statement {
	s := &ast.Fetch{Span: span, Move: move, Count: 1}
	switch {
	case p.Accept("next"):
	case p.Accept("prior"):
		s.Count = -1
	case p.Accept("first"):
		s.Direction = ast.Absolute
	case p.Accept("last"):
		s.Direction, s.Count = ast.Absolute, -1
	case p.Accept("absolute"):
		s.Direction, s.Count = ast.Absolute, p.rowCount()
	case p.Accept("relative"):
		s.Direction, s.Count = ast.Relative, p.rowCount()
	default:
		backward := !p.Accept("forward") && p.Accept("backward")
		if p.Accept("all") {
			s.Count = math.MaxInt64
		} else if t := p.Peek(); t.Kind == token.Number || t.Is("-", "+") {
			s.Count = p.rowCount()
		}
		if backward {
			s.Count = -s.Count
		}
	}
	_ = p.Accept("from") || p.Accept("in")
	s.Name = p.handle("a cursor's name")
	return s
}

func (p *parser) rowCount() int64 {
	negative := !p.Accept("+") && p.Accept("-")
	n, err := strconv.ParseInt(p.Peek().Value, 10, 64)
	if err != nil || p.Peek().Kind != token.Number {
		_ = p.Expected("a whole number of rows")
	}
	if p.Next(); negative {
		return -n
	}
	return n
}
