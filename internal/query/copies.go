package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/store"
)

// viewCopy is a DuckDB table of the rows of a view or its shadow, each with its hash. It only moves
// forward, a transaction at a time, so that running queries keep their version.
type viewCopy struct {
	id int64
	// lock is held to change the copy. Readers of the version that it has do without.
	lock chan struct{}
	// churn counts the rows deleted or appended since the table was last written whole.
	churn int64

	// size is 0 until loaded, and used is instance.uses at the last read. instance.mu guards both.
	size, used int64
}

func copyName(id int64) string {
	if id < 0 {
		return fmt.Sprintf("shadow_%d", -id)
	}
	return fmt.Sprintf("view_%d", id)
}

func copyTable(id int64) string { return "memory.main." + copyName(id) }

// namedCopy names the DuckDB view that shows a copy with its view's columns.
func namedCopy(id int64) []string { return []string{"memory", "main", "named_" + copyName(id)} }

func (in *instance) copyOf(id int64) *viewCopy {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.copies[id] == nil {
		in.copies[id] = &viewCopy{id: id, lock: make(chan struct{}, 1)}
	}
	return in.copies[id]
}

// useCopies makes each of s.views read exactly its version. Those for which the
// copy will not do as it stands move to s.relations.
func (s *session) useCopies(ctx context.Context, at *store.Snapshot) error {
	if len(s.views) == 0 {
		return nil
	}
	in := s.instance
	if s.why == answering && s.engine.isHome(in) {
		if err := s.sweep(ctx, at); err != nil {
			return err
		}
		if err := s.loadCopies(ctx); err != nil {
			return err
		}
	}
	var err error
	switch {
	case s.why == describing && !s.verdict.Stable:
		err = s.unpin(ctx) // finding the types of parameters may fail a transaction
	case !s.verdict.Stable || !s.pin.serves(s.views):
		err = s.repin(ctx) // the clock that a query reads is that of its transaction
	}
	if err != nil {
		return err
	}
	for relation, v := range s.views {
		if held := s.pin.view(v.id); !sameRows(held, v) {
			s.relations[relation] = s.rewound(ctx, held, v)
			delete(s.views, relation)
		}
	}
	return nil
}

// loadCopies brings the copies of s.views at least to their versions.
func (s *session) loadCopies(ctx context.Context) error {
	var wanted []*viewCopy
	for _, v := range s.views {
		if copySize(v) > s.engine.copyBudget() && len(v.sortKey) == 0 {
			continue // too large to keep, and it need not be sorted
		}
		c := s.instance.copyOf(v.id)
		if err := s.advance(ctx, c, v); err != nil {
			return err
		}
		s.instance.touch(c, copySize(v))
		wanted = append(wanted, c)
	}
	return s.evict(ctx, wanted)
}

// Warm brings the copies of views that queries have loaded up to their versions
// in at, so that the next query need not. It does the work of [Engine.Forget] too.
func (e *Engine) Warm(ctx context.Context, at *store.Snapshot) error {
	return e.atHome(func(s *session) error {
		failures := s.reword(s.sweep(ctx, at))
		for _, v := range s.instance.behind(at) {
			if s.conn == nil { // the last view's failure took it
				var err error
				if s.conn, err = s.instance.db.Connect(); err != nil {
					return errors.Join(failures, s.reword(err))
				}
			}
			failures = errors.Join(failures, s.reword(s.advance(ctx, s.instance.copyOf(v.id), v)))
		}
		return failures
	})
}

// Forget frees the copies of views that at no longer has. A copy keeps its view's
// files mapped, and so their room on the disk taken.
func (e *Engine) Forget(ctx context.Context, at *store.Snapshot) error {
	return e.atHome(func(s *session) error { return s.reword(s.sweep(ctx, at)) })
}

