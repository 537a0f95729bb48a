package write

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// maxOpenFiles bounds the descriptors, and the row groups in memory, of a fanout.
const maxOpenFiles = 64

// fanout sends rows to the data files of their partitions.
type fanout struct {
	change  *Change
	columns []column
	spec    iceberg.PartitionSpec
	parts   []partitionField

	byKey    map[string]*sink
	sinks    []*sink // in the order first met
	open     []*sink // those with a file open, the oldest first
	selected []*vector.Vector
	key      []byte
}

// partitionField is a field of the spec, with its value for the row in hand.
type partitionField struct {
	iceberg.PartitionField
	column int
	value  iceberg.Optional[iceberg.Literal]
}

func newFanout(c *Change, columns []column) *fanout {
	f := &fanout{change: c, columns: columns, spec: c.base.PartitionSpec(), byKey: map[string]*sink{}, selected: newVectors(columns)}
	for _, field := range f.spec.Fields() {
		source := slices.IndexFunc(columns, func(c column) bool { return c.ID == field.SourceID() })
		f.parts = append(f.parts, partitionField{PartitionField: field, column: source})
	}
	return f
}

func newVectors(columns []column) []*vector.Vector {
	cols := make([]*vector.Vector, len(columns))
	for i, c := range columns {
		cols[i] = vector.New(c.Type)
	}
	return cols
}

// carrier returns the type in which values of t may be given.
func carrier(t vector.Type) vector.Type {
	return StoredType(t).MapLeaves(func(t vector.Type) vector.Type {
		switch t.Kind {
		case vector.Null:
			return vector.Of(vector.Int)
		case vector.Geography:
			return vector.Of(vector.Geometry)
		default:
			return t
		}
	})
}

func notNullable(name string) error {
	return fault.New(fault.BadData, "column %q may not be NULL", name).WithHint("Give it a value in every row.")
}

func (f *fanout) check(cols []*vector.Vector, n int) error {
	if len(cols) != len(f.columns) {
		return fault.New(fault.TypeMismatch, "%d columns were given where %d belong", len(cols), len(f.columns))
	}
	for i, c := range f.columns {
		if !cols[i].Type.Equal(c.Type) && !carrier(cols[i].Type).Equal(carrier(c.Type)) {
			return fault.New(fault.TypeMismatch, "column %q has type %s, not %s", c.Name, c.Type, cols[i].Type).WithHint("Add a cast.")
		}
		if c.required && len(cols[i].Nulls) > 0 && slices.Contains(cols[i].Nulls[:n], true) {
			return notNullable(c.Name)
		}
	}
	return nil
}

func (f *fanout) add(ctx context.Context, cols []*vector.Vector, n int) error {
	if err := ctx.Err(); err != nil || n == 0 {
		return err
	}
	if err := f.check(cols, n); err != nil {
		return err
	}
	if len(f.parts) == 0 {
		return f.send(f.sinkFor(), cols, n)
	}
	var met []*sink
	rows := map[*sink][]int32{}
	var s *sink
	for i := range n {
		if s == nil || !f.sameSources(cols, i-1, i) {
			if err := f.transform(cols, i); err != nil {
				return err
			}
			if s = f.sinkFor(); rows[s] == nil {
				met = append(met, s)
			}
		}
		rows[s] = append(rows[s], int32(i))
	}
	for _, s := range met {
		for i, v := range f.selected {
			v.Gather(cols[i], rows[s])
		}
		if err := f.send(s, f.selected, len(rows[s])); err != nil {
			return err
		}
	}
	return nil
}

// sameSources reports whether two rows plainly share a partition.
func (f *fanout) sameSources(cols []*vector.Vector, a, b int) bool {
	for _, p := range f.parts {
		if p.column < 0 {
			continue
		}
		if v := cols[p.column]; len(v.Wides) > 0 || v.Ints[a] != v.Ints[b] || v.IsNull(a) != v.IsNull(b) {
			return false
		}
	}
	return true
}

