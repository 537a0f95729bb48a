package refresh

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/store"
)

// A view with pin_snapshots keeps a tag on each snapshot that it reflects. The
// lake and the state directory cannot commit together, so a tag is moved in two
// steps: the new one is made before the refresh commits, and the old one removed
// after. A crash leaves a tag too many, which the next refresh removes.

// pinLifetime is how long a tag outlasts the view's last refresh, at most. It is
// renewed once half has passed.
const pinLifetime = 7 * 24 * time.Hour

func pins(def *store.Definition) bool { return def.Options[ast.OptionPinSnapshots] == "true" }

// tagPrefix starts the names of v's tags for one of its tables, and no others.
func tagPrefix(v *store.View, key string) string {
	digest := sha256.Sum256([]byte(v.Pin + key))
	return fmt.Sprintf("mvd-%x-", digest[:6])
}

// tagName returns the tag that v wants on a table, or "".
func tagName(v *store.View, key string) string {
	if id := v.Positions[key].Snapshot; id != 0 && pins(v.Definition) {
		return tagPrefix(v, key) + strconv.FormatInt(id, 10)
	}
	return ""
}

// addTags tags the snapshots that v reflects, unless they are gone. It may change v.
func (w *world) addTags(ctx context.Context, v *store.View) error {
	if !pins(v.Definition) {
		return nil
	}
	if err := w.store.RefuseIfBackup(); err != nil {
		return err
	}
	first := v.Pin == ""
	if first {
		v.Pin = rand.Text()
	}
	for _, key := range sortedKeys(v.Tables) {
		if err := w.addTag(ctx, v, key, first); err != nil {
			return fmt.Errorf("cannot pin the snapshot of %s: %w", key, err)
		}
	}
	return nil
}

func (w *world) addTag(ctx context.Context, v *store.View, key string, first bool) error {
	name, tag, seen := nameOf(v.Tables[key]), tagName(v, key), v.Positions[key]
	table, err := w.load(ctx, name)
	if err != nil {
		return err
	}
	if first && strings.Contains(table.MetadataLocation, "--table-s3/") {
		fault.Notify(ctx, w.notice, fmt.Sprintf("%s is in S3 Tables, which stops expiring a table's snapshots while it has a tag. Consider on_snapshot_expiry = 'resume' in place of pin_snapshots.", name))
	}
	snapshot, kept := table.Snapshot(seen.Snapshot)
	if tag == "" || !kept || seen.UUID != table.UUID {
		return nil
	}
	// A tag's age is its snapshot's, so that of a quiet table starts old.
	age := max(time.Since(snapshot.Time), 0)
	if present := table.Tags()[tag]; present.Snapshot == snapshot.ID && present.MaxAge > age+pinLifetime/2 {
		return nil
	}
	at, err := w.locate(name)
	if err != nil {
		return err
	}
	return w.lake.SetTag(ctx, at, name.Name, tag, snapshot.ID, age+pinLifetime)
}

// removeTags removes v's tags, but for those that it wants if it is staying. A
// failure is only a notice, since the tags expire by themselves.
func (w *world) removeTags(ctx context.Context, v *store.View, staying bool) {
	if v.Pin == "" || w.store.RefuseIfBackup() != nil {
		return
	}
	for _, key := range sortedKeys(v.Tables) {
		name := nameOf(v.Tables[key])
		at, err := w.locate(name)
		if err == nil {
			table, loadErr := w.load(ctx, name)
			if err = loadErr; err == nil {
				for tag := range table.Tags() {
					if strings.HasPrefix(tag, tagPrefix(v, key)) && (!staying || tag != tagName(v, key)) {
						err = errors.Join(err, w.lake.RemoveTag(ctx, at, name.Name, tag))
					}
				}
			}
		}
		if err != nil && fault.CodeOf(err) != fault.UndefinedTable {
			fault.Notify(ctx, w.notice, fmt.Sprintf("The tags %s* of %s could not be removed, and will expire within 7 days: %v", tagPrefix(v, key), name, err))
		}
	}
}

// cleanupGrace is how long a commit or the removal of tags goes on after a cancellation.
const cleanupGrace = 3 * time.Second

// outlasting returns a context that ends cleanupGrace after ctx, for what no
// later refresh would do: recording this one, and removing its tags.
func outlasting(ctx context.Context) (_ context.Context, stop func()) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	unhook := context.AfterFunc(ctx, func() { time.AfterFunc(cleanupGrace, cancel) })
	return longer, func() {
		unhook()
		cancel()
	}
}

// pinFirst tags the snapshots of a view that has no tags yet, or fails and leaves none.
func (w *world) pinFirst(ctx context.Context, v *store.View) error {
	err := w.addTags(ctx, v)
	if err != nil {
		ctx, stop := outlasting(ctx)
		defer stop()
		// The metadata that w holds is from before the tags.
		w.worldAt(ctx, w.at).removeTags(ctx, v, false)
	}
	return err
}

// pin tags the snapshots of t's fresh view. A new view fails without its tags.
// Any other is better fresh and unpinned than stale.
func (r *run) pin(ctx context.Context, t *task) error {
	if t.old.ID == 0 {
		return r.pinFirst(ctx, t.fresh)
	}
	if err := r.addTags(ctx, t.fresh); err != nil {
		warning := fmt.Sprintf("%s is not protected from expiry: %v.", t.def.Name, err)
		t.entry.Detail = strings.TrimSpace(t.entry.Detail + " " + warning)
		fault.Notify(ctx, r.notice, warning)
	}
	return nil
}

// releaseTags follows a commit, whatever came of it. It removes the tags of the views
// that tx touched, if the latest version has no use for them: those of a view that
// was dropped, replaced or unpinned, by tx or under it, or that was never committed.
func (m *Manager) releaseTags(ctx context.Context, tx *store.Tx) {
	pinned := slices.DeleteFunc(tx.Touched(), func(v *store.View) bool { return v.Pin == "" })
	if len(pinned) == 0 {
		return
	}
	ctx, stop := outlasting(ctx)
	defer stop()
	latest, err := m.store.Snapshot(context.WithoutCancel(ctx))
	if err != nil {
		return // they may be in use, and if not they expire
	}
	settled := map[string]bool{}
	for _, v := range latest.Views() {
		settled[v.Pin] = true
	}
	w := m.worldAt(ctx, tx.Base())
	for _, v := range pinned {
		if !settled[v.Pin] {
			settled[v.Pin] = true
			w.removeTags(ctx, v, false)
		}
	}
}
