package exchange

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// blockBytes divides the offset of every write to a folder.
const blockBytes = 256 << 10

// disk is a folder. Nothing in it is synced: a network file system shows a file to other
// machines once it is closed, and checksums find what a power cut has lost.
// The umask decides who may use the files.
type disk struct{ root string }

func (disk) reads() readSizes { return readSizes{window: 64 << 10, spare: 16 << 10} }

func (d disk) put(ctx context.Context, folder, name string, data []byte) error {
	draft := name + "-" + newToken() + draftSuffix
	w, err := d.create(ctx, folder, draft)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := w.Write(data); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	path := filepath.Join(d.root, folder, draft)
	if err = os.Rename(path, filepath.Join(d.root, folder, name)); err != nil {
		discard(path)
	}
	return err
}

func (d disk) get(ctx context.Context, folder, name string) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(d.root, folder, name))
}

func (d disk) create(ctx context.Context, folder, name string) (sink, error) {
	for tries := 1; ctx.Err() == nil; tries++ {
		var file *os.File
		err := os.MkdirAll(filepath.Join(d.root, folder), 0o777)
		if err == nil {
			file, err = os.OpenFile(filepath.Join(d.root, folder, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		}
		if err == nil {
			return &diskSink{file: file}, nil
		}
		// Another process may have removed the folder just then, finding it empty.
		if raced := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist); !raced || tries == 100 {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// discard removes a file, and its folder if that is then empty. What stays is swept later.
func discard(path string) {
	_ = os.Remove(path)
	removeIfEmpty(filepath.Dir(path))
}

func removeIfEmpty(folder string) {
	if info, err := os.Lstat(folder); err == nil && info.IsDir() {
		_ = os.Remove(folder) // fails if anything is in it
	}
}

// diskSink writes whole blocks, and copies only what does not fill one.
type diskSink struct {
	file  *os.File
	held  []byte
	ended bool
}

func (s *diskSink) Write(p []byte) (n int, err error) {
	for err == nil && n < len(p) {
		more := len(p) - n
		if len(s.held) == 0 && more >= blockBytes {
			more, err = s.file.Write(p[n : n+more-more%blockBytes])
		} else {
			more = min(more, blockBytes-len(s.held))
			if s.held = append(s.held, p[n:n+more]...); len(s.held) == blockBytes {
				err = s.flush()
			}
		}
		n += more
	}
	return n, err
}

func (s *diskSink) flush() error {
	_, err := s.file.Write(s.held)
	s.held = s.held[:0]
	return err
}

func (s *diskSink) Close() error {
	err := s.flush()
	if err == nil {
		err = s.file.Close()
	}
	s.ended = err == nil
	return err
}

func (s *diskSink) Abort() {
	if !s.ended {
		s.ended = true
		_ = s.file.Close() // its bytes are not wanted
		discard(s.file.Name())
	}
}

func (d disk) open(folder, name string) (source, error) {
	file, err := os.Open(filepath.Join(d.root, folder, name))
	if err != nil {
		return nil, err
	}
	return diskSource{file}, nil
}

type diskSource struct{ file *os.File }

func (s diskSource) fill(_ context.Context, p []byte, offset int64) error {
	_, err := s.file.ReadAt(p, offset)
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (s diskSource) close() { _ = s.file.Close() } // it was only read

// files returns mvd's files in a folder, and whether it holds others. It follows no link.
func (d disk) files(folder string) (own []fs.DirEntry, others bool, err error) {
	path := filepath.Join(d.root, folder)
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() {
		return nil, true, unlessAbsent(err)
	}
	all, err := os.ReadDir(path)
	own = slices.DeleteFunc(all, func(e fs.DirEntry) bool { return !e.Type().IsRegular() || !ownFile.MatchString(e.Name()) })
	return own, len(own) < len(all), unlessAbsent(err)
}

func (d disk) written(ctx context.Context) (map[string]time.Time, error) {
	folders, err := os.ReadDir(d.root)
	if err != nil {
		return nil, unlessAbsent(err)
	}
	written := map[string]time.Time{}
	for _, folder := range folders {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if !ownFolder.MatchString(folder.Name()) {
			continue
		}
		files, others, err := d.files(folder.Name())
		if errors.Is(err, fs.ErrPermission) { // another user's job
			continue
		} else if err != nil {
			return nil, err
		}
		if len(files) == 0 && !others { // the folder itself is left to remove
			files = append(files, folder)
		}
		for _, file := range files {
			if info, err := file.Info(); err == nil {
				note(written, folder.Name(), info.ModTime())
			} else if unlessAbsent(err) != nil {
				return nil, err
			}
		}
	}
	return written, nil
}

// note records a write in a folder, unless a later one is known.
func note(written map[string]time.Time, folder string, at time.Time) {
	if last, ok := written[folder]; !ok || at.After(last) {
		written[folder] = at
	}
}

func (d disk) clear(ctx context.Context, folder string) error {
	files, _, err := d.files(folder)
	if slices.ContainsFunc(files, func(e fs.DirEntry) bool { return e.Name() == orderFile }) {
		if err := unlessAbsent(os.Remove(filepath.Join(d.root, folder, orderFile))); err != nil {
			return err
		}
	}
	for _, file := range files {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if failed := unlessAbsent(os.Remove(filepath.Join(d.root, folder, file.Name()))); err == nil {
			err = failed
		}
	}
	removeIfEmpty(filepath.Join(d.root, folder))
	return err
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
