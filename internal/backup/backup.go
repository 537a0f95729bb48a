// Package backup copies a state directory that may be in use.
//
// The copy has the store, the settings file, the query log and the sandbox. The
// rest is a cache (published/), or speaks of work that the original has under way
// or has done (pending/, refreshes/, cluster-id, locks and spills).
package backup

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mvd/mvd/internal/config"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/memory"
	"github.com/mvd/mvd/internal/store"
)

// Summary describes a backup.
type Summary struct {
	Views int
	Bytes int64
}

// Make copies the state directory dir to dest, which must not exist. The copy is
// built beside dest, and takes that name only when all of it is on the disk.
func Make(ctx context.Context, dir, dest string, limit memory.Size) (_ Summary, err error) {
	if dest, err = checkPlaces(dir, dest); err != nil {
		return Summary{}, err
	}
	source, err := store.Open(dir)
	if err != nil {
		return Summary{}, err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	source.SetMemoryLimit(memory.Divide(limit).Store)

	summary, err := build(ctx, source, dest)
	if err != nil && fault.CodeOf(err) == "" && ctx.Err() == nil {
		err = fault.New(fault.IO, "cannot back up to %s: %w", dest, err).
			WithHint("Check that its folder exists, is writable and has room. The state directory is as it was.")
	}
	return summary, err
}

// checkPlaces returns dest as an absolute path.
func checkPlaces(dir, dest string) (string, error) {
	home, err := os.Stat(dir)
	if err != nil || !store.Exists(dir) {
		return "", fault.New(fault.InvalidParameter, "%s is not a state directory", dir).WithHint("Name the one to back up with --dir.")
	}
	if dest == "" {
		return "", fault.New(fault.InvalidParameter, "the backup has no name").WithHint("Give the path of a new directory.")
	}
	if dest, err = filepath.Abs(dest); err != nil {
		return "", err
	}
	if _, err := os.Lstat(dest); err == nil {
		return "", fault.New(fault.Duplicate, "%s already exists", dest).WithHint("A backup replaces nothing. Give the path of a new directory.")
	}
	parent, _ := filepath.EvalSymlinks(filepath.Dir(dest)) // a missing folder is reported when it is written to
	for ; parent != "" && parent != filepath.Dir(parent); parent = filepath.Dir(parent) {
		if info, err := os.Stat(parent); err == nil && os.SameFile(info, home) {
			return "", fault.New(fault.InvalidParameter, "%s is inside the state directory", dest).
				WithHint("Choose a place that would outlast the loss of %s.", dir)
		}
	}
	return dest, nil
}

func build(ctx context.Context, source *store.Store, dest string) (_ Summary, err error) {
	// Only its owner may enter it: it holds rows, and perhaps catalogs' secrets.
	draft, err := os.MkdirTemp(filepath.Dir(dest), filepath.Base(dest)+".partial-")
	if err != nil {
		return Summary{}, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, os.RemoveAll(draft))
		}
	}()
	// The sandbox comes after the views, so that none of them is ahead of its tables.
	at, err := source.Backup(ctx, draft)
	if err != nil {
		return Summary{}, err
	}
	if err := copySandbox(ctx, filepath.Join(source.Dir(), "sandbox"), filepath.Join(draft, "sandbox")); err != nil {
		return Summary{}, err
	}
	for _, name := range []string{config.DefaultName, "query-log/entries"} {
		if err := copyFile(filepath.Join(source.Dir(), name), filepath.Join(draft, name)); err != nil {
			return Summary{}, err
		}
	}
	size, err := syncTree(ctx, draft)
	if err != nil {
		return Summary{}, err
	}
	if err := os.Rename(draft, dest); err != nil {
		return Summary{}, err
	}
	draft = dest // which goes too, if its name may not last
	return Summary{Views: len(at.Views()), Bytes: size}, syncPath(filepath.Dir(dest))
}

// syncTree returns the size of the files.
func syncTree(ctx context.Context, root string) (size int64, err error) {
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			size += info.Size()
		}
		return errors.Join(ctx.Err(), syncPath(path))
	})
	return size, err
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
