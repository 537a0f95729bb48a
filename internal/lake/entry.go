package lake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"

	"github.com/google/uuid"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/s3"
)

// Metadata is a metadata file.
type Metadata struct {
	Location string          `json:"metadata-location"`
	Text     json.RawMessage `json:"metadata"`
}

// Edit is a table's creation or a commit to it, in both the forms that catalogs take.
type Edit struct {
	// Request is the body to send to a REST catalog, which writes the metadata itself.
	Request json.RawMessage
	// Apply returns the new metadata, for the other catalogs, and the columns that
	// Glue shows. With no columns, Glue's stay as they are.
	Apply func() (text []byte, columns []HiveColumn, err error)
}

// Entry is a table as its catalog had it at one moment.
type Entry struct {
	Metadata
	Files Files

	at metadataAt
}

// Entry returns a table in order to change it. Names match as in [Lake.Load].
func (l *Lake) Entry(ctx context.Context, loc Location, table string) (*Entry, error) {
	c, err := l.catalog(loc)
	if err != nil {
		return nil, err
	}
	at, err := c.locate(ctx, loc.Namespace, table)
	if err != nil {
		return nil, err
	}
	if at.commit == nil {
		return nil, notWritable(table)
	}
	t, text, err := at.read(ctx)
	if err != nil {
		return nil, err
	}
	// The files of a copy would be written to, and removed from, the original.
	if at.root != "" && barePath(at.root) != barePath(t.location) {
		return nil, fault.New(fault.Unsupported, "cannot change table %q: it was moved or copied from %s", table, t.location).
			WithHint("Move it back, or remove its folder, %s.", at.root)
	}
	return &Entry{Metadata{at.location, text}, Files{at.lake.storage, at.managed}, at}, nil
}

func notWritable(table string) error {
	return fault.New(fault.Unsupported, "cannot write table %q: it is not attached through a catalog that can commit", table).
		WithHint("Attach it with CREATE EXTERNAL SCHEMA, through the catalog that its writers use.")
}

// Commit makes an edit, and returns the table's new metadata. A REST catalog checks
// the request's requirements; the others require the table to be still as e has it.
// See [ErrLostRace] and [ErrUnknownOutcome].
func (e *Entry) Commit(ctx context.Context, edit Edit) (Metadata, error) {
	return e.at.commit(ctx, edit)
}

// Drop takes the table out of its catalog. purge says that its files are to go
// too, which is left to the caller unless the catalog [Entry.Purges].
func (e *Entry) Drop(ctx context.Context, purge bool) error { return e.at.drop(ctx, purge) }

// Purges reports whether the catalog removes a dropped table's files when asked to.
func (e *Entry) Purges() bool { return e.at.purges }

// read returns the table and its metadata's JSON, which must not be changed. What
// cannot be read must not be edited.
func (at metadataAt) read(ctx context.Context) (*Table, []byte, error) {
	t, err := at.load(ctx)
	if err != nil || at.text != nil {
		return t, at.text, err
	}
	// A published table is looked at every few seconds, and has seldom changed.
	type known struct {
		table *Table
		text  []byte
	}
	folder, _ := path.Split(at.location)
	key := cacheKey{kind: "metadata text", path: folder}
	if last, _ := peek[known](at.lake.cache, key); last.table == t {
		return t, last.text, nil
	}
	text, err := at.lake.readFile(ctx, metadataFile, at.location)
	if err != nil {
		return nil, nil, err
	}
	if text, err = metadataText(text); err != nil {
		return nil, nil, damaged(metadataFile, at.location, err)
	}
	at.lake.cache.put(key, known{t, text}, 2*len(text))
	return t, text, nil
}

// versionOf returns the number in a metadata file's name, or -1.
func versionOf(location string) int64 {
	m := metadataName.FindStringSubmatch(path.Base(location))
	if m == nil {
		return -1
	}
	version, _ := strconv.ParseInt(m[2], 10, 64) // 18 digits always fit
	return version
}

// pointFunc points a catalog at a metadata file.
type pointFunc func(ctx context.Context, next string, columns []HiveColumn) error

// swapping returns where a table lies whose catalog points at its metadata file.
// swap moves the pointer from current, or returns ErrLostRace.
func (l *Lake) swapping(current string, swap pointFunc) metadataAt {
	return metadataAt{lake: l, location: current, commit: func(ctx context.Context, edit Edit) (Metadata, error) {
		dir, _ := path.Split(current)
		return l.writeAndPoint(ctx, dir, versionOf(current)+1, edit, swap)
	}}
}

// writeAndPoint writes an edit's metadata under a new name in dir, which ends
// with a slash, and then tells the catalog.
func (l *Lake) writeAndPoint(ctx context.Context, dir string, version int64, edit Edit, point pointFunc) (Metadata, error) {
	text, columns, err := edit.Apply()
	if err != nil {
		return Metadata{}, err
	}
	files, next := Files{storage: l.storage}, fmt.Sprintf("%s%05d-%s.metadata.json", dir, version, uuid.NewString())
	if err := files.WriteFile(ctx, next, text); err != nil {
		return Metadata{}, err
	}
	if err = ctx.Err(); err == nil {
		err = point(ctx, next, columns)
	}
	if err != nil && !errors.Is(err, ErrUnknownOutcome) {
		_ = files.Remove(ctx, next) // left there, it only makes the folder ambiguous to those who read it by its path
	}
	return Metadata{next, text}, err
}

// claim commits by writing an edit's metadata under a name that only one writer can take.
func (l *Lake) claim(ctx context.Context, location string, edit Edit) (Metadata, error) {
	text, _, err := edit.Apply()
	if err != nil {
		return Metadata{}, err
	}
	switch err = l.storage.create(ctx, location, text); {
	case errors.Is(err, s3.ErrMaybeStored), errors.Is(err, errNotSynced):
		err = UnknownOutcome(err)
	case errors.Is(err, fs.ErrExist):
		err = ErrLostRace
	default:
		err = unwritable(location, err)
	}
	return Metadata{location, text}, err
}
