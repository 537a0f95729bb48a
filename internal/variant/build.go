package variant

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unicode/utf8"
)

// Builder makes canonical variants, one after another. Add one value, which for
// an object or an array is Begin, its members and End, and then call Finish.
// Finish reports the first thing that went wrong. Arguments are copied, and the
// zero value is ready.
type Builder struct {
	nodes []node
	// arena holds the keys and the encoded scalars.
	arena []byte
	open  []int // the containers that have not ended
	key   span  // for the next value
	err   error

	// budget is how many more bytes Add may copy. Members may overlap, and so
	// describe a value that is exponentially larger than its encoding.
	budget int

	keyed, members []int // scratch for Finish
	keys           []span
}

type span struct{ from, to int }

// node is a value. The nodes from the next one up to end are inside it.
type node struct {
	basic    byte
	key      span
	scalar   span
	end      int
	inObject bool

	// Finish works out the rest.
	id, size             int
	members              span // of Builder.members
	idWidth, offsetWidth int
}

// Canonical appends the canonical form of the variant with the given parts.
// To convert many, reuse a [Builder] and call [Builder.Encoded].
func Canonical(dst, metadata, value []byte) ([]byte, error) {
	var b Builder
	b.Encoded(metadata, value)
	return b.Finish(dst)
}

// Split returns the metadata and the value of a canonical variant.
func Split(canonical []byte) (metadata, value []byte, err error) {
	_, value, err = readDictionary(canonical)
	return canonical[:len(canonical)-len(value)], value, err
}

// Fail makes Finish return err, unless it is nil or something failed earlier.
func (b *Builder) Fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

func (b *Builder) store(data []byte) span {
	b.arena = append(b.arena, data...)
	return span{len(b.arena) - len(data), len(b.arena)}
}

func (b *Builder) at(s span) []byte { return b.arena[s.from:s.to] }

func (b *Builder) push(basic byte, scalar span) {
	inObject := len(b.open) > 0 && b.nodes[b.open[len(b.open)-1]].basic == basicObject
	b.nodes = append(b.nodes, node{basic: basic, key: b.key, scalar: scalar, end: len(b.nodes) + 1, inObject: inObject})
}

// scalar adds a first byte, the low size bytes of x, and then tail.
func (b *Builder) scalar(head byte, x uint64, size int, tail []byte) {
	from := len(b.arena)
	b.arena = append(binary.LittleEndian.AppendUint64(append(b.arena, head), x)[:from+1+size], tail...)
	b.push(basicPrimitive, span{from, len(b.arena)})
}

func (b *Builder) fixed(id byte, x int64) { b.scalar(id<<2, uint64(x), primitives[id].size, nil) }

// Null adds the variant null, which is not SQL's NULL.
func (b *Builder) Null() { b.fixed(idNull, 0) }

// Bool adds a boolean.
func (b *Builder) Bool(x bool) {
	if x {
		b.fixed(idTrue, 0)
	} else {
		b.fixed(idFalse, 0)
	}
}

// Int adds an integer.
func (b *Builder) Int(x int64) {
	switch x {
	case int64(int8(x)):
		b.fixed(idInt8, x)
	case int64(int16(x)):
		b.fixed(idInt16, x)
	case int64(int32(x)):
		b.fixed(idInt32, x)
	default:
		b.fixed(idInt64, x)
	}
}

const maxDigits = 38

func negate(hi, lo uint64) (uint64, uint64) {
	lo, borrow := bits.Sub64(0, lo, 0)
	return -hi - borrow, lo
}

// Decimal adds the 128-bit integer with the given halves, divided by 10^scale.
func (b *Builder) Decimal(hi int64, lo uint64, scale int) {
	upper, lower := uint64(hi), lo
	if hi < 0 {
		upper, lower = negate(upper, lower)
	}
	for ; scale > 0; scale-- {
		quotient, remainder := bits.Div64(upper%10, lower, 10)
		if remainder != 0 {
			break
		}
		upper, lower = upper/10, quotient
	}
	if top, _ := bits.Div64(upper, lower, 1e19); top >= 1e19 || scale < 0 || scale > maxDigits {
		b.Fail(malformed("a decimal has more than %d digits", maxDigits))
	}
	id := byte(idDecimal16)
	switch {
	case upper == 0 && lower < 1e9 && scale <= 9:
		id = idDecimal4
	case upper == 0 && lower < 1e18 && scale <= 18:
		id = idDecimal8
	}
	if hi < 0 {
		upper, lower = negate(upper, lower)
	}
	if scale == 0 && int64(upper) == int64(lower)>>63 {
		b.Int(int64(lower))
		return
	}
	var digits [16]byte
	binary.LittleEndian.PutUint64(digits[:], lower)
	binary.LittleEndian.PutUint64(digits[8:], upper)
	b.scalar(id<<2, uint64(scale), 1, digits[:primitives[id].size-1])
}

// Float adds a 32-bit float.
func (b *Builder) Float(x float32) {
	if math.IsNaN(float64(x)) {
		b.fixed(idFloat, 0x7fc<<20)
	} else {
		b.fixed(idFloat, int64(math.Float32bits(x)))
	}
}

