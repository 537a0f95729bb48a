package sqlparse

import (
	"strconv"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/token"
)

const refHint = "Write schema.table FOR VERSION AS OF 123, FOR VERSION AS OF 'branch-or-tag' or " +
	"FOR TIMESTAMP AS OF '2026-01-31 12:00:00', and then any alias."

// isRef reports whether [FOR] VERSION|TIMESTAMP AS OF stands at i. Without FOR
// the same words may be a column with the alias "of", so a constant must follow.
func (ts terms) isRef(i int) bool {
	written := ts.at(i).Is("for")
	if written {
		i++
	}
	if !ts.at(i).Is("version", "system_version", "timestamp", "system_time") || !ts.at(i+1).Is("as") || ts.at(i+2).Lower() != "of" {
		return false
	}
	value := ts.at(i + 3)
	return written || value.Kind == token.String || value.Kind == token.Number || value.Is("-") || ts.isTypedLiteral(i+3)
}

// attachRef reads the clause at i, and returns its end. It leaves the Ref on the
// last term of out, in a nameless Table that [parser.tableTerm] completes.
func (p *parser) attachRef(out, ts terms, i int) int {
	name := &ast.TableName{Pos: ts[i].Pos}
	if ts[i].Is("for") {
		i++
	}
	var end int
	if ts[i].Is("timestamp", "system_time") {
		name.Ref, end = p.timeRef(ts, i+3)
	} else {
		name.Ref, end = p.versionRef(ts, i+3)
	}
	last := out.at(len(out) - 1)
	switch next := ts.at(end); {
	case next.Kind == token.Symbol && !next.Is(","):
		p.Fail(next.Pos, fault.Syntax, "AS OF takes a constant, not an expression").Hint = refHint
	case !last.IsName() || last.Table != nil:
		p.misplacedRef(name.Pos)
	default:
		out[len(out)-1].Table = name
	}
	return end
}

func (p *parser) misplacedRef(pos int) {
	p.Fail(pos, fault.Syntax, "AS OF must directly follow the name of a base table").Hint = refHint
}

func (p *parser) versionRef(ts terms, i int) (_ ast.Ref, end int) {
	sign := ""
	if ts.at(i).Is("-") {
		sign, i = "-", i+1
	}
	t := ts.at(i)
	if t.Kind == token.String && sign == "" && t.Value != "" {
		return ast.Ref{Kind: ast.NamedRef, Name: t.Value}, i + 1
	}
	id, err := strconv.ParseInt(sign+t.Value, 10, 64)
	if err != nil || t.Kind != token.Number {
		p.Fail(ts[min(i, len(ts)-1)].Pos, fault.Syntax, "VERSION AS OF needs a snapshot id, or a branch or tag in single quotes").Hint = refHint
	}
	return ast.Ref{Kind: ast.SnapshotRef, Snapshot: id}, i + 1
}

func (p *parser) timeRef(ts terms, i int) (_ ast.Ref, end int) {
	day := ts.at(i).Is("date")
	if ts.at(i).Is("timestamp", "timestamptz", "date") {
		i = ts.typeEnd(i)
	}
	t := ts.at(i)
	at, ok := parseTime(t.Value)
	if !ok || t.Kind != token.String || day && len(t.Value) != len(time.DateOnly) {
		p.Fail(ts[min(i, len(ts)-1)].Pos, fault.Syntax, "TIMESTAMP AS OF needs a time in single quotes, in UTC or with an offset").Hint = refHint
	}
	return ast.Ref{Kind: ast.TimeRef, Time: at}, i + 1
}

// parseTime reads an ISO date or time. One without an offset is in UTC.
func parseTime(text string) (time.Time, bool) {
	text = strings.TrimSuffix(strings.TrimSpace(text), " UTC")
	for _, clock := range []string{"", " 15:04", " 15:04:05", "T15:04", "T15:04:05"} {
		for _, zone := range []string{"", "Z07:00", "Z07", "Z0700", " Z07:00", " Z07", " Z0700"} {
			if t, err := time.Parse(time.DateOnly+clock+zone, text); err == nil {
				return t.UTC(), true
			}
		}
	}
	return time.Time{}, false
}
