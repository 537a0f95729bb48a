package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
)

// unnesting evaluates a relation once for each row of a domain, as in Neumann
// and Kemper, "Unnesting Arbitrary Queries" (2015).
type unnesting struct {
	*correlation
	// domain has the distinct values of the outer columns, under their own ids.
	domain relation
}

// unnest returns the rows that r has for each value that the outer columns take in
// source, and the equalities that pair a row of source with its own.
func (c *correlation) unnest(r, source relation) (relation, []condition, error) {
	settleTies(source)
	values := &aggregation{columns: &c.columns, input: source}
	named := &projection{input: values}
	for _, id := range c.outer {
		col := c.column(id)
		if !comparesByEncoding(col.T) {
			return nil, nil, unsupported("correlation on the type %s", col.T)
		}
		named.define(col, values.key(col))
	}
	u := unnesting{correlation: c, domain: named}
	pushed, err := u.push(r)
	if err != nil {
		return nil, nil, err
	}
	if err := c.chargeFor(pushed); err != nil {
		return nil, nil, err
	}
	return u.renamed(pushed)
}

// renamed gives the domain's columns in r new ids, and equates those with the old.
func (u unnesting) renamed(r relation) (relation, []condition, error) {
	p := u.passOn(r)
	var conds []condition
	for i, col := range p.cols {
		if slices.Contains(u.outer, col.Index) {
			p.cols[i] = u.add(col.T, 0)
			equal, err := keyPair{left: col, right: p.cols[i], nullMatches: true}.condition()
			if err != nil {
				return nil, nil, err
			}
			conds = append(conds, equal)
		}
	}
	return p, conds, nil
}

// maxSearched bounds the relations that push looks through for outer columns, in a whole query.
const maxSearched = 500_000

// push returns r with the domain's columns added. The domain goes down until
// nothing below reads them, so no expression has to change.
func (u unnesting) push(r relation) (relation, error) {
	if walk(r, func(relation, []expr.Expr) { u.searched++ }); u.searched > maxSearched {
		return nil, unsupported("too much correlation")
	}
	if !u.reaches(r) {
		return u.innerJoin(r, u.domain, nil), nil
	}
	switch r := r.(type) {
	case alike:
		return u.push(r.projection)
	case *joinGroup:
		return u.pushIntoGroup(r)
	case *unionAll:
		union := &unionAll{}
		for _, branch := range r.branches {
			in, err := u.push(branch.input)
			if err != nil {
				return nil, err
			}
			union.branches = append(union.branches, u.project(branch, in))
		}
		return union, nil
	case *aggregation:
		if r.sets != nil {
			return u.push(r.perSet(r.calls, nil))
		}
	}

	inputs, _ := parts(r)
	in, err := u.push(inputs[0])
	if err != nil {
		return nil, err
	}
	switch r := r.(type) {
	case *filter:
		conds := slices.Clone(r.conds)
		if group, ok := in.(*joinGroup); ok {
			group.releaseKeys(conds)
		}
		return &filter{relation: in, conds: conds}, nil
	case *projection:
		return u.project(r, in), nil
	case *join:
		right, on, err := u.pushRight(r.right, r.on)
		return &join{columns: r.columns, kind: plan.Left, left: in, right: right, on: on}, err
	case *lookup:
		l := *r
		l.input = in
		l.facts, l.on, err = u.pushRight(r.facts, r.on)
		return &l, err
	case *aggregation:
		return u.group(r, in)
	case *repetition:
		return &repetition{columns: r.columns, input: in, copies: r.copies}, nil
	default:
		var keys []expr.Expr
		for _, id := range u.outer {
			keys = append(keys, u.column(id))
		}
		return u.partitioned(r, in, keys)
	}
}

func (u unnesting) project(p *projection, input relation) *projection {
	wider := &projection{input: input, cols: p.cols, exprs: slices.Clip(p.exprs)}
	u.expose(wider, u.outer)
	return wider
}

// pushRight handles an input of a join in which another has the domain already.
func (u unnesting) pushRight(r relation, on []condition) (relation, []condition, error) {
	if !u.reaches(r) {
		return r, on, nil
	}
	pushed, err := u.push(r)
	if err != nil {
		return nil, nil, err
	}
	right, same, err := u.renamed(pushed)
	return right, slices.Concat(on, same), err
}

func (u unnesting) pushIntoGroup(g *joinGroup) (relation, error) {
	group := &joinGroup{columns: g.columns, items: slices.Clone(g.items), conds: slices.Clip(g.conds)}
	first := slices.IndexFunc(g.items, u.reaches)
	if first < 0 {
		group.items = append(group.items, u.domain)
		return group, nil
	}
	var err error
	group.items[first], err = u.push(g.items[first])
	for i := first + 1; i < len(g.items) && err == nil; i++ {
		group.items[i], group.conds, err = u.pushRight(g.items[i], group.conds)
	}
	return group, err
}

// group aggregates input as a does, for each row of the domain.
func (u unnesting) group(a *aggregation, input relation) (relation, error) {
	groups := a.over(input)
	result := u.passOn(a)
	result.input = groups
	for _, id := range u.outer {
		result.define(u.column(id), groups.key(u.column(id)))
	}
	if len(a.keyCols) > 0 || a == u.sparse {
		return result, nil
	}

	// Without keys of its own, a has a row even for the values that have no input.
	facts, on, err := u.renamed(result)
	if err != nil {
		return nil, err
	}
	padded := u.passOn(a)
	padded.input = &lookup{columns: &u.columns, input: u.domain, facts: facts, on: on}
	for i, e := range padded.exprs {
		if padded.exprs[i], err = a.orEmpty(e); err != nil {
			return nil, err
		}
	}
	u.expose(padded, u.outer)
	return padded, nil
}

// orEmpty rewrites e, which reads the results of a, for a left join to a. Where
// that pads them, they take their values for no rows.
func (a *aggregation) orEmpty(e expr.Expr) (_ expr.Expr, err error) {
	counts := map[int]expr.Expr{}
	for _, call := range a.calls {
		if call.counts() {
			if counts[call.result.Index], err = typed(expr.Call("coalesce", call.result, expr.Int(0, call.result.T))); err != nil {
				return nil, err
			}
		}
	}
	return expr.Substitute(e, func(id int) expr.Expr { return counts[id] }), nil
}
