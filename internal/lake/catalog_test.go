package lake

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
)

// writeCatalog makes a SQL catalog whose table Db.Sales has the given metadata.
func writeCatalog(t *testing.T, path, name, metadata string) {
	db, err := sql.Open("sqlite3", path)
	require.NoError(t, err)
	_, err = db.Exec(`
		CREATE TABLE iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, iceberg_type, previous_metadata_location);
		CREATE TABLE iceberg_namespace_properties (catalog_name, namespace, property_key, property_value);
		INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, iceberg_type) VALUES (?1, 'Db', 'Sales', ?2, NULL), (?1, 'Db', 'a_view', 'x', 'VIEW');
		INSERT INTO iceberg_namespace_properties VALUES (?, 'empty', 'exists', 'true')`, name, metadata, name)
	require.NoError(t, err)
	require.NoError(t, db.Close())
}

func newLake(t *testing.T, config Config) *Lake {
	l := New(config)
	t.Cleanup(func() { require.NoError(t, l.Close()) })
	return l
}

func TestSQLCatalog(t *testing.T) {
	b, l := newBuilder(t), newLake(t, Config{})
	first, second := b.commit().Table, b.commit().Table
	path := filepath.Join(t.TempDir(), "a #1 100%.db")
	writeCatalog(t, path, "prod", "file://"+first.MetadataLocation)
	before, err := os.ReadFile(path)
	require.NoError(t, err)
	at := func(catalog, namespace string) Location {
		return Location{Catalog: catalog, Namespace: namespace, Properties: map[string]string{"uri": "sqlite:///" + path}}
	}

	table, err := l.Load(t.Context(), at("prod", "Db"), "Sales")
	require.NoError(t, err)
	again, err := l.Load(t.Context(), at("prod", "db"), "sales")
	require.NoError(t, err)
	require.Same(t, table, again)
	tables, err := l.Tables(t.Context(), at("prod", "db"))
	require.NoError(t, err)
	require.Equal(t, []string{"Sales"}, tables)
	require.NoError(t, l.Check(t.Context(), at("prod", "empty")))

	_, err = l.Load(t.Context(), at("prod", "db"), "sale")
	require.Equal(t, fault.UndefinedTable, fault.CodeOf(err))
	require.Contains(t, fault.Render(err), `Did you mean "Sales"?`)
	require.Contains(t, fault.Render(l.Check(t.Context(), at("prod", "' OR 1 --"))), "Its databases: Db, empty.")
	require.Contains(t, fault.Render(l.Check(t.Context(), at("default", "db"))), ": prod.")
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, before, after)

	require.NoError(t, os.Remove(path))
	writeCatalog(t, path, "prod", second.MetadataLocation)
	table, err = l.Load(t.Context(), at("prod", "db"), "sales")
	require.NoError(t, err)
	require.Equal(t, second.Current().ID, table.Current().ID, "a replaced catalog is opened anew")
}

func TestBadCatalogsCreateNothing(t *testing.T) {
	dir := t.TempDir()
	l := newLake(t, Config{SandboxDir: filepath.Join(dir, "sandbox")})
	empty := writeFile(t, filepath.Join(dir, "empty.db"), nil)
	for message, properties := range map[string]map[string]string{
		"sandbox has no databases":   nil,
		"is missing":                 {"type": "sql", "uri": "sqlite:///" + dir + "/absent.db"},
		"no such table":              {"type": "sql", "uri": "sqlite:///" + empty},
		"names neither a SQLite":     {"type": "sql", "uri": "mysql://user:secret@127.0.0.1/db"},
		"is not valid":               {"uri": "postgresql://user:1/secret@127.0.0.1/db"},
		`"nessie" are not supported`: {"type": "nessie"},
		"has no type":                {"warehouse": dir},
		"has no warehouse":           {"type": "hadoop"},
	} {
		err := l.Check(t.Context(), Location{Catalog: "sandbox", Namespace: "db", Properties: properties})
		require.ErrorContains(t, err, message)
		require.NotContains(t, fault.Render(err), "secret")
	}
	left, err := filepath.Glob(dir + "/*")
	require.NoError(t, err)
	require.Equal(t, []string{empty}, left)
}

