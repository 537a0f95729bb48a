package sandbox

import (
	"context"
	"os"
	"path/filepath"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/write"
)

// loadToChange is load for a statement's target. Iceberg's paths are absolute, so
// the catalog in a copy of a sandbox still names the original's files.
func (s *session) loadToChange(ctx context.Context, name tableName) (*write.Table, error) {
	t, err := s.load(ctx, name)
	if err != nil {
		return nil, err
	}
	if other := s.lake.otherOwner(t.Metadata().Location()); other != "" {
		return nil, s.at(name.pos, fault.New(fault.WrongState, "the files of %s belong to the sandbox in %s, of which this one is a copy", name, other).
			WithHint("Make a table of this sandbox's own with CREATE TABLE ... AS SELECT, and change that."))
	}
	return t, nil
}

// otherOwner returns the other sandbox in whose warehouse a location lies, or "".
func (l *Lake) otherOwner(location string) string {
	path, _ := write.LocalPath(location) // what is not local is in no sandbox
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		dir := filepath.Dir(path)
		if there, err := os.Stat(filepath.Join(dir, "catalog.db")); err == nil && filepath.Base(path) == "warehouse" {
			if here, err := os.Stat(filepath.Join(l.dir, "catalog.db")); err == nil && os.SameFile(here, there) {
				return ""
			}
			return dir
		}
	}
	return ""
}
