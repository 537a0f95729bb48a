package lake

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/s3"
)

// removeTimeout bounds a removal, which cancellation does not stop.
const removeTimeout = 15 * time.Second

// Files reads and writes a table's files, with its catalog's settings and
// credentials. An absent file gives an error that matches [fs.ErrNotExist].
type Files struct {
	storage storage
	// managed says that only the catalog removes files.
	managed bool
}

// FileWriter is a new file. It is durable once Close has returned nil.
type FileWriter interface {
	io.WriteCloser
	// Abort discards the file. After Close it does nothing.
	Abort()
}

// Open opens a file, which can be read for as long as ctx lasts.
func (f Files) Open(ctx context.Context, location string) (*Blob, error) {
	return f.storage.open(ctx, location)
}

// Create begins a file, under a name that no other has had.
func (f Files) Create(ctx context.Context, location string) (FileWriter, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if s3.IsLocation(location) {
		return f.storage.client.Upload(ctx, location), nil
	}
	path, err := localPath(location)
	if err != nil {
		return nil, err
	}
	file, err := createFile(path)
	if err != nil {
		return nil, unwritable(location, err)
	}
	return diskFile{file}, nil
}

// WriteFile is Create, Write and Close.
func (f Files) WriteFile(ctx context.Context, location string, data []byte) error {
	w, err := f.Create(ctx, location)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err = w.Write(data); err == nil {
		err = w.Close()
	}
	return unwritable(location, err)
}

// Remove deletes a file, if there is one and it is not the catalog's to delete.
// It works after ctx has ended too, since that is when there is most to clean up.
func (f Files) Remove(ctx context.Context, location string) error {
	if f.managed {
		return nil
	}
	if s3.IsLocation(location) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeTimeout)
		defer cancel()
		return f.storage.client.Remove(ctx, location)
	}
	path, err := localPath(location)
	if err == nil {
		err = os.Remove(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return unwritable(location, err)
}

// inside reports whether a file lies in a folder, at any depth.
func inside(location, folder string) bool {
	if s3.IsLocation(location) && s3.IsLocation(folder) { // keys are literal
		_, location, _ = strings.Cut(location, "://")
		_, folder, _ = strings.Cut(folder, "://")
		return strings.HasPrefix(location, strings.TrimRight(folder, "/")+"/") && barePath(location) == "/"+location
	}
	file, err := localPath(location)
	dir, dirErr := localPath(folder)
	return err == nil && dirErr == nil && filepath.IsAbs(dir) && strings.HasPrefix(filepath.Clean(file), filepath.Clean(dir)+string(filepath.Separator))
}

// Kept reports whether a file lies where a table keeps its own. The rest of the table's
// folder may hold other tables, or files that were only lent to it.
func Kept(location, table string) bool {
	table = strings.TrimRight(table, "/")
	return inside(location, table+"/data") || inside(location, table+"/metadata")
}

// Prune removes the folders that hold location, from the innermost up to root,
// for as long as they are empty. S3 has none.
func (Files) Prune(location, root string) {
	for path, err := localPath(location); err == nil && inside(path, root); {
		path = filepath.Dir(path)
		if info, statErr := os.Lstat(path); statErr != nil || !info.IsDir() {
			return
		}
		err = os.Remove(path)
	}
}

type diskFile struct{ file *os.File }

func (d diskFile) Write(p []byte) (int, error) { return d.file.Write(p) }

func (d diskFile) Close() error {
	if err := errors.Join(d.file.Sync(), d.file.Close()); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(d.file.Name()))
}

func (d diskFile) Abort() {
	if !errors.Is(d.file.Close(), fs.ErrClosed) {
		_ = os.Remove(d.file.Name()) // one left behind is in no table
	}
}

// createFile makes a new file, and its folders. It leaves to the umask who may read them.
func createFile(path string) (*os.File, error) {
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

// makeFolder is a durable [os.MkdirAll].
func makeFolder(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer release(dir)
	if err := dir.Sync(); !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) { // as some network disks answer
		return err
	}
	return nil
}

var errNotSynced = errors.New("the file may not outlast a power cut")

// create makes a file appear whole, or fails with [fs.ErrExist] if there is one.
func (s storage) create(ctx context.Context, location string, data []byte) error {
	if s3.IsLocation(location) {
		return s.client.Create(ctx, location, data)
	}
	return placeFile(location, data, os.Link)
}

// replace makes a file appear whole, in place of any other.
func (s storage) replace(ctx context.Context, location string, data []byte) error {
	if s3.IsLocation(location) {
		return s.client.Put(ctx, location, data)
	}
	return placeFile(location, data, os.Rename)
}

// placeFile writes a draft, and has move give it its name.
func placeFile(location string, data []byte, move func(draft, path string) error) error {
	path, err := localPath(location)
	if err != nil {
		return err
	}
	draft := filepath.Join(filepath.Dir(path), "."+rand.Text()+".tmp")
	f, err := createFile(draft)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft) }() // one left behind does no harm
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := move(draft, path); err != nil {
		return err
	}
	if err := syncFolder(filepath.Dir(path)); err != nil {
		return fmt.Errorf("%w: %w", errNotSynced, err)
	}
	return nil
}

// unwritable words a failure to write or remove a file, and passes on nil.
func unwritable(location string, err error) error {
	if err == nil || fault.CodeOf(err) != "" || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return fault.New(fault.IO, "cannot write %s: %w", location, err).WithHint("Check the path, its permissions and the free space.")
}