func TestConfiguration(t *testing.T) {
	home, elsewhere := t.TempDir(), t.TempDir()
	t.Chdir(t.TempDir())
	t.Setenv("HOME", home)
	t.Setenv("PYICEBERG_HOME", "")
	t.Setenv("GOICEBERG_HOME", "")
	uri := func() string {
		properties, err := configured("my_lake")
		require.NoError(t, err)
		return properties["uri"]
	}
	_, err := configured("my_lake")
	require.Equal(t, fault.UndefinedObject, fault.CodeOf(err))

	for _, path := range []string{home + "/.iceberg-go.yaml", ".pyiceberg.yaml", home + "/.pyiceberg.yaml"} {
		writeFile(t, path, []byte("catalog:\n  my_lake:\n    rest: {sigv4-enabled: true}\n    uri: "+path))
		require.Equal(t, path, uri())
	}
	t.Setenv("PYICEBERG_HOME", elsewhere)
	writeFile(t, elsewhere+"/.pyiceberg.yaml", []byte("catalog: {my_lake: {uri: elsewhere}}"))
	require.Equal(t, "elsewhere", uri())
	_, err = configured("my_lak")
	require.Contains(t, fault.Render(err), elsewhere+"/.pyiceberg.yaml: my_lake.")
	t.Setenv("PYICEBERG_CATALOG__MY_LAKE__URI", "variable")
	require.Equal(t, "variable", uri())

	writeFile(t, elsewhere+"/.pyiceberg.yaml", []byte("catalog: ["))
	_, err = configured("my_lake")
	require.ErrorContains(t, err, elsewhere+"/.pyiceberg.yaml is invalid")
}

func TestAbsolute(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	loc, err := Location{Path: "t", Properties: map[string]string{"uri": "sqlite:///catalog.db"}}.Absolute()
	require.NoError(t, err)
	require.Equal(t, Location{Path: dir + "/t", Properties: map[string]string{"uri": "sqlite:///" + dir + "/catalog.db"}}, loc)
}

func TestMovedTable(t *testing.T) {
	b := newBuilder(t)
	s := b.commit(b.manifest(1, data(b.dir+"/data/a"), data("file://"+b.dir+"/data/b%20c"), data(b.dir+"2/outside")))
	warehouse := t.TempDir()
	moved := warehouse + "/db/t"
	require.NoError(t, os.Mkdir(warehouse+"/db", 0o700))
	require.NoError(t, os.Rename(b.dir, moved))
	for _, loc := range []Location{
		{Path: moved}, {Path: "file://" + moved + "/"}, {Path: moved + "/metadata"},
		{Path: moved + "/metadata/" + filepath.Base(s.Table.MetadataLocation)},
		{Namespace: "db", Properties: map[string]string{"type": "hadoop", "warehouse": warehouse}},
	} {
		table, err := newLake(t, Config{}).Load(t.Context(), loc, "T")
		require.NoError(t, err)
		files, err := table.Current().Files(t.Context())
		require.NoError(t, err)
		var paths []string
		for _, f := range files {
			path, err := f.LocalPath()
			require.NoError(t, err)
			paths = append(paths, path)
		}
		require.Equal(t, []string{moved + "/data/a", moved + "/data/b%20c", b.dir + "2/outside"}, paths)
	}
}

func TestFilesLeftBehindByANewLocation(t *testing.T) {
	b := newBuilder(t)
	b.commit(b.manifest(1, data("a")))
	b.dir = t.TempDir()
	b.metadata["location"] = b.dir
	table, err := b.load()
	require.NoError(t, err)
	require.Equal(t, []string{"a: none -> []"}, b.diff(nil, table.Current()))
}

func TestCurrentMetadataOfAFolder(t *testing.T) {
	for _, c := range []struct {
		names            []string
		hint, want, fail string
	}{
		{names: []string{"v9.metadata.json", "v10.gz.metadata.json"}, hint: "9", want: "v10.gz.metadata.json"},
		{names: []string{"00001-a.metadata.json", "00002-b.metadata.json.gz"}, want: "00002-b.metadata.json.gz"},
		{names: []string{"00001-a.metadata.json", "00002-b.metadata.json"}, hint: "00001-a\n", want: "00001-a.metadata.json"},
		{names: []string{"00002-a.metadata.json", "00002-b.metadata.json"}, fail: "cannot tell"},
		{names: []string{"00000-a.metadata.json", "00001-a.metadata.json", "00000-b.metadata.json"}, fail: "cannot tell"},
		{fail: "no Iceberg table"},
	} {
		dir := t.TempDir()
		for _, name := range c.names {
			writeFile(t, dir+"/metadata/"+name, nil)
		}
		if c.hint != "" {
			writeFile(t, dir+"/metadata/version-hint.text", []byte(c.hint))
		}
		at, err := newLake(t, Config{}).newestMetadata(t.Context(), dir)
		if c.fail != "" {
			require.ErrorContains(t, err, c.fail)
		} else {
			require.NoError(t, err)
			require.Equal(t, dir+"/metadata/"+c.want, at.location)
		}
	}
}
