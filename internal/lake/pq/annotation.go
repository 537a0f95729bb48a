package pq

import (
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

// annotation is what a column's logical or converted type says of its values.
type annotation struct {
	decimal          bool
	precision, scale int
	unsigned         bool
	unit             time.Duration // of a date, a time or a timestamp
}

func annotationOf(col *column) annotation {
	switch t := col.LogicalType.Value.(type) {
	case *format.DecimalType:
		return annotation{decimal: true, precision: int(t.Precision), scale: int(t.Scale)}
	case *format.IntType:
		return annotation{unsigned: !t.IsSigned}
	case *format.DateType:
		return annotation{unit: day}
	case *format.TimeType:
		return annotation{unit: t.Unit.Value.Duration()}
	case *format.TimestampType:
		return annotation{unit: t.Unit.Value.Duration()}
	}
	if converted, ok := col.ConvertedType.Get(); ok {
		switch converted {
		case deprecated.Decimal:
			return annotation{decimal: true, precision: int(col.Precision.V), scale: int(col.Scale.V)}
		case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
			return annotation{unsigned: true}
		case deprecated.Date:
			return annotation{unit: day}
		case deprecated.TimeMillis, deprecated.TimestampMillis:
			return annotation{unit: time.Millisecond}
		case deprecated.TimeMicros, deprecated.TimestampMicros:
			return annotation{unit: time.Microsecond}
		}
	}
	return annotation{}
}

// unitsKnown reports whether a time or a timestamp has a unit that we know.
func unitsKnown(col *column) bool {
	switch t := col.LogicalType.Value.(type) {
	case *format.TimeType:
		return t.Unit.Value != nil
	case *format.TimestampType:
		return t.Unit.Value != nil
	}
	return true
}

func storedForm(col *column, note annotation) (source, int) {
	switch physical := col.Type.V; {
	case physical == format.Boolean:
		return boolean, 0
	case physical == format.Int32 && note.unsigned:
		return unsigned32, 4
	case physical == format.Int32:
		return signed32, 4
	case physical == format.Int64 && note.unsigned:
		return unsigned64, 8
	case physical == format.Int64:
		return signed64, 8
	case physical == format.Int96:
		return julian, 12
	case physical == format.Float:
		return float32Bits, 4
	case physical == format.Double:
		return float64Bits, 8
	case physical == format.ByteArray:
		return byteStrings, 0
	case physical == format.FixedLenByteArray && col.TypeLength.V > 0:
		return byteStrings, int(col.TypeLength.V)
	default:
		return unreadable, 0
	}
}
