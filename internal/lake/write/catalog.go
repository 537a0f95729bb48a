// Package write creates and changes Iceberg tables.
//
// It writes its own Parquet files, from vectors, and assembles each snapshot
// itself. From iceberg-go it takes the file formats and the catalog's atomic
// swap, but not the scanner, Delete or Overwrite, which lose rows with NULL keys
// and forget earlier deletes.
//
// A [Change] gathers new rows and deleted positions, and commits them as one
// snapshot:
//
//	change := table.Begin(write.Options{})
//	defer change.Abort()
//	err = change.Append(ctx, cols, n)
//	err = change.Commit(ctx)
package write

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	sqlcatalog "github.com/apache/iceberg-go/catalog/sql"
	"github.com/apache/iceberg-go/table"
	_ "github.com/mattn/go-sqlite3" // the local catalog's driver

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// Local is a lake in one directory: a SQL catalog named "sandbox" in
// catalog.db, and its tables under warehouse.
type Local struct {
	db        *sql.DB
	catalog   *sqlcatalog.Catalog
	warehouse string
}

// Definition describes a new table.
type Definition struct {
	// Fields are the columns. Their ids are assigned from 1, in order.
	Fields []vector.Field
	// Required names the columns that may not be NULL.
	Required     []string
	Partitioning []Partition
	// SortBy names the columns of the sort order: ascending, with NULLs last.
	SortBy []string
	// Properties are Iceberg's, "format-version" (2 by default) among them.
	Properties map[string]string
}

// Partition is one field of a partition spec.
type Partition struct {
	Column string
	// Transform is in the spec's spelling: "identity", "day", "bucket[16]".
	Transform string
}

// OpenLocal opens the lake in dir, creating it if need be.
func OpenLocal(dir string) (*Local, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	if err != nil {
		return nil, ioError("create the lake's directory", err)
	}
	// Table files are not synced, so syncing the pointers to them would buy nothing.
	dsn := url.URL{Scheme: "file", Path: filepath.Join(dir, "catalog.db"), RawQuery: "_busy_timeout=30000&_txlock=immediate&_synchronous=OFF"}
	db, err := sql.Open("sqlite3", dsn.String())
	if err != nil {
		return nil, ioError("open "+dsn.Path, err)
	}
	l := &Local{db: db, warehouse: "file://" + uriEscaper.Replace(filepath.Join(dir, "warehouse"))}
	if l.catalog, err = sqlcatalog.NewCatalog("sandbox", db, sqlcatalog.SQLite, iceberg.Properties{"warehouse": l.warehouse}); err != nil {
		return nil, errors.Join(ioError("open "+dsn.Path, err), db.Close())
	}
	return l, nil
}

// uriEscaper escapes only what iceberg-go would misread, since other programs
// take a location literally.
var uriEscaper = strings.NewReplacer("%", "%25", "#", "%23", "?", "%3F")

// LocalPath returns the path on this machine of a location in a local lake.
func LocalPath(location string) (string, error) {
	if filepath.IsAbs(location) {
		return location, nil
	}
	parsed, err := url.Parse(location)
	if err != nil || parsed.Scheme != "file" {
		return "", fault.New(fault.Unsupported, "%s is not a local file", location).WithHint("Change the table with the program that wrote it.")
	}
	return parsed.Path, nil
}

// Close releases the catalog.
func (l *Local) Close() error { return l.db.Close() }

// Names become directories, so they are kept to what is safe in any path.
var safeName = regexp.MustCompile(`^[\pL\pN_-]{1,200}$`)

func checkName(name string) error {
	if !safeName.MatchString(name) {
		return fault.New(fault.InvalidParameter, "%q cannot name a database or a table", name).
			WithHint("Use up to 200 letters, digits, underscores and hyphens.")
	}
	return nil
}

// CreateNamespace adds a namespace. Its error is a [fault.Duplicate] if there is one of that name.
func (l *Local) CreateNamespace(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	return catalogError(l.catalog.CreateNamespace(ctx, []string{name}, nil), name, "")
}

// DropNamespace removes an empty namespace.
func (l *Local) DropNamespace(ctx context.Context, name string) error {
	return catalogError(l.catalog.DropNamespace(ctx, []string{name}), name, "")
}

