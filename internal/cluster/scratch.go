package cluster

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/mvd/mvd/internal/fault"
)

const (
	scratchPrefix = "mvd-worker-"
	scratchLock   = "worker.lock"
)

// Scratch makes an empty folder for this process, under parent or else the temporary folder,
// and removes those of dead workers.
func Scratch(parent string) (dir string, remove func() error, err error) {
	defer func() {
		if err != nil {
			err = fault.New(fault.IO, "cannot make a scratch folder: %w", err).WithHint("Set --scratch to a folder on a local disk.")
		}
	}()
	parent = cmp.Or(parent, os.TempDir())
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", nil, err
	}
	removeDeadScratch(parent)
	// The folder is hidden from other workers until it is locked.
	hidden, err := os.MkdirTemp(parent, "."+scratchPrefix)
	if err != nil {
		return "", nil, err
	}
	own, lock := filepath.Join(parent, filepath.Base(hidden)[1:]), flock.New(filepath.Join(hidden, scratchLock))
	if err := errors.Join(lock.Lock(), os.Mkdir(filepath.Join(hidden, "state"), 0o700), os.Rename(hidden, own)); err != nil {
		return "", nil, errors.Join(err, os.RemoveAll(hidden), lock.Close())
	}
	return filepath.Join(own, "state"), func() error { return errors.Join(os.RemoveAll(own), lock.Close()) }, nil
}

// removeDeadScratch leaves what it cannot remove, such as another user's folder.
func removeDeadScratch(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), scratchPrefix) {
			continue
		}
		dir := filepath.Join(parent, entry.Name())
		lock := flock.New(filepath.Join(dir, scratchLock), flock.SetFlag(os.O_RDWR))
		if dead, _ := lock.TryLock(); dead {
			_, _ = os.RemoveAll(dir), lock.Close()
		}
	}
}