// Double adds a 64-bit float.
func (b *Builder) Double(x float64) {
	if math.IsNaN(x) {
		b.fixed(idDouble, 0x7ff8<<48)
	} else {
		b.fixed(idDouble, int64(math.Float64bits(x)))
	}
}

func (b *Builder) checkText(s []byte) {
	if !utf8.Valid(s) {
		b.Fail(malformed("the string %.40q is not valid UTF-8", string(s)))
	}
}

// String adds a string.
func (b *Builder) String(s []byte) {
	if b.checkText(s); len(s) < 64 {
		b.scalar(byte(len(s))<<2|basicShortString, 0, 0, s)
	} else {
		b.scalar(idString<<2, uint64(len(s)), 4, s)
	}
}

// Binary adds a byte string.
func (b *Builder) Binary(s []byte) { b.scalar(idBinary<<2, uint64(len(s)), 4, s) }

// UUID adds a UUID, given as 16 big-endian bytes.
func (b *Builder) UUID(id []byte) {
	if len(id) != 16 {
		b.Fail(malformed("a UUID has %d bytes", len(id)))
	}
	b.scalar(idUUID<<2, 0, 0, id)
}

// Moment adds a value of a kind from Date to TimestampTZNS, as a count of its units.
func (b *Builder) Moment(k Kind, x int64) {
	if k >= TimestampNS && x%1000 == 0 {
		k, x = k-TimestampNS+Timestamp, x/1000
	}
	if k == Time && (x < 0 || x > 86400e6) {
		b.Fail(malformed("a time is %d microseconds after midnight", x))
	}
	b.fixed([...]byte{idDate, idTime, idTimestamp, idTimestampTZ, idTimestampNS, idTimestampTZNS}[k-Date], x)
}

// BeginObject starts an object. Call [Builder.Key] before each of its members,
// which may come in any order.
func (b *Builder) BeginObject() { b.begin(basicObject) }

// BeginArray starts an array.
func (b *Builder) BeginArray() { b.begin(basicArray) }

func (b *Builder) begin(basic byte) {
	b.push(basic, span{})
	if b.open = append(b.open, len(b.nodes)-1); len(b.open) > maxDepth {
		b.Fail(errDeep)
	}
}

// Key names the next value. If none follows, the object lacks that member.
func (b *Builder) Key(key []byte) {
	b.checkText(key)
	b.key = b.store(key)
}

// End ends the innermost object or array.
func (b *Builder) End() {
	last := len(b.open) - 1
	b.nodes[b.open[last]].end, b.open = len(b.nodes), b.open[:last]
}

func (b *Builder) decode(metadata, value []byte) (v Value, ok bool) {
	var err error
	if v.dict, _, err = readDictionary(metadata); err == nil {
		err = v.read(value)
	}
	b.Fail(err)
	return v, err == nil
}

// Encoded adds a value in any spelling of Parquet's encoding.
func (b *Builder) Encoded(metadata, value []byte) {
	if v, ok := b.decode(metadata, value); ok {
		b.Add(&v)
	}
}

// EncodedMembers adds the members of an encoded object to the open object: it
// is the unshredded rest of a shredded one. Those for which keep, if it is not
// nil, is false are left out.
func (b *Builder) EncodedMembers(metadata, value []byte, keep func(key []byte) bool) {
	switch v, ok := b.decode(metadata, value); {
	case !ok:
	case v.Kind != Object:
		b.Fail(malformed("it is shredded as an object, but the rest of it is not one"))
	default:
		b.allow(&v)
		b.addMembers(&v, keep)
	}
}

// Add adds a value that was read.
func (b *Builder) Add(v *Value) {
	b.allow(v)
	b.add(v)
}

func (b *Builder) allow(v *Value) { b.budget = 1<<16 + 16*len(v.data) }

func (b *Builder) add(v *Value) {
	if b.budget--; v.Kind < Object {
		b.budget -= len(v.data)
	}
	if b.budget < 0 {
		b.Fail(malformed("its members overlap"))
	}
	switch v.Kind {
	case Null:
		b.Null()
	case Bool:
		b.Bool(v.Int() != 0)
	case Int:
		b.Int(v.Int())
	case Decimal:
		b.Decimal(v.Decimal())
	case Float:
		b.Float(float32(v.Float()))
	case Double:
		b.Double(v.Float())
	case String:
		b.String(v.data)
	case Binary:
		b.Binary(v.data)
	case UUID:
		b.UUID(v.data)
	case Object, Array:
		b.begin(v.head & 3)
		b.addMembers(v, nil)
		b.End()
	default:
		b.Moment(v.Kind, v.Int())
	}
}

func (b *Builder) addMembers(v *Value, keep func(key []byte) bool) {
	for i := 0; i < v.count && b.err == nil; i++ {
		if v.Kind == Object {
			key, err := v.Key(i)
			if b.Fail(err); keep != nil && !keep(key) {
				continue
			}
			b.budget -= len(key) / 64 // members share keys, and each gets a copy
			b.Key(key)
		}
		member, err := v.Member(i)
		if b.Fail(err); err == nil {
			b.add(&member)
		}
	}
}
