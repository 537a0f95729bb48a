package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/testhook"
)

// quickSync is the most bytes of new files that are synced under the write lock.
const quickSync = 8 << 20

// Commit makes the transaction durable and closes it, whether or not it succeeds.
// A draft that has changed nothing writes nothing.
func (tx *Tx) Commit(ctx context.Context) error {
	if tx.closed {
		return fault.New(fault.Internal, "internal error: commit of a closed transaction")
	}
	defer tx.Close()
	if err := ctx.Err(); err != nil {
		return err
	}
	if !tx.locked && len(tx.journal) == 0 && len(tx.changedNames()) == 0 && !tx.changesSchemas() {
		return nil
	}
	testhook.Reach(ctx, testhook.CommitBegun)
	if err := tx.packSegments(); err != nil {
		return err
	}
	syncs, size := tx.syncFiles()
	defer func() { _ = syncs.Wait() }() // only an earlier failure leaves them running
	if size > quickSync {
		if err := syncs.Wait(); err != nil {
			return err
		}
	}
	latest, err := tx.lock(ctx)
	if err != nil {
		return err
	}
	next, err := tx.rebase(latest)
	if err != nil {
		return err
	}
	return tx.publish(ctx, latest, next, syncs)
}

// lock gives tx the write lock, and returns the latest version.
func (tx *Tx) lock(ctx context.Context) (*Snapshot, error) {
	if tx.locked {
		return tx.base, nil
	}
	if err := tx.store.acquire(ctx); err != nil {
		return nil, err
	}
	tx.locked = true
	tx.store.sweepSpills()
	return tx.store.Snapshot(ctx)
}

// publish makes next the version after latest.
func (tx *Tx) publish(ctx context.Context, latest, next *Snapshot, syncs *errgroup.Group) error {
	s := tx.store
	commit := func() error { return tx.commitRecords(latest, next, syncs) }
	err := s.withReserve(func() int64 { return s.reserveToKeep(latest, next) }, commit)
	if s.reconnectAfter(err) {
		err = commit()
	}
	if err != nil {
		return err
	}
	testhook.Reach(ctx, testhook.Committed)
	tx.parent = latest
	s.latest.Store(next)
	for name, p := range latest.packs {
		if next.packs[name] == nil && !p.inline() {
			_ = os.Remove(s.files.path(name)) // or a sweep will
			if len(next.views) < len(latest.views) {
				unmapSoon()
			}
		}
	}
	// Only now is it certain which version a restart would find. Until this commit,
	// SQLite's log may have ended in one that had failed, or that was never synced.
	s.files.sweep(next.packs)
	s.refillReserve()
	return nil
}

func (tx *Tx) commitRecords(latest, next *Snapshot, syncs *errgroup.Group) error {
	// The records are written while the files are synced, and committed after.
	sqlTx, err := tx.writeRecords(latest, next)
	if syncErr := syncs.Wait(); err != nil {
		return tx.store.databaseError(err)
	} else if syncErr != nil {
		_ = sqlTx.Rollback() // the failure to report is the sync's
		return syncErr
	}
	// A commit that reports failure may still have reached the disk. From here
	// on, only a sweep, which follows a later commit, may remove these files.
	for name := range next.packs {
		tx.store.files.disown(name)
	}
	return tx.store.databaseError(sqlTx.Commit())
}

func (v *View) eachSegment(visit func(*segment)) {
	for _, s := range v.Rows.list() {
		visit(s)
	}
	for _, c := range v.State {
		for _, s := range c.list() {
			visit(s)
		}
	}
	for _, c := range v.log {
		for _, s := range c.list() {
			visit(s)
		}
	}
}

// packSegments puts all the segments that are only in memory into one pack,
// and points the views at the packed copies.
func (tx *Tx) packSegments() error {
	var loose []*segment
	var changed []*View
	packed := map[*segment]*segment{}
	for name, v := range tx.next.views {
		if v == tx.base.views[name] {
			continue
		}
		changed = append(changed, v)
		v.eachSegment(func(s *segment) {
			if _, seen := packed[s]; s.pack == nil && !seen {
				loose, packed[s] = append(loose, s), nil
			}
		})
	}
	if len(loose) == 0 {
		return nil
	}
	p, err := tx.writePack(loose)
	if err != nil {
		return err
	}
	offset := int64(0)
	for _, s := range loose {
		packed[s] = p.segment(offset, s.size, s.tally)
		offset += s.size
	}
	for _, v := range changed {
		moved := &View{Definition: v.Definition, Progress: v.Progress, Rows: v.Rows.replace(packed), State: map[string]*Collection{}}
		for name, c := range v.State {
			moved.State[name] = c.replace(packed)
		}
		for _, c := range v.log {
			moved.log = append(moved.log, c.replace(packed))
		}
		tx.PutView(moved)
	}
	return nil
}

func (c *Collection) replace(with map[*segment]*segment) *Collection {
	if !slices.ContainsFunc(c.list(), func(s *segment) bool { return with[s] != nil }) {
		return c
	}
	segments := slices.Clone(c.segments)
	for i, s := range segments {
		if with[s] != nil {
			segments[i] = with[s]
		}
	}
	return &Collection{c.mode, segments}
}