// atHome calls f with a session on the instance that has the copies, if there is one.
func (e *Engine) atHome(f func(*session) error) (err error) {
	e.mu.Lock()
	in := e.home
	if in != nil {
		in.users++
	}
	e.mu.Unlock()
	if in == nil {
		return nil
	}
	defer e.release(in)
	s := &session{engine: e, instance: in}
	defer s.close()
	if s.conn, err = in.db.Connect(); err != nil {
		return s.reword(err)
	}
	return f(s)
}

// behind returns the versions in at of the loaded copies that hold earlier ones.
func (in *instance) behind(at *store.Snapshot) (versions []*version) {
	for _, view := range at.Views() {
		for _, id := range []int64{view.ID, -view.ID} {
			if held := (*in.held.Load())[id]; held != nil {
				if v := held.successor(view, at); v != nil && held.number < v.number && !sameRows(held, v) {
					versions = append(versions, v)
				}
			}
		}
	}
	return versions
}

func viewFailure(v *store.View, err error) error {
	if fault.CodeOf(err) != fault.DamagedState {
		return err
	}
	return fault.New(fault.DamagedState, "cannot read materialized view %q: %w", v.Name, err).
		WithHint("Rebuild it with REFRESH MATERIALIZED VIEW %s FULL.", duck.Ident(v.Name))
}

// sweep frees the copies of views that no longer exist.
func (s *session) sweep(ctx context.Context, at *store.Snapshot) error {
	in := s.instance
	var gone map[int64]*viewCopy
	in.mu.Lock()
	if at.Version > in.swept {
		in.swept, gone = at.Version, maps.Clone(in.copies)
	}
	in.mu.Unlock()
	if len(gone) > 0 {
		for _, v := range at.Views() {
			delete(gone, v.ID)
			delete(gone, -v.ID)
		}
	}
	for _, c := range gone {
		if _, err := s.drop(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// drop frees a copy unless it is locked. Queries that are reading it go on.
func (s *session) drop(ctx context.Context, c *viewCopy) (dropped bool, err error) {
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	default:
		return false, nil
	}
	if (*s.instance.held.Load())[c.id] == nil {
		return false, nil
	}
	if err := s.unpin(ctx); err != nil {
		return false, err
	}
	s.instance.touch(c, 0)
	defer func() { s.instance.closeIdle(time.Now()) }()
	return true, s.commit(ctx, "DROP VIEW "+duck.Ident(namedCopy(c.id)...)+"; DROP TABLE "+copyTable(c.id), c.id, nil)
}

// copyBudget returns the bytes that copies may take. It leaves the other half of
// DuckDB's memory to queries.
func (e *Engine) copyBudget() int64 { return cmp.Or(e.cfg.Memory, math.MaxInt64) / 2 }

// copySize estimates the bytes of a copy: each row's hash and values.
func copySize(v *version) int64 {
	const hashBytes, valueBytes = 16, 8
	return 1 + v.count*hashBytes + max(v.rows.Size(), v.count*valueBytes*int64(len(v.columns)))
}

// touch notes a use of a copy, and its size.
func (in *instance) touch(c *viewCopy, size int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.uses++
	c.size, c.used = size, in.uses
}

// evict frees the least recently read copies until the rest are within the
// budget, but none that is wanted.
func (s *session) evict(ctx context.Context, wanted []*viewCopy) error {
	in, excess := s.instance, -s.engine.copyBudget()
	in.mu.Lock()
	copies := slices.SortedFunc(maps.Values(in.copies), func(a, b *viewCopy) int { return cmp.Compare(a.used, b.used) })
	sizes := make([]int64, len(copies))
	for i, c := range copies {
		sizes[i], excess = c.size, excess+c.size
	}
	in.mu.Unlock()
	for i := 0; i < len(copies) && excess > 0; i++ {
		if slices.Contains(wanted, copies[i]) {
			continue
		}
		if dropped, err := s.drop(ctx, copies[i]); err != nil {
			return err
		} else if dropped {
			excess -= sizes[i]
		}
	}
	return nil
}
