package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/mattn/go-sqlite3"

	"github.com/mvd/mvd/internal/fault"
)

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return diskError(err)
	}
	return diskError(errors.Join(file.Sync(), file.Close()))
}

// syncFolders makes the path to dir durable, whoever made its folders. One that
// cannot be read or is of a kind that cannot be synced was not made by mvd.
func syncFolders(dir string) error {
	for ; ; dir = filepath.Dir(dir) {
		err := syncPath(dir)
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS) {
			err = nil
		}
		if err != nil || dir == filepath.Dir(dir) {
			return err
		}
	}
}

// isFull reports whether err is for want of room on the disk, or in a quota.
func isFull(err error) bool {
	if failure, ok := errors.AsType[sqlite3.Error](err); ok {
		return failure.Code == sqlite3.ErrFull || isFull(failure.SystemErrno)
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// diskError words a failure of the state directory's file system.
func diskError(err error) error {
	switch {
	case err == nil:
		return nil
	case isFull(err):
		unmapSoon() // the files of the work that fails
		return fault.New(fault.IO, "cannot use the state directory, whose disk is full: %w", err).
			WithHint("Free some room on that disk, or drop views that are not needed, and try again. No view has lost its rows.")
	default:
		return fault.New(fault.IO, "cannot use the state directory: %w", err).
			WithHint("Check that the directory is writable and that its disk is sound, and try again.")
	}
}