func (tx *Tx) writePack(segments []*segment) (*pack, error) {
	if size := totalSize(segments); size <= tx.store.limits.inlinePack {
		p := &pack{name: newPackName(inlineSuffix), data: make([]byte, 0, size)}
		for _, s := range segments {
			p.data = append(p.data, s.data...)
		}
		return p, nil
	}
	out := &segmentWriter{store: tx.store}
	var err error
	for _, s := range segments {
		if out.buffer(s.data); len(out.waiting) > 1 {
			if err = out.flush(false); err != nil {
				break
			}
		}
	}
	var p *pack
	if err == nil {
		p, err = out.finishFile()
	}
	if out.file == nil {
		return nil, err
	}
	tx.files = append(tx.files, out.name)
	return p, errors.Join(err, diskError(out.file.Close()))
}

// syncFiles starts to make the new files and their names durable, and returns their
// size. The syncs run side by side, so that the file system can serve them with one flush.
func (tx *Tx) syncFiles() (_ *errgroup.Group, size int) {
	var paths []string
	seen := map[*pack]bool{}
	for name, v := range tx.next.views {
		if v == tx.base.views[name] {
			continue
		}
		v.eachSegment(func(s *segment) {
			if p := s.pack; !p.inline() && !seen[p] && tx.base.packs[p.name] == nil {
				seen[p], paths, size = true, append(paths, tx.store.files.path(p.name)), size+len(p.data)
			}
		})
	}
	if len(paths) > 0 {
		paths = append(paths, tx.store.files.dir)
	}
	group := new(errgroup.Group)
	group.SetLimit(16)
	for _, path := range paths {
		group.Go(func() error { return syncPath(path) })
	}
	return group, size
}

// writeRecords stores what differs between two versions, without committing it.
func (tx *Tx) writeRecords(base, next *Snapshot) (*sql.Tx, error) {
	sqlTx, err := tx.store.db.Begin()
	if err != nil {
		return nil, err
	}
	w := &recordWriter{tx: sqlTx, prepared: map[string]*sql.Stmt{}}
	w.exec("UPDATE head SET version = ?, last_view_id = ?", next.Version, next.lastID)
	w.schemas(base, next)
	w.settings(base, next)
	w.views(base, next)
	w.packs(base, next)
	for _, r := range tx.journal {
		w.exec("INSERT INTO journal (view, time, record) VALUES (?, ?, ?)", r.view, r.time.UnixMicro(), r.data)
	}
	w.exec("DELETE FROM journal WHERE id <= (SELECT max(id) FROM journal) - ?", tx.store.limits.journal)
	if w.err != nil {
		_ = sqlTx.Rollback() // SQLite may have rolled back already
		return nil, w.err
	}
	return sqlTx, nil
}

// recordWriter runs statements until one fails.
type recordWriter struct {
	tx       *sql.Tx
	prepared map[string]*sql.Stmt // closed with tx
	err      error
}

func (w *recordWriter) exec(statement string, args ...any) {
	if w.err == nil && w.prepared[statement] == nil {
		w.prepared[statement], w.err = w.tx.Prepare(statement)
	}
	if w.err == nil {
		_, w.err = w.prepared[statement].Exec(args...)
	}
}

func (w *recordWriter) put(table string, key, record any) {
	encoded, err := json.Marshal(record)
	w.err = errors.Join(w.err, err)
	w.exec("REPLACE INTO "+table+" VALUES (?, ?)", key, encoded)
}

func (w *recordWriter) schemas(base, next *Snapshot) {
	for name := range base.schemas {
		if next.schemas[name] == nil {
			w.exec("DELETE FROM schemas WHERE name = ?", name)
		}
	}
	for name, s := range next.schemas {
		if s != base.schemas[name] {
			w.put("schemas", name, s)
		}
	}
}

func (w *recordWriter) views(base, next *Snapshot) {
	earlier := make(map[int64]*View, len(base.views))
	for _, v := range base.views {
		earlier[v.ID] = v
	}
	for _, v := range next.views {
		old := earlier[v.ID]
		delete(earlier, v.ID)
		if old == nil || old.Definition != v.Definition {
			w.put("definitions", v.ID, v.Definition)
		}
		if old != v {
			w.put("contents", v.ID, v.record())
		}
	}
	for id := range earlier {
		w.exec("DELETE FROM definitions WHERE view_id = ?", id)
		w.exec("DELETE FROM contents WHERE view_id = ?", id)
	}
}

func (w *recordWriter) packs(base, next *Snapshot) {
	for name, p := range base.packs {
		if p.inline() && next.packs[name] == nil {
			w.exec("DELETE FROM packs WHERE name = ?", name)
		}
	}
	for name, p := range next.packs {
		if p.inline() && base.packs[name] == nil {
			w.exec("INSERT INTO packs VALUES (?, ?)", name, p.data)
		}
	}
}
