package lake

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"github.com/mvd/mvd/internal/fault"
)

// SandboxCatalog is the name of the practice lake's catalog.
const SandboxCatalog = "sandbox"

// Location is what an external schema or table records: a namespace of a
// catalog, or the path of one table.
type Location struct {
	Catalog string `json:"catalog,omitempty"`
	// Properties has PyIceberg's keys. They add to what configuration files and
	// the environment say under the catalog's name.
	Properties map[string]string `json:"properties,omitempty"`
	Namespace  string            `json:"namespace,omitempty"`
	// Path is a metadata file or a table's folder.
	Path string `json:"path,omitempty"`
}

// Absolute returns loc with its relative paths made absolute, so that it means
// the same from any working directory.
func (loc Location) Absolute() (_ Location, err error) {
	if loc.Path, err = absolute(loc.Path); err != nil {
		return loc, err
	}
	loc.Properties = maps.Clone(loc.Properties)
	switch catalogType(loc.Properties) {
	case "sql":
		if path, ok := sqlitePath(loc.Properties["uri"]); ok && !filepath.IsAbs(path) {
			path, err = filepath.Abs(path)
			loc.Properties["uri"] = "sqlite:///" + path
		}
		if err == nil && loc.Properties["warehouse"] != "" {
			loc.Properties["warehouse"], err = absolute(loc.Properties["warehouse"])
		}
	case "hadoop":
		loc.Properties["warehouse"], err = absolute(loc.Properties["warehouse"])
	}
	return loc, err
}

func absolute(location string) (string, error) {
	if path, err := localPath(location); err == nil && path != "" && !filepath.IsAbs(path) {
		return filepath.Abs(path)
	}
	return location, nil
}

// catalog knows which metadata file is a table's current one.
type catalog interface {
	locate(ctx context.Context, namespace, table string) (metadataAt, error)
	// tables fails if there is no such namespace.
	tables(ctx context.Context, namespace string) ([]string, error)
	// site is as [Lake.Site], with a location that has been checked.
	site(ctx context.Context, namespace, table, location string) (Site, error)
}

// metadataAt is where a table's metadata file lies.
type metadataAt struct {
	// lake reads the table's files.
	lake     *Lake
	location string
	// root is the table's folder if the table was found by its path, and so may
	// have been moved from where its metadata says it is.
	root string
	// text is the metadata, if the catalog sent it.
	text []byte
	// commit and drop are as [Entry]'s, or nil where no catalog settles who wins a race.
	commit func(ctx context.Context, edit Edit) (Metadata, error)
	drop   func(ctx context.Context, purge bool) error
	// managed is as [Lake.ManagesFiles], and purges as [Entry.Purges].
	managed, purges bool
}

func (at metadataAt) load(ctx context.Context) (*Table, error) {
	if at.text == nil {
		return at.lake.loadMetadata(ctx, at)
	}
	digest := sha256.Sum256(at.text)
	return cached(ctx, at.lake.cache, cacheKey{kind: metadataFile, table: string(digest[:]), path: at.location}, func() (*Table, int, error) {
		t := &Table{MetadataLocation: at.location, lake: at.lake}
		if err := t.parse(at.text); err != nil {
			return nil, 0, damaged(metadataFile, at.location, err)
		}
		return t, len(at.text), nil
	})
}

func catalogType(properties map[string]string) string {
	if t := properties["type"]; t != "" {
		return strings.ToLower(t)
	}
	switch uri := properties["uri"]; {
	case strings.HasPrefix(uri, "sqlite"), isPostgres(uri):
		return "sql"
	case strings.HasPrefix(uri, "http"):
		return "rest"
	case strings.HasPrefix(uri, "thrift"):
		return "hive"
	default:
		return ""
	}
}

const propertiesExample = "PROPERTIES ('type' = 'sql', 'uri' = 'sqlite:////path/to/catalog.db')"

