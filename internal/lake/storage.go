package lake

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/avro"
	"github.com/mvd/mvd/internal/lake/s3"
)

// storage is where files lie: the local disk and S3. An absent one gives an error
// that matches [fs.ErrNotExist].
type storage struct{ *remote }

// Blob is an open file.
type Blob struct {
	io.ReaderAt
	io.Closer
	Size int64
	// version changes when the file is replaced.
	version int64
}

// A scheme has two letters or more, which tells it from a drive.
var schemePattern = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]+):/`)

// localPath returns the path of a location on this machine. Most writers do not
// escape locations, so %xx is literal.
func localPath(location string) (string, error) {
	m := schemePattern.FindStringSubmatch(location)
	if m == nil {
		return strings.TrimPrefix(location, "file:"), nil
	}
	if !strings.EqualFold(m[1], "file") {
		return "", fault.New(fault.Unsupported, "cannot read %s: %s storage is not supported", location, m[1]).
			WithHint("Copy the table's folder to S3 or a local disk and attach it with CREATE EXTERNAL TABLE ... LOCATION.")
	}
	path := location[len("file:"):]
	if rest, ok := strings.CutPrefix(path, "//localhost/"); ok {
		return "/" + rest, nil
	}
	return strings.TrimPrefix(path, "//"), nil
}

// pathToRead is localPath for a file that should exist. iceberg-go, which writes the
// sandbox, does escape file: locations, so that reading is tried if the literal one fails.
func pathToRead(location string) (string, error) {
	path, err := localPath(location)
	if err != nil || path == location || !strings.Contains(path, "%") {
		return path, err
	}
	if _, err := os.Lstat(path); err == nil {
		return path, nil
	}
	if plain, err := url.PathUnescape(path); err == nil {
		if _, err := os.Lstat(plain); err == nil {
			return plain, nil
		}
	}
	return path, nil
}

func (s storage) open(ctx context.Context, location string) (*Blob, error) {
	if s3.IsLocation(location) {
		object, err := s.client.Open(ctx, location, nil)
		if err != nil {
			return nil, err
		}
		return objectBlob(ctx, object), nil
	}
	path, err := pathToRead(location)
	if err != nil {
		return nil, err
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && info.IsDir() {
		err = errors.New("it is a folder")
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &Blob{ReaderAt: f, Closer: f, Size: info.Size(), version: info.ModTime().UnixNano()}, nil
}

// list returns the names in a folder.
func (s storage) list(ctx context.Context, location string) ([]string, error) {
	if s3.IsLocation(location) {
		return s.client.List(ctx, location)
	}
	path, err := localPath(location)
	if err != nil {
		return nil, err
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer release(dir)
	return dir.Readdirnames(0)
}

// release closes what was only read, which cannot lose anything.
func release(c io.Closer) { _ = c.Close() }

// The kinds of file, as errors name them.
const (
	metadataFile = "metadata file"
	manifestList = "manifest list"
	manifestFile = "manifest"
	dataFile     = "data file"
	deleteFile   = "delete file"
)

func (l *Lake) observe(kind, location string) {
	observe := l.config.OnOpenMetadata
	if kind == dataFile {
		observe = l.config.OnOpen
	}
	if observe != nil {
		observe(location)
	}
}

func (l *Lake) open(ctx context.Context, kind, location string) (blob *Blob, err error) {
	l.observe(kind, location)
	if s3.IsLocation(location) {
		blob, err = l.openObject(ctx, location)
	} else {
		blob, err = l.storage.open(ctx, location)
	}
	if err != nil {
		return nil, unreadable(kind, location, err)
	}
	return blob, nil
}

func (l *Lake) readFile(ctx context.Context, kind, location string) ([]byte, error) {
	if s3.IsLocation(location) {
		l.observe(kind, location)
		data, err := l.storage.client.ReadAll(ctx, location, maxWholeBytes)
		if errors.Is(err, s3.ErrTooLarge) {
			return nil, beyondLimit(kind, location, errTooLarge)
		} else if err != nil {
			return nil, unreadable(kind, location, err)
		}
		return data, nil
	}
	blob, err := l.open(ctx, kind, location)
	if err != nil {
		return nil, err
	}
	defer release(blob)
	return blob.read(kind, location, 0, blob.Size)
}

var errShort = errors.New("it is shorter than its manifest says")

// readPart returns length bytes of a file from offset on.
func (l *Lake) readPart(ctx context.Context, kind, location string, offset, length int64) ([]byte, error) {
	if length > maxWholeBytes {
		return nil, beyondLimit(kind, location, errTooLarge)
	}
	if s3.IsLocation(location) {
		l.observe(kind, location)
		data, err := l.storage.client.ReadPart(ctx, location, offset, length)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, damaged(kind, location, errShort)
		} else if err != nil {
			return nil, unreadable(kind, location, err)
		}
		return data, nil
	}
	blob, err := l.open(ctx, kind, location)
	if err != nil {
		return nil, err
	}
	defer release(blob)
	return blob.read(kind, location, offset, length)
}

func (b *Blob) read(kind, location string, offset, length int64) ([]byte, error) {
	if offset < 0 || length < 0 || length > b.Size-offset {
		return nil, damaged(kind, location, errShort)
	}
	if length > maxWholeBytes {
		return nil, beyondLimit(kind, location, errTooLarge)
	}
	data := make([]byte, length)
	if n, err := b.ReadAt(data, offset); n < len(data) {
		return nil, unreadable(kind, location, err)
	}
	return data, nil
}

func unreadable(kind, location string, err error) error {
	if fault.CodeOf(err) != "" || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.MissingFile, "%s %s is missing", kind, location).
			WithHint("Try again if its snapshot has just expired. Otherwise restore the file, or check that the table has not been moved or cleaned up.")
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return fault.New(fault.IO, "cannot read %s %s: %w", kind, location, err).
		WithHint("Check the path and its permissions.")
}

func damaged(kind, location string, err error) error {
	if fault.CodeOf(err) != "" {
		return err
	}
	if errors.As(err, new(pastLimit)) || errors.Is(err, avro.ErrLimit) {
		return beyondLimit(kind, location, err)
	}
	return fault.New(fault.DamagedFile, "%s %s is damaged: %w", kind, location, err).
		WithHint("Restore the file from a good copy, or roll the table back to a snapshot that does not need it.")
}
