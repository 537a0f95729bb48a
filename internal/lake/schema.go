package lake

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

type schemaJSON struct {
	ID     int         `json:"schema-id"`
	Fields []fieldJSON `json:"fields"`
}

type fieldJSON struct {
	ID      int             `json:"id"`
	Name    string          `json:"name"`
	Type    json.RawMessage `json:"type"`
	Default json.RawMessage `json:"initial-default"`
}

type nestedJSON struct {
	Type      string          `json:"type"`
	Fields    []fieldJSON     `json:"fields"`
	ElementID int             `json:"element-id"`
	Element   json.RawMessage `json:"element"`
	KeyID     int             `json:"key-id"`
	Key       json.RawMessage `json:"key"`
	ValueID   int             `json:"value-id"`
	Value     json.RawMessage `json:"value"`
}

// mappedField gives the names that a field has in files without field ids.
type mappedField struct {
	ID     int           `json:"field-id"`
	Names  []string      `json:"names"`
	Fields []mappedField `json:"fields"`
}

func findMapped(mapping []mappedField, id int) *mappedField {
	for i := range mapping {
		if mapping[i].ID == id {
			return &mapping[i]
		}
		if m := findMapped(mapping[i].Fields, id); m != nil {
			return m
		}
	}
	return nil
}

func (t *Table) parseSchema(m *metadataJSON) (err error) {
	schema := m.Schema
	if i := slices.IndexFunc(m.Schemas, func(s *schemaJSON) bool { return s != nil && s.ID == m.CurrentSchemaID }); i >= 0 {
		schema = m.Schemas[i]
	}
	if schema == nil {
		return errors.New("its current schema is missing")
	}
	if text := m.Properties.NameMapping; text != "" {
		if err := checkItems([]byte(text)); err != nil {
			return err
		}
		if err := json.Unmarshal([]byte(text), &t.mapping); err != nil {
			return fmt.Errorf("its name mapping is invalid: %w", err)
		}
	}
	t.defaults = map[int]json.RawMessage{}
	t.fields, err = t.parseFields(schema.Fields, 0)
	return err
}

func (t *Table) parseFields(defs []fieldJSON, depth int) ([]vector.Field, error) {
	if depth > maxTypeDepth {
		return nil, pastLimit{fmt.Errorf("a column's type is more than %d levels deep", maxTypeDepth)}
	}
	fields := make([]vector.Field, len(defs))
	for i, def := range defs {
		typ, err := t.parseType(def.Name, def.Type, depth)
		if err != nil {
			return nil, err
		}
		fields[i] = vector.Field{Name: def.Name, Type: typ, ID: def.ID}
		if len(def.Default) > 0 && string(def.Default) != "null" {
			t.defaults[def.ID] = def.Default
		}
	}
	return fields, nil
}

var (
	kinds = map[string]vector.Kind{
		"unknown": vector.Null, "boolean": vector.Bool, "int": vector.Int, "long": vector.BigInt,
		"float": vector.Float, "double": vector.Double, "date": vector.Date, "time": vector.Time,
		"timestamp": vector.Timestamp, "timestamptz": vector.TimestampTZ,
		"timestamp_ns": vector.TimestampNS, "timestamptz_ns": vector.TimestampTZNS,
		"string": vector.String, "uuid": vector.UUID, "binary": vector.Binary, "fixed": vector.Binary,
		"variant": vector.Variant, "geometry": vector.Geometry, "geography": vector.Geography,
	}
	decimalType = regexp.MustCompile(`^decimal\(\s*(\d{1,2})\s*,\s*(\d{1,2})\s*\)$`)
)

func (t *Table) parseType(column string, raw json.RawMessage, depth int) (typ vector.Type, err error) {
	var def nestedJSON
	if len(raw) > 0 && raw[0] == '"' {
		err = json.Unmarshal(raw, &def.Type)
	} else {
		err = json.Unmarshal(raw, &def)
	}
	if err != nil {
		return typ, fmt.Errorf("the type of column %q is invalid: %w", column, err)
	}
	name := strings.ToLower(def.Type)
	switch name {
	case "struct":
		typ.Kind = vector.Struct
	case "list":
		typ.Kind, def.Fields = vector.List, []fieldJSON{{ID: def.ElementID, Name: "element", Type: def.Element}}
	case "map":
		typ.Kind, def.Fields = vector.Map, []fieldJSON{{ID: def.KeyID, Name: "key", Type: def.Key}, {ID: def.ValueID, Name: "value", Type: def.Value}}
	}
	if typ.IsNested() {
		typ.Fields, err = t.parseFields(def.Fields, depth+1)
		return typ, err
	}
	if m := decimalType.FindStringSubmatch(name); m != nil {
		precision, _ := strconv.Atoi(m[1]) // the pattern admits only digits
		scale, _ := strconv.Atoi(m[2])
		if precision >= 1 && precision <= 38 && scale <= precision {
			return vector.DecimalOf(precision, scale), nil
		}
	}
	if i := strings.IndexAny(name, "(["); i >= 0 {
		name = strings.TrimSpace(name[:i])
	}
	kind, ok := kinds[name]
	if !ok {
		return typ, fault.New(fault.Unsupported, "column %q of %s has the unknown type %q", column, t.MetadataLocation, def.Type).
			WithHint("mvd reads the types of Iceberg format versions 1 to 3.")
	}
	return vector.Of(kind), nil
}

// walkFields visits fields and their members at every depth.
func walkFields(fields []vector.Field, visit func(vector.Field)) {
	for _, f := range fields {
		visit(f)
		if f.Type.IsNested() { // the keys of a narrowed variant are not fields
			walkFields(f.Type.Fields, visit)
		}
	}
}

// pathTo returns the structs that hold a field, outermost first, and then the
// field. It returns nil if no chain of structs leads there.
func pathTo(fields []vector.Field, id int) []vector.Field {
	for _, f := range fields {
		if f.ID == id {
			return []vector.Field{f}
		}
		if f.Type.Kind == vector.Struct {
			if rest := pathTo(f.Type.Fields, id); rest != nil {
				return slices.Insert(rest, 0, f)
			}
		}
	}
	return nil
}