// Tables lists the tables of a namespace.
func (l *Local) Tables(ctx context.Context, namespace string) ([]string, error) {
	var names []string
	for id, err := range l.catalog.ListTables(ctx, []string{namespace}) {
		if err != nil {
			return nil, catalogError(err, namespace, "")
		}
		names = append(names, id[len(id)-1])
	}
	return names, nil
}

// CreateTable adds an empty table.
func (l *Local) CreateTable(ctx context.Context, namespace, name string, def Definition) (*Table, error) {
	if err := cmp.Or(checkName(namespace), checkName(name)); err != nil {
		return nil, err
	}
	schema, options, err := def.Bind()
	if err != nil {
		return nil, err
	}
	id := []string{namespace, name}
	if exists, _ := l.catalog.CheckTableExists(ctx, id); exists {
		return nil, catalogError(catalog.ErrTableAlreadyExists, namespace, name)
	}
	created, err := l.catalog.CreateTable(ctx, id, schema, append(options, catalog.WithLocation(l.location(namespace, name)))...)
	if err != nil {
		return nil, catalogError(err, namespace, name)
	}
	t := &Table{catalog: l.catalog, id: id, branch: table.MainBranch}
	return t, t.adopt(ctx, created)
}

func (l *Local) location(namespace, name string) string {
	return l.warehouse + "/" + namespace + ".db/" + name
}

// Load returns a table at its current snapshot.
func (l *Local) Load(ctx context.Context, namespace, name string) (*Table, error) {
	return Load(ctx, l.catalog, []string{namespace, name})
}

// DropTable removes a table, and the directory that CreateTable gave it.
func (l *Local) DropTable(ctx context.Context, namespace, name string) error {
	if err := l.catalog.DropTable(ctx, []string{namespace, name}); err != nil {
		return catalogError(err, namespace, name)
	}
	if !safeName.MatchString(namespace) || !safeName.MatchString(name) {
		return nil
	}
	dir, err := LocalPath(l.location(namespace, name))
	if err != nil {
		return err
	}
	return ioError("remove the table's files", os.RemoveAll(dir))
}

func catalogError(err error, namespace, name string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, catalog.ErrNoSuchNamespace):
		return fault.New(fault.UndefinedSchema, "database %q does not exist", namespace).WithHint("Make it with CREATE DATABASE.")
	case errors.Is(err, catalog.ErrNoSuchTable):
		return fault.New(fault.UndefinedTable, "table %s.%s does not exist", namespace, name).WithHint("Make it with CREATE TABLE.")
	case errors.Is(err, catalog.ErrNamespaceAlreadyExists):
		return fault.New(fault.Duplicate, "database %q already exists", namespace).WithHint("Add IF NOT EXISTS, or choose another name.")
	case errors.Is(err, catalog.ErrTableAlreadyExists):
		return fault.New(fault.Duplicate, "table %s.%s already exists", namespace, name).WithHint("Add IF NOT EXISTS, or drop it first.")
	case errors.Is(err, catalog.ErrNamespaceNotEmpty):
		return fault.New(fault.HasDependants, "database %q still has tables", namespace).WithHint("Drop them first, or add CASCADE.")
	default:
		return ioError("use the catalog", err)
	}
}

// ioError words a failure to do something with files. It passes on nil, and
// errors that are worded already.
func ioError(action string, err error) error {
	switch {
	case err == nil || fault.CodeOf(err) != "" || errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, os.ErrNotExist):
		return fault.New(fault.MissingFile, "cannot %s: %w", action, err).WithHint("Put the file back, or drop the table and make it again.")
	default:
		return fault.New(fault.IO, "cannot %s: %w", action, err).WithHint("Check the path, its permissions and the free space, then try again.")
	}
}

// decodeError words a library's failure to read a file. What the storage did not
// cause is damage.
func decodeError(path string, err error) error {
	_, local := errors.AsType[*os.PathError](err)
	if err == nil || local || fault.CodeOf(err) != "" || errors.Is(err, os.ErrNotExist) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return ioError("read "+path, err)
	}
	return fault.New(fault.DamagedFile, "%s is damaged: %w", path, err).WithHint("Put a good copy of the file back, or drop the table and make it again.")
}
