package expr

import (
	"encoding/binary"
	"math"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// period is the value of an interval. Months and days must fit 32 bits.
type period struct{ months, days, micros int64 }

func periodAt(v *vector.Vector, i int) period {
	b, le := v.Bytes(i), binary.LittleEndian
	return period{int64(int32(le.Uint32(b))), int64(int32(le.Uint32(b[4:]))), int64(le.Uint64(b[8:]))}
}

func (p period) appendTo(dst []byte) []byte {
	le := binary.LittleEndian
	return le.AppendUint64(le.AppendUint32(le.AppendUint32(dst, uint32(p.months)), uint32(p.days)), uint64(p.micros))
}

func (p period) constant() *Const {
	v := vector.New(interval)
	v.AppendBytes(p.appendTo(nil))
	return &Const{Value: v}
}

func fits32(x int64) bool { return x == int64(int32(x)) }

// combine applies op to each field.
func (p period) combine(op exactOp, q period) (period, bool) {
	fits := true
	field := func(a, b int64) int64 {
		wide, _ := op(vector.Widen(a), vector.Widen(b))
		x, ok := wide.Int64()
		fits = fits && ok
		return x
	}
	r := period{field(p.months, q.months), field(p.days, q.days), field(p.micros, q.micros)}
	return r, fits && fits32(r.months) && fits32(r.days)
}

func (p period) plus(q period) (period, bool) { return p.combine(add, q) }

func (p period) times(n int64) (period, bool) {
	months, monthsFit := vector.Product(p.months, n).Int64()
	days, daysFit := vector.Product(p.days, n).Int64()
	micros, microsFit := vector.Product(p.micros, n).Int64()
	return period{months, days, micros}, monthsFit && daysFit && microsFit && fits32(months) && fits32(days)
}

// periodRows makes a kernel of a function that gives an interval.
func periodRows(f func(in []*vector.Vector, i int) (period, bool)) impl {
	return partial(bytesRows(func(dst []byte, in []*vector.Vector, i int) ([]byte, error) {
		p, ok := f(in, i)
		if !ok {
			return nil, overflow("the result", interval)
		}
		return p.appendTo(dst), nil
	}))
}

// Interval binds INTERVAL amount unit. The unit is empty in INTERVAL '1 day'.
func Interval(amount Expr, unitName string) (Expr, error) {
	if unitName == "" {
		return Cast(amount, interval, false)
	}
	u := unitNamed(unitName)
	if u == nil || u.length == (period{}) {
		return nil, fault.New(fault.Unsupported, "an interval in %s", unitName)
	}
	// DuckDB takes the amount as a double, and drops its fraction from all
	// but these two units.
	fractional := u.name == "second" || u.name == "millisecond"
	amount, err := Cast(amount, double, false)
	if err != nil {
		return nil, err
	}
	return build("to_"+u.name+"s", interval, periodRows(func(in []*vector.Vector, i int) (period, bool) {
		x, length := in[0].Floats()[i], u.length
		if fractional {
			x, length = math.RoundToEven(x*float64(length.micros)), period{micros: 1}
		}
		p, ok := length.times(int64(x))
		return p, ok && x >= -0x1p63 && x < 0x1p63
	}), amount), nil
}

// bindTimeArithmetic binds +, − and × where an operand is not a number.
func bindTimeArithmetic(name string, args []Expr) (Expr, error) {
	a, b := Settle(args[0]), args[1]
	if name == "+" && (a.Type().Kind == vector.Interval || a.Type().IsInteger()) || name == "*" && a.Type().IsInteger() {
		a, b = b, args[0]
	}
	if moment, ok := asMoment(a); ok && b.Type().Kind == vector.Interval {
		a = moment
	}
	at, bt := a.Type(), b.Type()
	switch additive := name == "+" || name == "-"; {
	case name == "*" && at.Kind == vector.Interval && bt.IsInteger() && accepts(bigint, b):
		return build(name, interval, periodRows(func(in []*vector.Vector, i int) (period, bool) {
			p, ok := periodAt(in[0], i).times(in[1].Ints[i])
			return p, ok && fits32(in[1].Ints[i])
		}), a, exactCast(b, bigint)), nil
	case !additive:
	case at.Kind == vector.Interval && bt.Kind == vector.Interval:
		return build(name, interval, periodRows(func(in []*vector.Vector, i int) (period, bool) {
			return periodAt(in[0], i).combine(exactOps[name], periodAt(in[1], i))
		}), a, b), nil
	case at.Kind == vector.Date && bt.IsInteger() && accepts(integer, b):
		return build(name, date, partial(shiftDates(name)), a, exactCast(b, integer)), nil
	case at.Kind == vector.Date && bt.Kind == vector.Interval:
		return build(name, timestamp, partial(shiftMoments(name)), a, b), nil
	case isMicros(at) && bt.Kind == vector.Interval:
		return build(name, at, partial(shiftMoments(name)), a, b), nil
	case name == "-" && at.Kind == vector.Date && bt.Kind == vector.Date:
		return build(name, bigint, total(func(out *vector.Vector, in []*vector.Vector) error {
			narrowLoops["-"](operands(out, in))
			return nil
		}), a, b), nil
	case name == "-" && (at.Kind == vector.Timestamp || at.Kind == vector.Date) && (bt.Kind == vector.Timestamp || bt.Kind == vector.Date):
		ends, err := castAll(args, timestamp)
		if err != nil {
			return nil, err
		}
		return build(name, interval, periodRows(elapsed), ends...), nil
	case name == "-" && at.Kind == vector.TimestampTZ && bt.Kind == vector.TimestampTZ:
		return build(name, interval, periodRows(elapsedZoned), a, b), nil
	}
	return nil, noKernel(name, args)
}

func elapsed(in []*vector.Vector, i int) (period, bool) {
	a, b := in[0].Ints[i], in[1].Ints[i]
	total, fits := vector.Widen(a).Sub(vector.Widen(b)).Int64()
	return period{days: total / microsPerDay, micros: total % microsPerDay}, fits && !infinite(a) && !infinite(b)
}

// elapsedZoned counts, as DuckDB does for instants, whole milliseconds and then
// the rest. It rounds the later end towards 1970, which shows before that year.
func elapsedZoned(in []*vector.Vector, i int) (period, bool) {
	const milli, millisPerDay = 1000, microsPerDay / 1000
	start, end, way := in[1].Ints[i], in[0].Ints[i], int64(1)
	finite := !infinite(start) && !infinite(end)
	if start > end {
		start, end, way = end, start, -1
	}
	rest := end%milli - floorMod(start, milli)
	if end%milli >= 0 && rest < 0 {
		end, rest = end-milli, rest+milli
	}
	millis := end/milli - floorDiv(start, milli)
	return period{days: way * (millis / millisPerDay), micros: way * (millis%millisPerDay*milli + rest)}, finite
}

func direction(name string) int64 { return 1 - 2*bit(name == "-") }

func shiftDates(name string) kernel {
	direction := direction(name)
	return eachRow(func(out *vector.Vector, in []*vector.Vector, i int) error {
		days := in[0].Ints[i]
		if !vector.IsInfiniteDate(days) {
			if days += direction * in[1].Ints[i]; !fits32(days) || vector.IsInfiniteDate(days) {
				return overflow(vector.Text(in[0], i)+" "+name+" "+vector.Text(in[1], i), date)
			}
		}
		out.Ints[i] = days
		return nil
	})
}

func shiftMoments(name string) kernel {
	direction := direction(name)
	return eachRow(func(out *vector.Vector, in []*vector.Vector, i int) error {
		p, negates := periodAt(in[1], i).times(direction)
		if !negates {
			return overflow("-("+vector.Text(in[1], i)+")", interval)
		}
		m, finite := momentAt(in[0], i)
		if !finite {
			out.Ints[i] = sign(vector.Widen(m.days)) * math.MaxInt64
			return nil
		}
		_, startFits := m.stamp()
		clock := momentOf(m.micros + p.micros%microsPerDay)
		carried := p.micros/microsPerDay + clock.days
		if out.Type.Kind == vector.TimestampTZ && min(p.months, p.days, p.micros) < 0 {
			m.days, carried = m.days+carried, 0 // DuckDB then adds the time before the months
		}
		if p.months != 0 {
			m.days = addMonths(m.days, p.months)
		}
		m = moment{m.days + p.days + carried, clock.micros}
		var ok bool
		if out.Ints[i], ok = m.stamp(); !ok || !startFits {
			return overflow(vector.Text(in[0], i)+" "+name+" "+vector.Text(in[1], i), out.Type)
		}
		return nil
	})
}
