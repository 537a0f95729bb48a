package backup

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// copyFile keeps a file's permissions. It passes over one that is missing, or whose
// copy has its size already: the files that are copied twice only ever grow.
func copyFile(from, to string) error {
	source, err := os.Open(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = source.Close() }() // it only reads
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if copied, err := os.Stat(to); err == nil && copied.Size() == info.Size() {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// copyTree passes over what is removed meanwhile.
func copyTree(ctx context.Context, from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || entry.IsDir():
			return err
		}
		return errors.Join(ctx.Err(), copyFile(filepath.Join(from, name), filepath.Join(to, name)))
	})
}
