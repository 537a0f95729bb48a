package query

import (
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/token"
	"github.com/mvd/mvd/internal/vector"
)

// hider gives DuckDB, which has no hidden columns, the effect of them. A table gets
// its hidden columns only in a SELECT block that mentions one. There each star
// excludes them, and a NATURAL join is spelled out with USING.
type hider struct {
	query   *ast.Query
	aliases map[string]string
	// visible and hidden hold the columns of each table and view, by key.
	visible, hidden map[string][]vector.Field
	// shown holds the positions of the names that must be read with their hidden columns.
	shown map[int]bool
	err   error
}

var (
	blockEnds = []string{"union", "intersect", "except"}
	fromEnds  = []string{"select", "where", "group", "having", "window", "qualify", "order", "limit", "offset"}
)

// verbatim is a term that is printed as it stands.
func verbatim(sql string, pos int) ast.Term {
	return ast.Term{Token: token.Token{Kind: token.Word, Text: sql, Pos: pos}}
}

// indexOf returns the first position from start on that holds one of the keywords, or len(terms).
func indexOf(terms []ast.Term, start int, keywords ...string) int {
	for i := start; i < len(terms); i++ {
		if terms[i].Is(keywords...) && (!terms[i].Is("from") || !ast.TermAt(terms, i-1).Is("distinct") || !ast.TermAt(terms, i-2).Is("is", "not")) {
			return i
		}
	}
	return len(terms)
}

func mentions(terms []ast.Term, name string) (found bool) {
	ast.WalkTerms(terms, func(rest []ast.Term) {
		found = found || rest[0].IsName() && strings.EqualFold(rest[0].Value, name)
	})
	return found
}

// rewrite returns a copy of terms with every block, at any depth, adjusted.
func (h *hider) rewrite(terms []ast.Term) (out []ast.Term) {
	terms = slices.Clone(terms)
	for i := range terms {
		terms[i].Inner = h.rewrite(terms[i].Inner)
	}
	for len(terms) > 0 {
		end := indexOf(terms, 1, blockEnds...)
		out, terms = append(out, h.block(slices.Clone(terms[:end]))...), terms[end:]
	}
	return out
}

// mention is a table in a FROM clause that is read with its hidden columns.
type mention struct {
	alias   string
	columns []string // qualified and quoted
}

func (h *hider) block(terms []ast.Term) []ast.Term {
	from := indexOf(terms, 0, "from")
	if from == len(terms) {
		return terms
	}
	end := indexOf(terms, from, fromEnds...)
	var shown []mention
	clause, _ := h.from(terms[from+1:end], terms, &shown)
	if len(shown) == 0 {
		return terms
	}
	if indexOf(terms, 0, "select") == len(terms) {
		clause = append(clause, verbatim("SELECT", terms[from].Pos), verbatim("*", terms[from].Pos))
	}
	return exclude(slices.Concat(terms[:from+1], clause, terms[end:]), shown, false)
}

// side is what a join knows of its operands.
type side struct {
	names []string
	// opaque is set if some columns are not among names, and shows if some are hidden ones.
	opaque, shows bool
}

func (s side) with(o side) side {
	return side{slices.Concat(s.names, o.names), s.opaque || o.opaque, s.shows || o.shows}
}

// from adjusts a FROM clause of block, or a join in parentheses.
func (h *hider) from(terms, block []ast.Term, shown *[]mention) (out []ast.Term, all side) {
	var left side
	for len(terms) > 0 {
		// Each piece is [NATURAL] [kind] JOIN operand [condition], or the like after a comma.
		start := 0
		if len(out) > 0 {
			start = min(indexOf(terms, 0, "join", ",")+1, len(terms))
		}
		end := indexOf(terms, start, "join", ",", "natural")
		for end < len(terms) && end > start+1 && terms[end-1].Is("left", "right", "full", "outer", "inner", "cross", "semi", "anti", "asof", "positional") {
			end--
		}
		piece := slices.Clone(terms[:max(end, 1)])
		terms = terms[len(piece):]
		right := h.operand(piece[min(start, len(piece)):], block, shown)
		switch first := piece[0]; {
		case first.Is(","):
			left = side{}
		case first.Is("natural") && (left.shows || right.shows):
			piece = append(piece[1:], h.using(left, right, first.Pos))
		}
		out, left, all = append(out, piece...), left.with(right), all.with(right)
	}
	return out, all
}

