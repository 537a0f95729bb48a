// Package shadow makes the stored groups of a view's aggregate readable as a
// relation of their own. It has the groups that HAVING hides, the keys that the
// select list leaves out, and the sums and counts behind an average.
package shadow

import (
	"context"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/aggstate"
	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// Definition is what all the versions of a shadow have in common. It does not change.
type Definition struct {
	// Select gives the shadow's rows at the snapshots that its view reflects.
	// It names columns as the view's own SELECT does.
	Select *ast.Select
	// Columns has a field for each item of Select.
	Columns []vector.Field
	// Whole is set if the view has a row for each group.
	Whole bool

	fingerprint string // of the view's plan
	state       string // the name of the groups' collection
	layout      *aggstate.Layout
	keys        int
	shown       []int
}

// Define returns the definition of a shadow. Its groups are laid out by layout and
// stored under the name state, by views whose plan has the given fingerprint.
func Define(s *plan.Shadow, fingerprint, state string, layout *aggstate.Layout) *Definition {
	return &Definition{
		Select: s.Select, Columns: s.Columns, fingerprint: fingerprint, state: state,
		layout: layout.Reading(s.Readings), keys: len(s.Groups.Keys), shown: s.Shown, Whole: s.Whole,
	}
}

// View is a shadow at one version of its materialized view.
type View struct {
	*Definition
	Of *store.View
	// RowCount is exact if the shadow is Whole, and otherwise an upper bound.
	RowCount int64

	groups *store.Collection
}

// At returns the shadow of a committed version of the view, or nil if that does not keep its groups.
func (d *Definition) At(v *store.View) *View {
	groups := v.State[d.state]
	lost := groups.Empty() && (d.keys == 0 || v.RowCount > 0)
	if v.Stateless || v.Fingerprint != d.fingerprint || lost {
		return nil
	}
	s := &View{Definition: d, Of: v, RowCount: v.RowCount, groups: groups}
	if !d.Whole {
		s.RowCount, _ = groups.Weights()
	}
	return s
}

// Identity returns a text that two versions of one view's shadow share only if they
// have the same rows. The view's version will not do: its rows may stay while groups change.
func (v *View) Identity() string { return v.state + " " + v.groups.Identity() }

// SortKey returns the shadow's names for the view's SORTKEY, as far as that consists of its keys.
func (v *View) SortKey() (names []string) {
	for _, name := range v.Of.SortKey {
		col := slices.IndexFunc(v.Of.Columns, func(c vector.Field) bool { return strings.EqualFold(c.Name, name) })
		if col < 0 || v.shown[col] < 0 || v.shown[col] >= v.keys {
			break
		}
		names = append(names, v.Columns[v.shown[col]].Name)
	}
	return names
}

// Rows returns the shadow's rows.
func (v *View) Rows() Rows { return Rows{v.groups, v.layout} }

// Since returns the change from the rows of another version, earlier or later, to v's.
// It is gathered in scratch, an empty [store.Sum] change. The result is false if
// the versions share too little for the change to be cheaper than the rows.
func (v *View) Since(ctx context.Context, other *View, scratch *store.Change) (_ Rows, ok bool, err error) {
	touched := store.Unshared(other.groups, v.groups)
	if other.state != v.state || touched.Len() > v.RowCount {
		return Rows{}, false, nil
	}
	w := scratch.Writer()
	add := func(groups *store.Collection, keys *vector.Strings, weight int64) error {
		return groups.Lookup(keys, func(i int, state []byte, _ int64) error {
			w.Add(keys.At(i), state, weight)
			return nil
		})
	}
	err = touched.EachKey(func(keys *vector.Strings) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := add(other.groups, keys, -1); err != nil {
			return err
		}
		return add(v.groups, keys, 1)
	})
	if err != nil {
		return Rows{}, false, err
	}
	moves, err := scratch.Seal(ctx)
	return Rows{moves, v.layout}, err == nil, err
}

// Rows shows a collection of groups as one of encoded rows, like a view's.
type Rows struct {
	groups *store.Collection
	layout *aggstate.Layout
}

// Len returns an upper bound on the number of rows.
func (r Rows) Len() int64 { return r.groups.Len() }

// Weights is [store.Collection.Weights].
func (r Rows) Weights() (positive, negative int64) { return r.groups.Weights() }

// Size returns the bytes that the groups take.
func (r Rows) Size() int64 { return r.groups.Size() }

// Scan is [store.Collection.Scan]. In a change, a row may come twice with opposite weights.
func (r Rows) Scan(part, parts int, fn func(row, value []byte, weight int64) error) error {
	var rows vector.Encoder
	return r.layout.Rows(r.groups, part, parts, func(b *vector.Batch) error {
		rows.Rows(b.Cols, b.Len)
		for i := range b.Len {
			if err := fn(rows.At(i), nil, b.WeightAt(i)); err != nil {
				return err
			}
		}
		return nil
	})
}
