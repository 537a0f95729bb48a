package publish

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/lake/commit"
	"github.com/mvd/mvd/internal/lake/write"
	"github.com/mvd/mvd/internal/store"
)

// Table properties.
const (
	// ownerKey holds [store.Target.Owner], in the table and in each snapshot's summary.
	ownerKey = "mvd.owner"
	// uuidKey holds the table's own UUID from its first snapshot on, and so tells it
	// from a table that was made with a copy of its properties.
	uuidKey = "mvd.table-uuid"
	// homeKey holds the state directory, if the table is in its sandbox. A copy of the
	// directory has a catalog of its own, which still names the original's files.
	homeKey = "mvd.state-directory"
	// declaredKey holds the view's TABLE PROPERTIES as JSON. They are set again only
	// when they change, so that the table's own can be tuned with any engine.
	declaredKey = "mvd.declared-properties"

	formatVersionKey = "format-version"
	codecKey         = "write.parquet.compression-codec"
	redshiftCodecKey = "compression_type"
	maxAgeKey        = "history.expire.max-snapshot-age-ms"
	minKeptKey       = "history.expire.min-snapshots-to-keep"
	maxRefAgeKey     = "history.expire.max-ref-age-ms"
	collectKey       = "gc.enabled"
	oldMetadataKey   = "write.metadata.previous-versions-max"
	dropMetadataKey  = "write.metadata.delete-after-commit.enabled"
	mergeCountKey    = "commit.manifest.min-count-to-merge"
)

// target is the table of a view, which need not exist.
type target struct {
	def     *store.Definition
	at      lake.Location
	catalog *commit.Catalog
	id      []string
	// home is the state directory if the catalog is its sandbox.
	home string
}

func (p *Publisher) targetOf(at *store.Snapshot, def *store.Definition) (*target, error) {
	if err := p.store.RefuseIfBackup(); err != nil {
		return nil, err
	}
	schema := at.Schema(def.Target.Schema)
	if schema == nil || schema.Catalog == nil {
		return nil, fault.New(fault.UndefinedSchema, "%q is not an external schema with a catalog", def.Target.Schema).
			WithHint("Make it with CREATE EXTERNAL SCHEMA.")
	}
	t := &target{def: def, at: lake.Location(*schema.Catalog).WithDefaultRole(at.Setting(store.DefaultRoleSetting))}
	t.id = []string{t.at.Namespace, strings.ToLower(def.Name)}
	if t.at.IsSandbox() {
		t.home, _ = filepath.Abs(p.store.Dir()) // it has been opened by that path
	}
	var err error
	t.catalog, err = commit.Open(p.lake, t.at)
	return t, err
}

func (t *target) String() string { return t.def.Target.Schema + "." + t.def.Name }

// load returns nil if there is no such table.
func (t *target) load(ctx context.Context) (*table.Table, error) {
	loaded, err := t.catalog.LoadTable(ctx, t.id)
	if fault.CodeOf(err) == fault.UndefinedTable {
		return nil, nil
	}
	return loaded, err
}

func (t *target) create(ctx context.Context) (*table.Table, error) {
	schema, options, err := t.definition().Bind()
	if err != nil {
		return nil, err
	}
	if location := t.def.Target.Location; location != "" {
		options = append(options, catalog.WithLocation(location))
	}
	return t.catalog.CreateTable(ctx, t.id, schema, options...)
}

// claim returns why a table is not the view's to change, or nil.
func (t *target) claim(loaded *table.Table) error {
	properties := loaded.Properties()
	owner, uuid, home := properties[ownerKey], properties[uuidKey], properties[homeKey]
	if owner == "" || owner != t.def.Target.Owner || uuid != "" && uuid != loaded.Metadata().TableUUID().String() {
		return t.foreign()
	}
	there, err := os.Stat(home)
	if here, hereErr := os.Stat(t.home); err == nil && hereErr == nil && !os.SameFile(here, there) {
		return fault.New(fault.Duplicate, "the table %s belongs to the sandbox of %s, of which this state directory is a copy", t, home).
			WithHint("To publish from this copy, drop the table with `mvd sandbox`.")
	}
	return nil
}

func (t *target) foreign() error {
	return fault.New(fault.Duplicate, "the table %s exists, and this view did not create it", t).
		WithHint("mvd never overwrites another's table. Give the view another name, or drop the table.")
}

func (t *target) formatVersion() int {
	return iceberg.Properties(t.def.Target.Properties).GetInt(formatVersionKey, 2)
}