// operand notes what terms, an operand of a join with its alias, offers. It changes them in place.
func (h *hider) operand(terms, block []ast.Term, shown *[]mention) (s side) {
	var alias string
	if ast.TermAt(terms, 1).Is(":") {
		alias, terms = terms[0].Value, terms[2:]
	}
	t, next := ast.TermAt(terms, 0), 1
	if ast.TermAt(terms, next).Is("as") {
		next++
	}
	switch {
	case t.Is("(") && !ast.TermAt(terms, next).IsIdentifier() && !ast.TermAt(t.Inner, 0).Is("select", "with", "from", "values") &&
		indexOf(t.Inner, 0, blockEnds...) == len(t.Inner):
		terms[0].Inner, s = h.from(t.Inner, block, shown)
		return s
	case t.Table == nil:
		return side{opaque: true}
	case !t.Aliased:
		alias = h.aliases[t.Table.TableKey()]
	case alias == "":
		alias = ast.TermAt(terms, next).Value
	}
	for _, f := range h.visible[t.Table.Key()] {
		s.names = append(s.names, f.Name)
	}
	if renamed := ast.TermAt(terms, next+1); t.Aliased && renamed.Is("(") {
		for i := 0; i < len(s.names) && 2*i < len(renamed.Inner); i++ {
			s.names[i] = renamed.Inner[2*i].Value
		}
	}
	hidden := h.hidden[t.Table.Key()]
	if s.shows = slices.ContainsFunc(hidden, func(f vector.Field) bool { return mentions(block, f.Name) }); s.shows {
		m := mention{alias: alias}
		for _, f := range hidden {
			m.columns = append(m.columns, duck.Ident(alias, f.Name))
		}
		*shown, h.shown[t.Table.Pos] = append(*shown, m), true
	}
	return s
}

// using returns the USING clause that a NATURAL join stands for.
func (h *hider) using(left, right side, pos int) ast.Term {
	var shared []string
	for _, name := range right.names {
		if slices.ContainsFunc(left.names, func(other string) bool { return ast.FoldName(other) == ast.FoldName(name) }) {
			shared = append(shared, duck.Ident(name))
		}
	}
	switch {
	case left.opaque || right.opaque:
		h.err = fault.New(fault.Unsupported, "a SELECT that reads row lineage cannot have a NATURAL join with a subquery").
			WithHint("Name the columns to join on, with USING or ON.").At(h.query.Source, pos)
	case len(shared) == 0:
		h.err = fault.New(fault.UndefinedColumn, "the sides of this NATURAL join have no column in common").
			WithHint("Name the columns to join on, with USING or ON.").At(h.query.Source, pos)
	}
	return verbatim("USING ("+strings.Join(shared, ", ")+")", pos)
}

// exclude takes the hidden columns out of the stars among terms, subqueries apart.
// If listed is set, a star may stand first, as it does in COLUMNS(*).
func exclude(terms []ast.Term, shown []mention, listed bool) (out []ast.Term) {
	for i := 0; i < len(terms); i++ {
		t, before := terms[i], ast.TermAt(terms, i-1)
		if t.Close != "" && !ast.TermAt(t.Inner, 0).Is("select", "with", "from") {
			t.Inner = exclude(t.Inner, shown, before.Is("columns"))
		}
		out = append(out, t)
		afterOn := before.Is("(") && ast.TermAt(terms, i-2).Is("on") && ast.TermAt(terms, i-3).Is("distinct")
		star := i == 0 && listed || afterOn || before.Is("select", "distinct", "all", ",", ".")
		if !t.Is("*") || !star || ast.TermAt(terms, i+1).Is("columns") {
			continue
		}
		var columns []string
		for _, m := range shown {
			table := ast.TermAt(terms, i-2).Value
			if !before.Is(".") || ast.FoldName(m.alias) == ast.FoldName(table) || strings.EqualFold(m.alias, ast.TermAt(terms, i-4).Value+"."+table) {
				columns = append(columns, m.columns...)
			}
		}
		if len(columns) == 0 {
			continue
		}
		list := ast.Term{Token: token.Token{Kind: token.Symbol, Text: "(", Pos: t.Pos}, Close: ")"}
		list.Inner = []ast.Term{verbatim(strings.Join(columns, ", "), t.Pos)}
		if ast.TermAt(terms, i+1).Is("exclude") && i+2 < len(terms) {
			own := terms[i+2].Inner
			if i += 2; !terms[i].Is("(") {
				start := i
				for ast.TermAt(terms, i+1).Is(".") && i+2 < len(terms) {
					i += 2
				}
				own = terms[start : i+1]
			}
			list.Inner = slices.Concat(list.Inner, []ast.Term{verbatim(",", t.Pos)}, own)
		}
		out = append(out, verbatim("EXCLUDE", t.Pos), list)
	}
	return out
}
