package pgcatalog

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/token"
	"github.com/mvd/mvd/internal/vector"
)

const (
	database          = ast.Database
	owner             = "mvd"
	publicSchema      = "public"
	pgCatalog         = "pg_catalog"
	informationSchema = "information_schema"
)

// OIDs follow from what they stand for, so they outlast a restart: a view's from
// its ID, and others' from their names. All fit an int4, as some clients assume.
const (
	ownerOID = 10
	// Each range ends where the next begins.
	firstInformationOID = 1 << 14
	firstSystemOID      = 1 << 22
	firstViewOID        = 1 << 24
	firstExternalOID    = 1 << 30
	endOfOIDs           = 1 << 31
)

func hashedOID(name string, first, end uint32) uint32 {
	return first + crc32.ChecksumIEEE([]byte(name))%(end-first)
}

type namespace struct {
	oid      uint32
	name     string
	external *store.Schema
}

var (
	catalogNamespace     = namespace{oid: 11, name: pgCatalog}
	publicNamespace      = namespace{oid: 2200, name: publicSchema}
	informationNamespace = namespace{oid: 13000, name: informationSchema}
)

// relation is a view, a base table, or one of the catalog's own tables.
type relation struct {
	oid    uint32
	schema namespace
	name   string
	// kind is the relkind.
	kind string
	// fields is nil for a base table, whose columns are in the lake.
	fields []vector.Field
	view   *store.View
}

// spelling is the name that a query would use.
func (r relation) spelling() string {
	if r.schema.name == publicSchema || r.schema.name == pgCatalog {
		return quoted(r.name)
	}
	return quoted(r.schema.name) + "." + quoted(r.name)
}

// world is what one query sees. It asks the lake only for what the query needs.
type world struct {
	ctx    context.Context
	at     *store.Snapshot
	lake   *lakeCache
	caller Caller
	// describing is set if no rows will be read.
	describing bool
	// wanted reports whether the query can depend on a base table's columns.
	wanted func(relation) bool
	// addsViews leaves materialized views out of information_schema: see [addsViews].
	addsViews bool

	all      []relation
	expanded map[string]string
	releases []func()
}

func (w *world) close() {
	for _, release := range w.releases {
		release()
	}
}

func (w *world) notice(format string, args ...any) {
	if w.caller.Notice != nil && w.ctx.Err() == nil {
		w.caller.Notice(fmt.Sprintf(format, args...))
	}
}

// oids hands out the OIDs of external objects, stepping past those that collide.
type oids map[uint32]bool

func (taken oids) of(names ...string) uint32 {
	key := strings.Join(names, "\x00")
	for taken[hashedOID(key, firstExternalOID, endOfOIDs)] {
		key += "\x00"
	}
	oid := hashedOID(key, firstExternalOID, endOfOIDs)
	taken[oid] = true
	return oid
}

func (w *world) externalSchemas() (schemas []namespace) {
	if w.caller.Reader {
		return nil
	}
	taken := oids{}
	for _, s := range w.at.Schemas() {
		schemas = append(schemas, namespace{taken.of(s.Name), s.Name, s})
	}
	return schemas
}

func (w *world) namespaces() []namespace {
	return append([]namespace{catalogNamespace, publicNamespace, informationNamespace}, w.externalSchemas()...)
}

func (w *world) views() (views []relation) {
	for _, v := range w.at.Views() {
		oid := firstViewOID + uint32(v.ID%(firstExternalOID-firstViewOID))
		views = append(views, relation{oid: oid, schema: publicNamespace, name: v.Name, kind: "m", fields: v.Columns, view: v})
	}
	return views
}

// localRelations returns all but the base tables.
func (w *world) localRelations() []relation {
	all := w.views()
	for _, name := range history.SystemViews() {
		all = append(all, relation{oid: hashedOID(name, firstSystemOID, firstViewOID), schema: catalogNamespace, name: name, kind: "v", fields: history.Columns(name)})
	}
	return append(all, ownRelations()...)
}

func (w *world) location(stored store.Location) lake.Location {
	return lake.Location(stored).WithDefaultRole(w.at.Setting(store.DefaultRoleSetting))
}