func (l *Lake) catalog(loc Location) (catalog, error) {
	if loc.Path != "" {
		return pathCatalog{l, loc.Path}, nil
	}
	name := loc.Catalog
	if loc.IsSandbox() {
		db, warehouse := l.sqlite(filepath.Join(l.config.SandboxDir, "catalog.db")), filepath.Join(l.config.SandboxDir, "warehouse")
		return sqlCatalog{lake: l, db: db, name: SandboxCatalog, warehouse: warehouse, sandbox: true}, nil
	}
	properties, err := completed(name, loc.Properties)
	if err != nil {
		return nil, err
	}
	files, err := l.filesOf(properties)
	if err != nil {
		return nil, err
	}
	key := func() string { return fmt.Sprintf("catalog %q %q", name, properties) }
	switch kind := catalogType(properties); kind {
	case "sql":
		if isPostgres(properties["uri"]) {
			db, err := keep(l, key(), func() (*postgresDatabase, error) { return openPostgres(name, properties) })
			return sqlCatalog{lake: files, db: db, name: name, warehouse: properties["warehouse"]}, err
		}
		// The URI stays out of errors: it may hold a password.
		path, ok := sqlitePath(properties["uri"])
		if !ok {
			return nil, fault.New(fault.Unsupported, "the uri of SQL catalog %q names neither a SQLite file nor a PostgreSQL database", name).
				WithHint("Write sqlite:////path/to/catalog.db or postgresql://user@host/database.")
		}
		return sqlCatalog{lake: files, db: l.sqlite(path), name: name, warehouse: properties["warehouse"]}, nil
	case "rest":
		return keep(l, key(), func() (*restCatalog, error) { return newRESTCatalog(l, name, properties) })
	case "glue":
		return keep(l, key(), func() (*glueCatalog, error) { return newGlueCatalog(files, name, properties), nil })
	case "hadoop":
		if properties["warehouse"] == "" {
			return nil, fault.New(fault.InvalidParameter, "Hadoop catalog %q has no warehouse", name).
				WithHint("Write PROPERTIES ('type' = 'hadoop', 'warehouse' = '/path/to/warehouse').")
		}
		return hadoopCatalog{files, strings.TrimRight(properties["warehouse"], "/")}, nil
	case "":
		return nil, fault.New(fault.InvalidParameter, "catalog %q has no type", name).WithHint("Write %s.", propertiesExample)
	default:
		return nil, fault.New(fault.Unsupported, "catalogs of type %q are not supported", kind).
			WithHint("Use type rest, glue, sql or hadoop, or attach a table by its path with CREATE EXTERNAL TABLE ... LOCATION.")
	}
}

// filesOf returns the Lake that reads files as a catalog's properties say.
func (l *Lake) filesOf(properties map[string]string) (*Lake, error) {
	properties = withRegion(properties)
	if cmp.Or(properties["s3.role-arn"], properties[RoleProperty]) == "" {
		return l.withStorage(properties, nil)
	}
	role, _ := keep(l, fmt.Sprintf("role %q", properties), func() (*identity, error) { // which cannot fail
		return &identity{properties: properties, service: "s3"}, nil
	})
	return l.withStorage(properties, role)
}

// withRegion takes a catalog's region as a first guess at its buckets', unless theirs is given.
func withRegion(properties map[string]string) map[string]string {
	region := cmp.Or(properties["glue.region"], properties["rest.signing-region"])
	if region == "" || cmp.Or(properties["s3.region"], properties["client.region"]) != "" {
		return properties
	}
	return merged(map[string]string{"s3.resolve-region": "true"}, properties, map[string]string{"s3.region": region})
}

// matchName returns name if it is among names, or else the only one that
// differs from it in case alone.
func matchName(name string, names []string) (match string, ok bool) {
	count := 0
	for _, candidate := range names {
		if candidate == name {
			return name, true
		}
		if strings.EqualFold(candidate, name) {
			match, count = candidate, count+1
		}
	}
	return match, count == 1
}

// choices words a hint that lists what exists.
func choices(what string, names []string) string {
	const most = 12
	if len(names) > most {
		names = append(names[:most:most], "...")
	}
	return what + ": " + cmp.Or(strings.Join(names, ", "), "none") + "."
}

func noSuchTable(namespace, table string, tables []string) error {
	return fault.New(fault.UndefinedTable, "table %q does not exist in database %q", table, namespace).
		WithHint("%s", cmp.Or(fault.Suggest(table, tables), choices("Its tables", tables)))
}

// IsSandbox reports whether loc is in the practice lake.
func (loc Location) IsSandbox() bool {
	return len(loc.Properties) == 0 && strings.EqualFold(loc.Catalog, SandboxCatalog)
}

// Portable returns loc as a process with another state directory must write it.
func (l *Lake) Portable(loc Location) Location {
	if loc.Path == "" && loc.IsSandbox() {
		loc.Catalog = SandboxCatalog
		loc.Properties = map[string]string{"type": "sql", "uri": "sqlite:///" + filepath.Join(l.config.SandboxDir, "catalog.db")}
	}
	return loc
}
