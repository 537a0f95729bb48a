package store

import (
	"context"
	"sync"
)

// Tx is a set of changes to a version. They take effect together at [Tx.Commit],
// or not at all. Only Compact and Difference may be called concurrently.
type Tx struct {
	store *Store
	base  *Snapshot
	next  *Snapshot
	// parent is the version that the commit followed, and until then base.
	parent   *Snapshot
	required []func(latest *Snapshot) bool
	journal  []journalRecord
	locked   bool // it holds the write lock
	closed   bool

	mu     sync.Mutex
	merges map[string]*sharedMerge // by the addresses of their inputs
	built  []*segment              // by merges
	files  []string                // made for this transaction
}

// sharedMerge is a merge that is done once for all the views that need it.
type sharedMerge struct {
	inputs []*segment // kept so that their addresses are not reused
	once   sync.Once
	result *segment
	err    error
}

// Draft starts a transaction on the latest version, and holds up nobody. Its
// commit takes the write lock briefly, and may fail with [ErrConflict].
func (s *Store) Draft(ctx context.Context) (*Tx, error) {
	base, err := s.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return &Tx{store: s, base: base, parent: base, next: base.successor(), merges: map[string]*sharedMerge{}}, nil
}

// Begin starts a transaction that cannot conflict, because it holds the write
// lock throughout. Every other commit waits for it, so it must be short.
func (s *Store) Begin(ctx context.Context) (*Tx, error) {
	if err := s.acquire(ctx); err != nil {
		return nil, err
	}
	tx, err := s.Draft(ctx)
	if err != nil {
		s.release()
		return nil, err
	}
	tx.locked = true
	s.sweepSpills()
	return tx, nil
}

// Snapshot returns the state with the transaction's changes so far. Unlike a
// committed snapshot, it follows later ones.
func (tx *Tx) Snapshot() *Snapshot { return tx.next }

// Base returns the version that the transaction started from.
func (tx *Tx) Base() *Snapshot { return tx.base }

// PutSchema adds or replaces a schema, which the caller must no longer change.
func (tx *Tx) PutSchema(s *Schema) { tx.next.schemas[fold(s.Name)] = s }

// DropSchema removes a schema.
func (tx *Tx) DropSchema(name string) { delete(tx.next.schemas, fold(name)) }

// PutView adds or replaces the view of v's name. A view whose ID is 0 gets a
// new one, which the commit changes if another has taken it: no other view of
// the transaction may record it. To rename a view, drop the old name too. The
// caller must no longer change v.
func (tx *Tx) PutView(v *View) {
	if v.ID == 0 {
		tx.next.lastID++
		v.ID = tx.next.lastID
	}
	tx.next.views[fold(v.Name)] = v
}

// DropView removes a view.
func (tx *Tx) DropView(name string) { delete(tx.next.views, fold(name)) }

// Close gives up whatever was not committed. It may be called more than once.
func (tx *Tx) Close() {
	if tx.closed {
		return
	}
	tx.closed = true
	if tx.locked {
		tx.store.release()
	}
	for _, name := range tx.files {
		tx.store.files.discard(name)
	}
	for _, s := range tx.built {
		tx.store.discard(s)
	}
	tx.store.chunks.trim(tx.store.limits.buffers / 4)
}
