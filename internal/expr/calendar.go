package expr

import (
	"math"
	"time"

	"github.com/mvd/mvd/internal/vector"
)

const (
	secondsPerDay = 86400
	microsPerDay  = secondsPerDay * 1_000_000
)

// isMicros reports whether t is a timestamp in microseconds. The session's zone
// is UTC, so the two kinds count alike.
func isMicros(t vector.Type) bool { return t.Kind == vector.Timestamp || t.Kind == vector.TimestampTZ }

// infinite reports whether stamp is the greatest value or its negation, which
// DuckDB takes for infinity.
func infinite(stamp int64) bool { return stamp == math.MaxInt64 || stamp == -math.MaxInt64 }

func floorDiv(a, b int64) int64 { return a/b - bit(a%b < 0) }
func floorMod(a, b int64) int64 { return a - b*floorDiv(a, b) }

// moment is a date and the microseconds into it. Unlike a timestamp, it holds
// every date.
type moment struct{ days, micros int64 }

func momentOf(stamp int64) moment {
	return moment{floorDiv(stamp, microsPerDay), floorMod(stamp, microsPerDay)}
}

// momentAt reads a date, a time or a timestamp, and reports whether it is finite.
func momentAt(v *vector.Vector, i int) (moment, bool) {
	x := v.Ints[i]
	if v.Type.Kind == vector.Date {
		return moment{days: x}, !vector.IsInfiniteDate(x)
	}
	return momentOf(x), !infinite(x)
}

// stamp returns m as a timestamp, and whether it is one.
func (m moment) stamp() (int64, bool) {
	midnight := vector.Product(m.days, microsPerDay)
	_, dayFits := midnight.Int64()
	x, fits := midnight.Add(vector.Widen(m.micros)).Int64()
	return x, dayFits && fits && !infinite(x)
}

func (m moment) midnight() time.Time { return time.Unix(m.days*secondsPerDay, 0).UTC() }

func (m moment) year() int64 { return floorDiv(m.months(), 12) }

// The calendar repeats every 400 years. Counting from March puts the leap day
// last, after months whose lengths follow a line: five months to 153 days.
const (
	daysPerCycle   = 146097
	monthsPerCycle = 4800
	// firstMarch is 1 March of year 0.
	firstMarch = -719468
)

// months counts from January of year 0.
func (m moment) months() int64 {
	cycle := floorDiv(m.days-firstMarch, daysPerCycle)
	day := uint32(m.days - firstMarch - cycle*daysPerCycle)
	year := (day - day/1460 + day/36524 - day/(daysPerCycle-1)) / 365
	month := (5*(day-daysBefore(year)) + 2) / 153
	return cycle*monthsPerCycle + int64(12*year+month) + 2
}

// daysBefore counts the days of a cycle before March of one of its years.
func daysBefore(year uint32) uint32 { return 365*year + year/4 - year/100 }

// weekday is 1 on Monday and 7 on Sunday.
func (m moment) weekday() int64 { return floorMod(m.days+3, 7) + 1 }

// monthStart returns the first day of a month counted as by [moment.months].
func monthStart(months int64) int64 {
	cycle := floorDiv(months-2, monthsPerCycle)
	month := uint32(months - 2 - cycle*monthsPerCycle)
	return firstMarch + cycle*daysPerCycle + int64(daysBefore(month/12)+(153*(month%12)+2)/5)
}

func validDate(year, month, day int64) (days int64, ok bool) {
	months := 12*year + month - 1
	days = monthStart(months) + day - 1
	return days, month >= 1 && month <= 12 && day >= 1 && days < monthStart(months+1)
}

// addMonths keeps the day of the month, or takes the last if it is too great.
func addMonths(days, n int64) int64 {
	months := moment{days: days}.months()
	return min(monthStart(months+n)+days-monthStart(months), monthStart(months+n+1)-1)
}

func dateToMicros(days int64) (int64, bool) {
	if vector.IsInfiniteDate(days) {
		return days / math.MaxInt32 * math.MaxInt64, true
	}
	return moment{days: days}.stamp()
}

func microsToNanos(x int64) (int64, bool) {
	if infinite(x) {
		return x, true
	}
	return vector.Product(x, 1000).Int64()
}

func nanosToMicros(x int64) (int64, bool) {
	if infinite(x) {
		return x, true
	}
	return x/1000 + x%1000/500, true
}

func microsToDate(x int64) (int64, bool) {
	if infinite(x) {
		return x / math.MaxInt64 * math.MaxInt32, true
	}
	return momentOf(x).days, true
}

func same(x int64) (int64, bool) { return x, true }

// timeConversions holds the casts between dates and times, by from and to.
var timeConversions = map[[2]vector.Kind]func(int64) (int64, bool){
	{vector.Date, vector.Timestamp}:   dateToMicros,
	{vector.Date, vector.TimestampTZ}: dateToMicros,
	{vector.Date, vector.TimestampNS}: func(days int64) (int64, bool) {
		micros, ok := dateToMicros(days)
		nanos, fits := microsToNanos(micros)
		return nanos, ok && fits
	},
	{vector.Timestamp, vector.Date}:        microsToDate,
	{vector.Timestamp, vector.Time}:        func(x int64) (int64, bool) { return momentOf(x).micros, !infinite(x) },
	{vector.Timestamp, vector.TimestampTZ}: same,
	{vector.Timestamp, vector.TimestampNS}: microsToNanos,
	{vector.TimestampTZ, vector.Date}:      microsToDate,
	{vector.TimestampTZ, vector.Timestamp}: same,
	{vector.TimestampNS, vector.Date}: func(x int64) (int64, bool) {
		micros, _ := nanosToMicros(x)
		return microsToDate(micros)
	},
	{vector.TimestampNS, vector.Timestamp}: nanosToMicros,
}
