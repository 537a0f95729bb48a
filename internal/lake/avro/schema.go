// Package avro walks Avro container files by Iceberg field id.
//
// Iceberg fixes the ids of a manifest's fields, but not their names, order or
// nullability, and Avro libraries bind by name. A walker also lets the caller
// set column statistics aside undecoded, which is most of a manifest.
package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Kind is an Avro type without its parameters.
type Kind uint8

// The kinds. An int or an enum is read as a Long, and a string as Bytes.
const (
	Null Kind = iota
	Boolean
	Long
	Float
	Double
	Bytes
	Fixed
	Record
	Array
	Map
	Union
)

// Type is a node of a schema.
type Type struct {
	Kind    Kind
	Logical string
	Size    int
	// Fields holds a record's fields, a union's branches, or the one element of
	// an array or a map.
	Fields []Field

	// nested counts the types within this one, each as often as it is used.
	nested int
}

// A manifest's schema has about 4 KB, 70 types and 8 levels.
const (
	maxSchemaBytes = 256 << 10
	maxSchemaTypes = 4096
	maxSchemaDepth = 32
)

func (t *Type) add(f Field) error {
	t.Fields = append(t.Fields, f)
	if t.nested += 1 + f.Type.nested; t.nested > maxSchemaTypes {
		return fmt.Errorf("it has more than %d types", maxSchemaTypes)
	}
	return nil
}

// Field is a member of a type. ID is its Iceberg field id, or 0.
type Field struct {
	ID   int
	Name string
	Type *Type
}

var primitives = map[string]Kind{
	"null": Null, "boolean": Boolean, "int": Long, "long": Long,
	"float": Float, "double": Double, "bytes": Bytes, "string": Bytes,
}

type typeJSON struct {
	Type    json.RawMessage `json:"type"`
	Name    string          `json:"name"`
	Logical string          `json:"logicalType"`
	Size    int             `json:"size"`
	Items   json.RawMessage `json:"items"`
	Values  json.RawMessage `json:"values"`
	Fields  []struct {
		Name string          `json:"name"`
		ID   json.Number     `json:"field-id"`
		Type json.RawMessage `json:"type"`
	} `json:"fields"`
}

// names holds the named types defined so far. A name enters only when its
// definition is complete, so no schema is recursive and every walk ends.
type names map[string]*Type

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func (n names) parse(raw json.RawMessage, depth int) (*Type, error) {
	if depth++; depth > maxSchemaDepth {
		return nil, fmt.Errorf("it is more than %d levels deep", maxSchemaDepth)
	}
	if len(raw) == 0 {
		return nil, errors.New("a type is missing")
	}
	switch raw[0] {
	case '"':
		var name string
		if err := json.Unmarshal(raw, &name); err != nil {
			return nil, err
		}
		if kind, ok := primitives[name]; ok {
			return &Type{Kind: kind}, nil
		}
		if t, ok := n[shortName(name)]; ok {
			return t, nil
		}
		return nil, fmt.Errorf("unknown type %q", name)
	case '[':
		var branches []json.RawMessage
		if err := json.Unmarshal(raw, &branches); err != nil {
			return nil, err
		}
		return n.container(Union, depth, branches...)
	default:
		var def typeJSON
		if err := json.Unmarshal(raw, &def); err != nil {
			return nil, err
		}
		return n.define(&def, depth)
	}
}

func (n names) container(kind Kind, depth int, members ...json.RawMessage) (*Type, error) {
	t := &Type{Kind: kind}
	for _, raw := range members {
		member, err := n.parse(raw, depth)
		if err != nil {
			return nil, err
		}
		if err := t.add(Field{Type: member}); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (n names) define(def *typeJSON, depth int) (*Type, error) {
	t := &Type{Logical: def.Logical, Size: def.Size}
	switch string(def.Type) {
	case `"array"`:
		return n.container(Array, depth, def.Items)
	case `"map"`:
		return n.container(Map, depth, def.Values)
	case `"enum"`:
		t.Kind = Long
	case `"fixed"`:
		t.Kind = Fixed
	case `"record"`:
		t.Kind = Record
		for _, f := range def.Fields {
			member, err := n.parse(f.Type, depth)
			if err != nil {
				return nil, err
			}
			id, _ := f.ID.Int64() // 0 when absent
			if err := t.add(Field{ID: int(id), Name: f.Name, Type: member}); err != nil {
				return nil, err
			}
		}
	default:
		base, err := n.parse(def.Type, depth)
		if err != nil || def.Logical == "" {
			return base, err
		}
		t.Kind, t.Size, t.Fields, t.nested = base.Kind, base.Size, base.Fields, base.nested
		return t, nil
	}
	n[shortName(def.Name)] = t
	return t, nil
}
