package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strconv"

	"github.com/mvd/mvd/internal/vector"
)

// Fingerprints remembers the fingerprint of each node that it has seen.
type Fingerprints map[Node]string

// Of returns the fingerprint of n, which identifies what it computes and the state that
// it keeps. It rests on field ids and types, so renaming a column does not change it.
func (f Fingerprints) Of(n Node) string {
	if known, ok := f[n]; ok {
		return known
	}
	h := sha256.New()
	describe(h, n)
	for _, in := range n.Inputs() {
		_, _ = io.WriteString(h, "<"+f.Of(in))
	}
	f[n] = hex.EncodeToString(h.Sum(nil)[:12])
	return f[n]
}

func describe(w io.Writer, n Node) {
	say := func(format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }
	switch n := n.(type) {
	case *Scan:
		say("scan %q", n.Source)
		for _, c := range n.Columns {
			say(" %s", FieldKey(c))
		}
	case *Values:
		say("values %v", n.Types())
		for i := range n.Rows.Len {
			say(" %x*%d", vector.AppendRow(nil, n.Rows.Cols, i), n.Rows.WeightAt(i))
		}
	case *Filter:
		say("filter %s", n.Cond)
	case *Project:
		say("project %q", n.Exprs)
	case *UnionAll:
		say("union")
	case *Join:
		say("join %d %d %v", n.Kind, n.Strategy, n.Keys)
		if n.Cond != nil {
			say(" %s", n.Cond)
		}
	case *PerKey:
		say("per key %v %v %d %s", n.Keys, n.Order, n.Keep, n.Func)
	case *TopN:
		say("top %v %d %d", n.Order, n.Offset, n.Limit)
	case *Aggregate:
		say("aggregate %v", n.Keys)
		for _, c := range n.Calls {
			say(" %s%v %t %s", c.Func, c.Args, c.Distinct, c.Type)
		}
	}
}

// FieldKey identifies what reading a field gives: its id and type, at every depth.
func FieldKey(f vector.Field) string {
	key := fmt.Sprintf("%d:%s", f.ID, f.Type)
	for _, member := range f.Type.Fields {
		if f.Type.Kind == vector.Variant { // its keys have names, and no ids
			key += strconv.Quote(member.Name)
		}
		key += "(" + FieldKey(member) + ")"
	}
	return key
}
