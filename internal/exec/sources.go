package exec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/aggstate"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
)

func (r *run) newCompiler(job *Job) *compiler {
	c := &compiler{
		run: r, job: job, changes: map[string]*tableScan{}, views: map[string]*viewScan{},
		sources: map[plan.Node]*sources{}, layouts: map[*plan.Aggregate]*aggstate.Layout{}, states: map[string]*state{},
	}
	for name, s := range job.Sources {
		if job.Full {
			s.Old, s.Change = nil, nil
		}
		scan := r.tableScan(s.Old, s.New, s.Options)
		if scan.change == nil && s.Change != nil {
			if scan.change = s.Change; r.inTask() {
				scan.change = s.Change.Share(0, 1) // without the counts of earlier tasks
			}
		}
		c.changes[name] = scan
	}
	for name, in := range job.Inputs {
		c.views[name] = r.viewScan(in)
	}
	c.whole = c
	return c
}

// sources is all that the rows of a node depend on. Each list is in order.
type sources struct {
	tables, views []string
	// readings holds, for before and after, the values that are taken from the clock.
	readings [2][]string
	// moved is set if one of those has changed.
	moved bool
}

func (c *compiler) sourcesOf(n plan.Node) *sources {
	if known := c.sources[n]; known != nil {
		return known
	}
	s := &sources{}
	if scan, ok := n.(*plan.Scan); ok && c.views[scan.Source] != nil {
		s.views = []string{scan.Source}
	} else if ok {
		s.tables = []string{scan.Source}
	}
	for _, reading := range plan.ClockReadings(n) {
		was, is := c.at(reading, before), c.at(reading, after)
		for v, value := range [2]expr.Expr{before: was, after: is} {
			s.readings[v] = append(s.readings[v], fmt.Sprint(reading, "=", value))
		}
		s.moved = s.moved || was.String() != is.String()
	}
	for _, in := range n.Inputs() {
		below := c.sourcesOf(in)
		s.tables, s.views, s.moved = append(s.tables, below.tables...), append(s.views, below.views...), s.moved || below.moved
		for v := range s.readings {
			s.readings[v] = append(s.readings[v], below.readings[v]...)
		}
	}
	for _, list := range []*[]string{&s.tables, &s.views, &s.readings[before], &s.readings[after]} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	c.sources[n] = s
	return s
}

// changed reports whether the job has to work on n.
func (c *compiler) changed(n plan.Node) bool {
	s := c.sourcesOf(n)
	return c.job.Full || s.moved ||
		slices.ContainsFunc(s.tables, func(name string) bool { return !c.changes[name].change.Empty() }) ||
		slices.ContainsFunc(s.views, func(name string) bool { return !c.views[name].Change.Empty() })
}

// snapshotsOf names the snapshots, the versions of views and the readings of the
// clock that make a version of n.
func (c *compiler) snapshotsOf(n plan.Node, v version) string {
	var key strings.Builder
	fmt.Fprint(&key, v == difference, v == difference && c.job.Full)
	under := c.sourcesOf(n)
	for _, name := range under.tables {
		s := c.changes[name]
		if v == difference {
			fmt.Fprintf(&key, " %q", s.key)
		} else if v == before && !s.change.Empty() {
			fmt.Fprintf(&key, " %q", s.from.Key())
		} else {
			fmt.Fprintf(&key, " %q", s.to.Key())
		}
	}
	for _, end := range []version{before, after} {
		if v != end && v != difference {
			continue
		}
		for _, name := range under.views {
			fmt.Fprint(&key, " ", c.views[name].stamp(end))
		}
		for _, reading := range under.readings[end] {
			fmt.Fprintf(&key, " %q", reading)
		}
	}
	return key.String()
}

// stateKey identifies what an operator makes of the job's change, for jobs to share.
type stateKey struct {
	change  string
	divided bool
}

// keyOf returns the key of the named state, which rests on n.
func (c *compiler) keyOf(name string, n plan.Node) stateKey {
	return stateKey{name + c.snapshotsOf(n, difference), c.divided()}
}

// nodeKey returns the key of an operator that shares its state with no other kind.
func (c *compiler) nodeKey(n plan.Node) stateKey { return c.keyOf(c.run.fingerprints.Of(n), n) }

func (c *compiler) scan(n *plan.Scan, v version, only *restriction) *stream {
	if view := c.views[n.Source]; view != nil {
		return c.run.scanView(view, n, v)
	}
	s := c.changes[n.Source]
	if v == before && !s.change.Empty() {
		s = c.run.tableScan(nil, s.from, s.options)
	} else if v != difference {
		s = c.run.tableScan(nil, s.to, s.options)
	}
	if c.divided() {
		s = c.run.shareOf(s)
	}
	return &stream{scan: s, fields: n.Columns, restriction: only}
}