// definition returns the table as it would be created.
func (t *target) definition() write.Definition {
	declared := t.def.Target.Properties
	properties := map[string]string{formatVersionKey: "2", mergeCountKey: "32"}
	if !t.catalog.ManagesFiles() {
		properties[dropMetadataKey], properties[oldMetadataKey] = "true", "30"
	}
	if codec, ok := declared[redshiftCodecKey]; ok {
		properties[codecKey] = codec
	}
	maps.Copy(properties, declared)
	properties[ownerKey], properties[declaredKey] = t.def.Target.Owner, "{}"
	if len(declared) > 0 {
		encoded, _ := json.Marshal(declared) // a map of strings always has a form
		properties[declaredKey] = string(encoded)
	}
	def := write.Definition{Fields: t.def.Columns, SortBy: t.def.SortKey, Properties: properties}
	for _, field := range t.def.Target.Partitioning {
		def.Partitioning = append(def.Partitioning, write.Partition(field))
	}
	return def
}

// follow has into stand for the loaded table, as the view defines it.
func (t *target) follow(ctx context.Context, into *write.Table, loaded *table.Table) (write.Drift, error) {
	def, recorded := t.definition(), loaded.Properties()[declaredKey]
	unchanged := recorded == def.Properties[declaredKey]
	if unchanged {
		def.Properties = map[string]string{formatVersionKey: def.Properties[formatVersionKey]}
	}
	if def.Properties[uuidKey] = loaded.Metadata().TableUUID().String(); t.home != "" && loaded.Properties()[homeKey] == "" {
		def.Properties[homeKey] = t.home
	}
	if unchanged {
		return into.Follow(ctx, t.catalog, loaded, def, nil)
	}
	var earlier map[string]string
	_ = json.Unmarshal([]byte(recorded), &earlier) // without the record, the earlier properties stay
	if codec, ok := earlier[redshiftCodecKey]; ok {
		earlier[codecKey] = codec
	}
	maps.DeleteFunc(earlier, func(key, _ string) bool { _, kept := def.Properties[key]; return kept })
	return into.Follow(ctx, t.catalog, loaded, def, slices.Sorted(maps.Keys(earlier)))
}

func (t *target) checkProperties() error {
	declared := t.def.Target.Properties
	for _, key := range slices.Sorted(maps.Keys(declared)) {
		if hint := t.objection(key, declared[key]); hint != "" {
			return fault.New(fault.InvalidParameter, "the table property %s cannot be %q", key, declared[key]).WithHint("%s", hint)
		}
	}
	return nil
}

// objection returns what to do in place of setting a property so, or "".
func (t *target) objection(key, value string) string {
	switch {
	case strings.HasPrefix(key, "mvd."):
		return "Properties that begin with mvd. are mvd's own. Choose another name."
	case t.catalog.ManagesFiles() && (strings.HasPrefix(key, "history.expire.") || key == dropMetadataKey):
		return "S3 Tables expires snapshots and removes files by itself. Set that in the table's maintenance configuration."
	}
	switch key {
	case formatVersionKey:
		if value != "2" && value != "3" {
			return "Use 2 or 3: a refresh needs a format that can delete single rows."
		}
	case maxAgeKey, maxRefAgeKey, minKeptKey, oldMetadataKey:
		if n, err := strconv.ParseInt(value, 10, 64); err != nil || n < 1 {
			return "Give a whole number above zero."
		}
	case collectKey, dropMetadataKey:
		if value != "true" && value != "false" {
			return "Use true or false."
		}
	case "write.format.default", "write.delete.format.default":
		if !strings.EqualFold(value, "parquet") {
			return "mvd writes Parquet. Leave the property out."
		}
	case "write.data.path", "write.metadata.path":
		return "mvd keeps a table's files in its folder. Choose that with LOCATION."
	case table.DefaultNameMappingKey:
		return "mvd's files carry field ids. Leave the property out."
	}
	return ""
}

// checkReplacement refuses what the view's own table cannot be changed to.
func (t *target) checkReplacement(at *store.Snapshot, loaded *table.Table) error {
	const hint = "Drop the view and create it again."
	if _, given := t.def.Target.Properties[formatVersionKey]; given && t.formatVersion() < loaded.Metadata().Version() {
		return fault.New(fault.InvalidParameter, "%s has format version %d, which cannot be lowered", t, loaded.Metadata().Version()).WithHint(hint)
	}
	plain := func(location string) string { return strings.TrimSuffix(strings.TrimPrefix(location, "file://"), "/") }
	wanted, old := t.def.Target.Location, at.View(t.def.Name)
	if wanted == "" || plain(wanted) == plain(loaded.Location()) || old != nil && old.Target != nil && old.Target.Location == wanted {
		return nil
	}
	return fault.New(fault.InvalidParameter, "%s lies in %s, and cannot be moved", t, loaded.Location()).WithHint(hint)
}
