package commit

import (
	"context"
	"errors"
	"io/fs"

	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/lake/write"
)

// removers is how many files are removed at once.
const removers = 16

// DropTable takes a table out of the catalog, unless its name has passed to another
// since it was loaded: that is a lost race. With purge, it then removes the files that
// the table's metadata names and that are [lake.Kept] by it, or has a REST catalog do so.
func (c *Catalog) DropTable(ctx context.Context, loaded *table.Table, purge bool) (err error) {
	defer fault.Recover(&err)
	id := loaded.Identifier()
	entry, meta, err := c.load(ctx, id)
	if err != nil {
		return err
	}
	if meta.TableUUID() != loaded.Metadata().TableUUID() {
		return lostRace(id)
	}
	var own []string
	if purge && !entry.Purges() {
		// The files are listed first, so that a failure leaves a table to try again with.
		if own, err = ownFiles(newFileIO(ctx, entry.Files), entry.Location, meta); err != nil {
			return fault.New(fault.IO, "cannot list the files of table %s: %w", nameOf(id), err).WithHint("Try again, or leave PURGE out.")
		}
	}
	if err := entry.Drop(ctx, purge); errors.Is(err, lake.ErrLostRace) {
		return lostRace(id)
	} else if err != nil {
		return err
	}
	if err := removeAll(ctx, entry.Files, own, meta.Location()); err != nil {
		return fault.New(fault.IO, "table %s was dropped, but some of its files remain: %w", nameOf(id), err).
			WithHint("Remove them from %s.", meta.Location())
	}
	return nil
}

func removeAll(ctx context.Context, files lake.Files, locations []string, root string) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(removers)
	for _, location := range locations {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			if err := running.Err(); err != nil {
				return err
			}
			return files.Remove(ctx, location)
		})
	}
	err := group.Wait()
	for _, location := range locations {
		files.Prune(location, root)
	}
	return err
}

// inventory gathers the files of one table.
type inventory struct {
	io   fileIO
	root string
	seen map[string]bool
	own  []string
}

// add reports whether a file is new to the inventory.
func (v *inventory) add(location string) bool {
	if v.seen[location] {
		return false
	}
	if v.seen[location] = true; lake.Kept(location, v.root) {
		v.own = append(v.own, location)
	}
	return true
}

// ownFiles lists the files that a table names, and that lie in its folder. Another
// table may share the folder, and files from elsewhere were only lent to it.
func ownFiles(io fileIO, location string, meta table.Metadata) ([]string, error) {
	v := &inventory{io: io, root: meta.Location(), seen: map[string]bool{}}
	// By this property, a table says that its data files are another's too.
	withData := meta.Properties().GetBool("gc.enabled", true)
	for _, snapshot := range meta.Snapshots() {
		if err := v.addSnapshot(snapshot, withData); err != nil {
			return nil, err
		}
	}
	for s := range meta.Statistics() {
		v.add(s.StatisticsPath)
	}
	for s := range meta.PartitionStatistics() {
		v.add(s.StatisticsPath)
	}
	v.add(location)
	v.addVersions(meta)
	return v.own, nil
}

func (v *inventory) addSnapshot(snapshot table.Snapshot, withData bool) error {
	v.add(snapshot.ManifestList)
	manifests, err := snapshot.Manifests(v.io)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, m := range manifests {
		if !v.add(m.FilePath()) || !withData {
			continue
		}
		entries, err := write.ReadEntries(m, v.io, false)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			v.add(entry.DataFile().FilePath())
		}
	}
	return nil
}

// addVersions adds the earlier metadata files. A log is bounded, so it goes on
// with that of the oldest file in it, for as long as that can be read.
func (v *inventory) addVersions(meta table.Metadata) {
	for id := meta.TableUUID(); ; {
		oldest := ""
		for former := range meta.PreviousFiles() {
			if v.add(former.MetadataFile) && oldest == "" {
				oldest = former.MetadataFile
			}
		}
		if !lake.Kept(oldest, v.root) {
			return
		}
		f, err := v.io.Open(oldest)
		if err != nil {
			return
		}
		meta, err = table.ParseMetadata(f)
		if errors.Join(err, f.Close()) != nil || meta.TableUUID() != id {
			return
		}
	}
}
