package avro

import (
	"encoding/binary"
	"math"
)

// Scalar is a value that has no parts. Its Kind is Null, Long (booleans too),
// Double (floats too; Int holds the bits) or Bytes (fixed too).
type Scalar struct {
	Kind    Kind
	Logical string
	Int     int64
	// Bytes points into the input.
	Bytes []byte
}

// Decoder reads values. After bad input it returns zeros, and Bad says so.
type Decoder struct {
	rest []byte
	bad  bool
}

func (d *Decoder) fail() { d.rest, d.bad = nil, true }

func (d *Decoder) long() int64 {
	x, n := binary.Varint(d.rest)
	if n <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[n:]
	return x
}

func (d *Decoder) take(n int64) []byte {
	if n < 0 || n > int64(len(d.rest)) {
		d.fail()
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *Decoder) bytes() []byte { return d.take(d.long()) }

var nullType = &Type{}

// branch returns the type of the next value, which is not a union.
func (d *Decoder) branch(t *Type) *Type {
	for t.Kind == Union {
		i := d.long()
		if d.bad || i < 0 || i >= int64(len(t.Fields)) {
			d.fail()
			return nullType
		}
		t = t.Fields[i].Type
	}
	return t
}

// Scalar reads a value that has no parts.
func (d *Decoder) Scalar(t *Type) Scalar {
	t = d.branch(t)
	s := Scalar{Kind: t.Kind, Logical: t.Logical}
	switch t.Kind {
	case Null:
	case Long:
		s.Int = d.long()
	case Boolean:
		if b := d.take(1); !d.bad {
			s.Kind, s.Int = Long, int64(min(b[0], 1))
		}
	case Float:
		if b := d.take(4); !d.bad {
			s.Kind, s.Int = Double, int64(math.Float64bits(float64(math.Float32frombits(binary.LittleEndian.Uint32(b)))))
		}
	case Double:
		if b := d.take(8); !d.bad {
			s.Int = int64(binary.LittleEndian.Uint64(b))
		}
	case Bytes:
		s.Bytes = d.bytes()
	case Fixed:
		s.Kind, s.Bytes = Bytes, d.take(int64(t.Size))
	default:
		d.fail()
	}
	return s
}

// Long reads an integer, and returns ifNull for a null.
func (d *Decoder) Long(t *Type, ifNull int64) int64 {
	switch d.branch(t).Kind {
	case Null:
		return ifNull
	case Long:
		return d.long()
	default:
		d.fail()
		return 0
	}
}

// Bytes reads a string or bytes, and returns nil for a null.
func (d *Decoder) Bytes(t *Type) []byte {
	s := d.Scalar(t)
	if s.Kind != Bytes && s.Kind != Null {
		d.fail()
	}
	return s.Bytes
}

// Fields begins a record, and returns the fields that the caller must then read
// or skip in order. A null has none.
func (d *Decoder) Fields(t *Type) []Field {
	if t = d.branch(t); t.Kind != Record && t.Kind != Null {
		d.fail()
		return nil
	}
	return t.Fields
}

// Each calls read for each element of an array. A null has none.
func (d *Decoder) Each(t *Type, read func(element *Type)) {
	switch t = d.branch(t); t.Kind {
	case Null:
	case Array:
		d.blocks(func() { read(t.Fields[0].Type) })
	default:
		d.fail()
	}
}

func (d *Decoder) blocks(read func()) {
	for n := d.long(); n != 0; n = d.long() {
		if n < 0 {
			n = -n
			d.long() // the block's size
		}
		if n < 0 || n > int64(len(d.rest)) {
			d.fail()
		}
		for ; n > 0 && !d.bad; n-- {
			// Iceberg has no elements of no bytes, with which a small file could take for ever.
			before := len(d.rest)
			if read(); len(d.rest) == before {
				d.fail()
			}
		}
	}
}

// Skip passes over a value.
func (d *Decoder) Skip(t *Type) {
	switch t = d.branch(t); t.Kind {
	case Long:
		d.long()
	case Bytes:
		d.bytes()
	case Record:
		for i := range t.Fields {
			d.Skip(t.Fields[i].Type)
		}
	case Array, Map:
		d.blocks(func() {
			if t.Kind == Map {
				d.bytes()
			}
			d.Skip(t.Fields[0].Type)
		})
	default:
		d.Scalar(t)
	}
}

// IntMap is a map with integer keys, still encoded. Iceberg writes one as an
// array of key and value records. The zero value is empty.
type IntMap struct {
	t    *Type
	data []byte
}

// IntMap sets a map aside.
func (d *Decoder) IntMap(t *Type) IntMap {
	start := d.rest
	d.Skip(t)
	return IntMap{t, start[:len(start)-len(d.rest)]}
}

// All yields the entries whose value is not null.
func (m IntMap) All(yield func(key int, value Scalar) bool) {
	if m.t == nil {
		return
	}
	d := Decoder{rest: m.data}
	d.Each(m.t, func(entry *Type) {
		fields := d.Fields(entry)
		if len(fields) != 2 {
			d.fail()
			return
		}
		key, value := d.Scalar(fields[0].Type), d.Scalar(fields[1].Type)
		if fields[0].Name == "value" {
			key, value = value, key
		}
		if !d.bad && key.Kind == Long && value.Kind != Null && !yield(int(key.Int), value) {
			d.fail()
		}
	})
}

// Get returns the value of key, or a null.
func (m IntMap) Get(key int) Scalar {
	for k, value := range m.All {
		if k == key {
			return value
		}
	}
	return Scalar{}
}