// relations returns all that the caller may see, less the tables of catalogs that cannot be listed.
func (w *world) relations() []relation {
	if w.all != nil || w.describing {
		return w.all
	}
	w.all = w.localRelations()
	schemas, listings := w.externalSchemas(), map[string]*answer{}
	for _, s := range schemas {
		if s.external.Catalog != nil {
			listings[s.name] = w.lake.tables(w.location(*s.external.Catalog))
		}
	}
	taken := oids{}
	for _, s := range schemas {
		names := slices.Sorted(maps.Keys(s.external.Tables))
		if listing := listings[s.name]; listing != nil {
			if err := listing.wait(w.ctx); err != nil {
				w.notice("the tables of schema %q are not listed: %v", s.name, err)
			} else {
				// A table attached by its path hides the catalog's.
				names = append(names, slices.DeleteFunc(slices.Clone(listing.tables), func(name string) bool {
					_, hidden := s.external.Tables[strings.ToLower(name)]
					return hidden
				})...)
			}
		}
		for _, name := range names {
			w.all = append(w.all, relation{oid: taken.of(s.name, name), schema: s, name: name, kind: "r"})
		}
	}
	return w.all
}

// withColumns returns the relations, with the fields of the base tables that are wanted and can be read.
func (w *world) withColumns() []relation {
	all, loads := slices.Clone(w.relations()), map[int]*answer{}
	for i, r := range all {
		if r.schema.external != nil && w.wanted(r) {
			at, _ := r.schema.external.Locate(r.name) // the schema listed it
			loads[i] = w.lake.columns(w.location(at), r.name)
		}
	}
	for _, i := range slices.Sorted(maps.Keys(loads)) {
		if err := loads[i].wait(w.ctx); err != nil {
			w.notice("the columns of table %s are not listed: %v", all[i].spelling(), err)
		} else {
			all[i].fields = loads[i].columns
		}
	}
	return all
}

// object is something that a regclass, regtype, regnamespace or regrole stands for.
type object struct {
	oid      uint32
	spelling string
	// others are the other names that it goes by.
	others []string
}

func relationObjects(relations []relation) (objects []object) {
	for _, r := range relations {
		objects = append(objects, object{r.oid, r.spelling(), []string{quoted(r.schema.name) + "." + quoted(r.name)}})
	}
	return objects
}

func (w *world) objects(kind string) (objects []object) {
	switch kind {
	case "regclass":
		return relationObjects(w.relations())
	case "regtype":
		return typeObjects()
	case "regnamespace":
		for _, n := range w.namespaces() {
			objects = append(objects, object{oid: n.oid, spelling: quoted(n.name)})
		}
	case "regrole":
		for _, r := range w.roles() {
			objects = append(objects, object{oid: r.oid, spelling: quoted(r.name)})
		}
	}
	return objects
}

// lookUp finds an object by its name, as a query would write it, or by its OID.
func (w *world) lookUp(kind, text string) (object, bool) {
	tokens, _ := token.Scan(text) // without tokens, nothing is found
	var name string
	for i, t := range tokens {
		if i > 0 && t.IsName() && tokens[i-1].IsName() {
			name += " "
		}
		if t.Kind == token.Quoted {
			name += quoted(t.Value)
		} else {
			name += t.Lower()
		}
	}
	oid, err := strconv.ParseUint(name, 10, 32)
	matches := func(o object) bool {
		return err == nil && o.oid == uint32(oid) || o.spelling == name || slices.Contains(o.others, name)
	}
	var objects []object
	if kind == "regclass" {
		objects = relationObjects(w.localRelations()) // most often enough, and no request to the lake
	}
	if !slices.ContainsFunc(objects, matches) {
		objects = w.objects(kind)
	}
	if i := slices.IndexFunc(objects, matches); i >= 0 {
		return objects[i], true
	}
	return object{oid: uint32(oid), spelling: name}, err == nil || w.describing
}

type role struct {
	oid   uint32
	name  string
	admin bool
}

// roles returns the owner of everything, and the caller.
func (w *world) roles() []role {
	user := role{hashedOID(w.caller.user(), firstViewOID, firstExternalOID), w.caller.user(), !w.caller.Reader}
	if user.name == owner {
		user.oid = ownerOID
		return []role{user}
	}
	return []role{{ownerOID, owner, true}, user}
}
