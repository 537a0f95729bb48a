package mvd

import (
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/fault"
)

// arguments puts the values of parameters in PostgreSQL's text form.
func arguments(values []any) ([]engine.Arg, error) {
	args := make([]engine.Arg, len(values))
	for i, given := range values {
		value, err := driver.DefaultParameterConverter.ConvertValue(given)
		if err != nil {
			return nil, fault.New(fault.InvalidParameter, "parameter $%d: %w", i+1, err).
				WithHint("Pass a string, a number, a bool, a []byte, a time.Time, a driver.Valuer or nil.")
		}
		switch v := value.(type) {
		case nil:
			args[i].Null = true
		case []byte:
			args[i] = engine.Arg{Text: `\x` + hex.EncodeToString(v), Null: v == nil}
		case time.Time:
			args[i].Text = v.UTC().Format("2006-01-02 15:04:05.999999999+00")
		case float64:
			args[i].Text = strconv.FormatFloat(v, 'f', -1, 64)
		default:
			args[i].Text = fmt.Sprint(v)
		}
	}
	return args, nil
}
