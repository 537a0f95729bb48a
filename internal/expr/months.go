package expr

import (
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// bindMonthsBetween counts the days beyond whole months in 31sts. The last days
// of two months are whole months apart.
func bindMonthsBetween(name string, args []Expr) (Expr, error) {
	dates := make([]Expr, len(args))
	for i, a := range args {
		var err error
		if dates[i], err = Cast(a, date, false); err != nil {
			return nil, err
		}
	}
	rows := func(out *vector.Vector, in []*vector.Vector, i int) error {
		a, b := moment{days: in[0].Ints[i]}, moment{days: in[1].Ints[i]}
		if vector.IsInfiniteDate(a.days) || vector.IsInfiniteDate(b.days) {
			return fault.New(fault.InvalidParameter, "MONTHS_BETWEEN cannot take an infinite date").
				WithHint("Leave such rows out with WHERE or CASE.")
		}
		out.Floats()[i] = float64(a.months() - b.months())
		if a.days+1 != monthStart(a.months()+1) || b.days+1 != monthStart(b.months()+1) {
			out.Floats()[i] += float64(a.days-monthStart(a.months())-b.days+monthStart(b.months())) / 31
		}
		return nil
	}
	return build(name, double, impl{kernel: func(*call) kernel { return eachRow(rows) }}, dates...), nil
}

func bindDatePartYear(_ string, args []Expr) (Expr, error) {
	e, err := Cast(args[0], date, false)
	if err == nil {
		e, err = Call("year", e)
	}
	if err != nil {
		return nil, err
	}
	return Cast(e, integer, false)
}
