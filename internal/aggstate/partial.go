package aggstate

import "github.com/mvd/mvd/internal/vector"

// Partial is what some rows add to their groups. It serves one goroutine.
//
// The caller numbers the groups from 0, and gives each method the group of every
// row and the number of groups so far. Columns that no call takes may be nil.
type Partial struct {
	layout *Layout
	table  *table
	narrow narrowSums
}

// NewPartial returns an empty partial state.
func (l *Layout) NewPartial() *Partial {
	p := &Partial{layout: l, table: l.newTable()}
	for i, s := range l.slots {
		if sum, ok := p.table.accs[i].(*intSum); ok && !s.distinct && sum.arg.Layout() == vector.IntLayout {
			p.narrow.sums, p.narrow.args = append(p.narrow.sums, sum), append(p.narrow.args, s.arg)
		}
	}
	return p
}

// Add folds in rows of the layout's input.
func (p *Partial) Add(groups []int32, count int, rows *vector.Batch) {
	p.table.resize(count)
	summed := p.narrow.add(p.table.rows, groups, rows)
	if !summed {
		for i, g := range groups {
			p.table.rows[g] += rows.WeightAt(i)
		}
	}
	for i, s := range p.layout.slots {
		sum, isSum := p.table.accs[i].(*intSum)
		if narrow := isSum && sum.arg.Layout() == vector.IntLayout; !s.distinct && (!narrow || !summed) {
			p.table.accs[i].update(groups, rows.Cols[s.arg], rows)
		}
	}
}

// AddDistinct folds in values of an input column that have appeared in their
// group (weight 1) or vanished from it (−1).
func (p *Partial) AddDistinct(column int, groups []int32, count int, rows *vector.Batch) {
	p.update(groups, count, rows, func(s slot) bool { return s.distinct && s.arg == column })
}

// AddRescanned folds in the current rows of groups that [Layout.Apply] set aside.
func (p *Partial) AddRescanned(groups []int32, count int, rows *vector.Batch) {
	p.update(groups, count, rows, func(s slot) bool { return s.class >= least })
}

func (p *Partial) update(groups []int32, count int, rows *vector.Batch, takes func(slot) bool) {
	p.table.resize(count)
	for i, s := range p.layout.slots {
		if takes(s) {
			p.table.accs[i].update(groups, rows.Cols[s.arg], rows)
		}
	}
}

// Size estimates the bytes that p holds.
func (p *Partial) Size() int {
	size := 8*cap(p.table.rows) + 8*cap(p.narrow.words)
	for _, a := range p.table.accs {
		size += a.size()
	}
	return size
}

// Encode appends the state of a group, as [Layout.Apply] takes it.
func (p *Partial) Encode(dst []byte, group int) []byte {
	p.table.resize(max(len(p.table.rows), group+1))
	p.narrow.carry(p.table.rows)
	return p.table.encode(dst, group)
}
