package expr

import (
	"slices"
	"strings"
)

// unit is a date part, with what each function makes of it.
type unit struct {
	name string
	// aliases are spellings that DuckDB takes too, and redshift those it does not.
	aliases, redshift string
	// length is zero for a part that is not an amount of time.
	length period
	// part is what EXTRACT gives.
	part func(m moment) int64
}

func hours(m moment) int64 { return m.micros / 3600e6 }

// era numbers centuries and millennia, of which there is no zeroth.
func era(years int64) func(moment) int64 {
	return func(m moment) int64 {
		year := m.year()
		if year > 0 {
			return (year-1)/years + 1
		}
		return year/years - 1
	}
}

func isoWeek(m moment) (year, week int64) {
	y, w := m.midnight().ISOWeek()
	return int64(y), int64(w)
}

var units = []*unit{
	{"millennium", "millennia millenniums mil mils", "", period{months: 12000}, era(1000)},
	{"century", "centuries c cent", "cents", period{months: 1200}, era(100)},
	{"decade", "decades dec decs", "", period{months: 120}, func(m moment) int64 { return m.year() / 10 }},
	{"year", "years y yr yrs", "yy yyyy", period{months: 12}, moment.year},
	{"quarter", "quarters", "qtr qtrs", period{months: 3}, func(m moment) int64 { return floorMod(m.months(), 12)/3 + 1 }},
	{"month", "months mon mons", "", period{months: 1}, func(m moment) int64 { return floorMod(m.months(), 12) + 1 }},
	{"week", "weeks w weekofyear", "", period{days: 7}, func(m moment) int64 { _, week := isoWeek(m); return week }},
	{"day", "days d dayofmonth", "", period{days: 1}, func(m moment) int64 { return int64(m.midnight().Day()) }},
	{"hour", "hours h hr hrs", "", period{micros: 3600e6}, hours},
	{"minute", "minutes m min mins", "", period{micros: 60e6}, func(m moment) int64 { return m.micros / 60e6 % 60 }},
	{"second", "seconds s sec secs", "", period{micros: 1e6}, func(m moment) int64 { return m.micros / 1e6 % 60 }},
	{"millisecond", "milliseconds ms msec msecs msecond mseconds", "millisec millisecs millisecon", period{micros: 1e3}, func(m moment) int64 { return m.micros % 60e6 / 1e3 }},
	{"microsecond", "microseconds us usec usecs usecond useconds", "microsec microsecs", period{micros: 1}, func(m moment) int64 { return m.micros % 60e6 }},
	{"dayofweek", "dow weekday", "dw", period{}, func(m moment) int64 { return m.weekday() % 7 }},
	{"isodow", "", "", period{}, moment.weekday},
	{"dayofyear", "doy", "dy yearday", period{}, func(m moment) int64 { return int64(m.midnight().YearDay()) }},
	{"isoyear", "", "", period{}, func(m moment) int64 { year, _ := isoWeek(m); return year }},
	{"epoch", "", "", period{}, nil},
}

// unitNamed finds a unit by a spelling that DuckDB takes. It returns nil for others.
func unitNamed(name string) *unit {
	name = strings.ToLower(name)
	for _, u := range units {
		if u.name == name || slices.Contains(strings.Fields(u.aliases), name) {
			return u
		}
	}
	return nil
}

// DatePart returns DuckDB's name for a date part, given any of Redshift's or
// DuckDB's spellings of it.
func DatePart(name string) (string, bool) {
	for _, u := range units {
		if slices.Contains(strings.Fields(u.redshift), strings.ToLower(name)) {
			return u.name, true
		}
	}
	if u := unitNamed(name); u != nil {
		return u.name, true
	}
	return name, false
}

// UnitDays returns the days in a unit of time, at 30 to a month, and whether it consists of
// months. It returns 0 for any other name.
func UnitDays(name string) (days float64, calendar bool) {
	name, _ = DatePart(name)
	u := unitNamed(name)
	if u == nil {
		return 0, false
	}
	return float64(u.length.months*30+u.length.days) + float64(u.length.micros)/microsPerDay, u.length.months != 0
}

// truncate returns the start of the unit that m lies in.
func (u *unit) truncate(m moment) moment {
	switch length := u.length; {
	case length.months > 12:
		years := length.months / 12
		return moment{days: monthStart(m.year() / years * length.months)}
	case length.months > 0:
		return moment{days: monthStart(floorDiv(m.months(), length.months) * length.months)}
	case length.days == 7:
		return moment{days: m.days - m.weekday() + 1}
	case length.days == 1:
		return moment{days: m.days}
	default:
		return moment{m.days, m.micros - m.micros%length.micros}
	}
}