// transform sets the partition values, and f.key, from row i.
func (f *fanout) transform(cols []*vector.Vector, i int) error {
	f.key = f.key[:0]
	for j := range f.parts {
		p := &f.parts[j]
		p.value = iceberg.Optional[iceberg.Literal]{}
		if p.column >= 0 && !cols[p.column].IsNull(i) {
			p.value = p.Transform.Apply(iceberg.Optional[iceberg.Literal]{Val: literal(cols[p.column], i), Valid: true})
			if _, void := p.Transform.(iceberg.VoidTransform); !p.value.Valid && !void {
				return fault.New(fault.BadData, "cannot apply %s to a value of column %q", p.Transform, f.columns[p.column].Name).
					WithHint("Change the value, or partition the table another way.")
			}
		}
		if !p.value.Valid {
			f.key = append(f.key, 0)
			continue
		}
		encoded, err := p.value.Val.MarshalBinary()
		if err != nil {
			return fault.New(fault.BadData, "cannot encode a value of partition field %q: %w", p.Name, err)
		}
		f.key = append(binary.AppendUvarint(f.key, uint64(len(encoded))+1), encoded...)
	}
	return nil
}

// values returns the partition that transform last worked out, by field id.
func (f *fanout) values() map[int]any {
	values := make(map[int]any, len(f.parts))
	for _, p := range f.parts {
		values[p.FieldID] = nil
		if p.value.Valid {
			values[p.FieldID] = p.value.Val.Any()
		}
	}
	return values
}

// sinkFor returns the sink of the partition that transform last worked out.
func (f *fanout) sinkFor() *sink {
	s := f.byKey[string(f.key)]
	if s == nil {
		s = newSink(f.change, f.columns, f.spec, f.values())
		f.byKey[string(f.key)], f.sinks = s, append(f.sinks, s)
	}
	return s
}

func (f *fanout) send(s *sink, cols []*vector.Vector, n int) error {
	if err := s.add(cols, n); err != nil || s.file == nil || slices.Contains(f.open, s) {
		return err
	}
	if f.open = append(f.open, s); len(f.open) <= maxOpenFiles {
		return nil
	}
	oldest := f.open[0]
	f.open = f.open[1:]
	return oldest.close()
}

func (f *fanout) close() error {
	for _, s := range f.sinks {
		if err := s.close(); err != nil {
			return err
		}
	}
	return nil
}

func (f *fanout) abandon() {
	for _, s := range f.sinks {
		s.abandon()
	}
}

// literal returns row i of v, which is not NULL, as iceberg-go holds values.
func literal(v *vector.Vector, i int) iceberg.Literal {
	switch v.Type.Kind {
	case vector.Bool:
		return iceberg.BoolLiteral(v.Ints[i] != 0)
	case vector.BigInt:
		return iceberg.Int64Literal(v.Ints[i])
	case vector.Float:
		return iceberg.Float32Literal(v.Floats()[i])
	case vector.Double:
		return iceberg.Float64Literal(math.Float64frombits(uint64(v.Ints[i])))
	case vector.Decimal, vector.HugeInt:
		x := v.Wide(i)
		return iceberg.DecimalLiteral{Val: decimal128.New(x.Hi, x.Lo), Scale: int(v.Type.Scale)}
	case vector.String:
		return iceberg.StringLiteral(v.Bytes(i))
	case vector.Binary:
		return iceberg.BinaryLiteral(append([]byte{}, v.Bytes(i)...))
	case vector.UUID:
		return iceberg.UUIDLiteral(uuid.UUID(v.Bytes(i)))
	case vector.Date:
		return iceberg.DateLiteral(v.Ints[i])
	case vector.Time:
		return iceberg.TimeLiteral(v.Ints[i])
	case vector.Timestamp, vector.TimestampTZ:
		return iceberg.TimestampLiteral(v.Ints[i])
	case vector.TimestampNS, vector.TimestampTZNS:
		return iceberg.TimestampNsLiteral(v.Ints[i])
	default:
		return iceberg.Int32Literal(v.Ints[i])
	}
}
