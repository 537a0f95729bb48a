package mvd

import (
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// arguments puts the values of parameters in PostgreSQL's text form. types are those that the statement takes.
func arguments(values []any, types []vector.Type) ([]engine.Arg, error) {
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
			if i < len(types) && types[i].Kind == vector.Binary {
				args[i].Text = `\x` + hex.EncodeToString(v)
			} else {
				args[i].Text = string(v)
			}
			args[i].Null = v == nil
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
