package pgtypes

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"github.com/mvd/mvd/internal/vector"
)

// PostgreSQL counts from 2000, and mvd from 1970.
const (
	epochDays   = 10957
	dayMicros   = 86400 * 1_000_000
	epochMicros = epochDays * dayMicros
)

func isInfiniteTimestamp(x int64) bool { return x == math.MaxInt64 || x == -math.MaxInt64 }

// microseconds returns a timestamp in the finest unit that PostgreSQL has, rounded down.
func microseconds(k vector.Kind, x int64) int64 {
	if k == vector.Timestamp || k == vector.TimestampTZ || isInfiniteTimestamp(x) {
		return x
	}
	quotient, _ := floorDivide(x, 1000)
	return quotient
}

func floorDivide(x, by int64) (quotient, remainder int64) {
	if x%by < 0 {
		return x/by - 1, x%by + by
	}
	return x / by, x % by
}

// appendDay appends a date, and returns the era that must end the value.
func appendDay(dst []byte, days int64) (_ []byte, era string) {
	year, month, day := time.Unix(days*86400, 0).UTC().Date()
	if year <= 0 {
		year, era = 1-year, " BC"
	}
	dst = append(vector.AppendPadded(dst, uint64(year), 4), '-')
	dst = append(vector.AppendPadded(dst, uint64(month), 2), '-')
	return vector.AppendPadded(dst, uint64(day), 2), era
}

func appendDate(dst []byte, days int64) []byte {
	if vector.IsInfiniteDate(days) {
		return vector.AppendInfinity(dst, days)
	}
	dst, era := appendDay(dst, days)
	return append(dst, era...)
}

func appendClock(dst []byte, micros uint64) []byte {
	seconds, fraction := micros/1e6, micros%1e6
	dst = append(vector.AppendPadded(dst, seconds/3600, 2), ':')
	dst = append(vector.AppendPadded(dst, seconds/60%60, 2), ':')
	dst = vector.AppendPadded(dst, seconds%60, 2)
	if fraction != 0 {
		dst = bytes.TrimRight(vector.AppendPadded(append(dst, '.'), fraction, 6), "0")
	}
	return dst
}

func appendTimestamp(dst []byte, micros int64, separator byte, zone string) []byte {
	if isInfiniteTimestamp(micros) {
		return vector.AppendInfinity(dst, micros)
	}
	days, clock := floorDivide(micros, dayMicros)
	dst, era := appendDay(dst, days)
	dst = appendClock(append(dst, separator), uint64(clock))
	return append(append(dst, zone...), era...)
}

type interval struct {
	months, days int32
	micros       int64
}

func intervalOf(b []byte) interval {
	le := binary.LittleEndian
	return interval{int32(le.Uint32(b)), int32(le.Uint32(b[4:])), int64(le.Uint64(b[8:]))}
}

// appendText writes the style "postgres", where a part after a negative one has a sign.
func (v interval) appendText(dst []byte) []byte {
	start, afterNegative := len(dst), false
	for i, n := range [...]int32{v.months / 12, v.months % 12, v.days} {
		if n == 0 {
			continue
		}
		if afterNegative && n > 0 {
			dst = append(dst, '+')
		}
		dst = append(strconv.AppendInt(dst, int64(n), 10), [...]string{" year", " mon", " day"}[i]...)
		if n != 1 {
			dst = append(dst, 's')
		}
		dst, afterNegative = append(dst, ' '), n < 0
	}
	switch {
	case v.micros == 0 && len(dst) > start:
		return dst[:len(dst)-1]
	case v.micros < 0:
		return appendClock(append(dst, '-'), -uint64(v.micros))
	case afterNegative:
		dst = append(dst, '+')
	}
	return appendClock(dst, uint64(v.micros))
}
