package ast

import (
	"strconv"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/token"
)

// Ident is a name. Its Name is empty where an optional one was left out.
type Ident struct {
	Name string
	Pos  int
}

// Key returns the form in which names are compared.
func (i Ident) Key() string { return strings.ToLower(i.Name) }

// FoldName returns the form in which DuckDB compares names: it folds ASCII letters only.
func FoldName(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// SameName reports whether DuckDB takes a and b for one name. See [FoldName].
func SameName(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		if lower := a[i] | 0x20; a[i] != b[i] && (lower != b[i]|0x20 || lower < 'a' || lower > 'z') {
			return false
		}
	}
	return true
}

// Renamed returns names with aliases in place of the first, and repeats numbered as DuckDB does.
func Renamed(names []string, aliases []Ident) []string {
	out, taken := make([]string, len(names)), map[string]bool{}
	for i, name := range names {
		if i < len(aliases) {
			name = aliases[i].Name
		}
		out[i] = name
		for n := 1; taken[FoldName(out[i])]; n++ {
			out[i] = name + "_" + strconv.Itoa(n)
		}
		taken[FoldName(out[i])] = true
	}
	return out
}

// Database is the name of the one database, which may stand before a schema's.
const Database = "mvd"

// ViewSchema is the schema that views may be said to be in.
const ViewSchema = "public"

// TableName is [[catalog.]schema.]name, with the state of the table that is meant.
type TableName struct {
	Catalog, Schema, Name string
	Ref                   Ref
	Pos                   int
}

// RefKind says how a [Ref] picks a snapshot.
type RefKind uint8

// The kinds of Ref.
const (
	CurrentRef  RefKind = iota
	SnapshotRef         // FOR VERSION AS OF 123
	NamedRef            // FOR VERSION AS OF 'branch-or-tag'
	TimeRef             // FOR TIMESTAMP AS OF '2026-01-02 03:04:05'
)

// Ref picks one snapshot of a base table. The zero value is the current one.
type Ref struct {
	Kind     RefKind
	Snapshot int64
	// Name is a branch or a tag. Its case counts.
	Name string
	// Time is in UTC.
	Time time.Time
}

// String returns the clause as SQL, after a space, or "" for the current snapshot.
func (r Ref) String() string {
	switch r.Kind {
	case SnapshotRef:
		return " FOR VERSION AS OF " + strconv.FormatInt(r.Snapshot, 10)
	case NamedRef:
		return " FOR VERSION AS OF " + token.QuoteString(r.Name)
	case TimeRef:
		return " FOR TIMESTAMP AS OF '" + r.Time.Format("2006-01-02 15:04:05.999999999") + "'"
	default:
		return ""
	}
}

// String returns the parts joined by dots, for messages.
func (n TableName) String() string {
	s := n.Name
	for _, part := range []string{n.Schema, n.Catalog} {
		if part != "" {
			s = part + "." + s
		}
	}
	return s
}

// Key returns TableKey and then the Ref, so that two states of a table differ.
func (n TableName) Key() string { return n.TableKey() + n.Ref.String() }

// TableKey returns "schema.name", or "name" alone, in lower case. A part is
// quoted if it could pass for two.
func (n TableName) TableKey() string {
	part := func(name string) string {
		if strings.ContainsAny(name, `."`) {
			return token.QuoteName(name)
		}
		return name
	}
	return strings.ToLower(TableName{Schema: part(n.Schema), Name: part(n.Name)}.String())
}

// InViewSchema reports whether n has no schema, or [ViewSchema].
func (n TableName) InViewSchema() bool {
	return n.Schema == "" || strings.EqualFold(n.Schema, ViewSchema)
}
