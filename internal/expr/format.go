package expr

import (
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/vector"
)

// Format writes e for people to read, much as SQL. It leaves out the casts that
// only widen a number.
func Format(e Expr, columnName func(index int) string) string {
	switch e := shown(e).(type) {
	case *Column:
		return columnName(e.Index)
	case *call:
		return formatCall(e, columnName)
	default:
		return formatConst(e.(*Const))
	}
}

func shown(e Expr) Expr {
	if c := named(e, "cast"); c != nil && c.t.IsExact() && c.isSafe() && c.t.Scale >= c.args[0].Type().Scale {
		return shown(c.args[0])
	}
	return e
}

func formatConst(c *Const) string {
	if c.IsNull() {
		return "NULL"
	}
	t, text := c.Type(), vector.Text(c.Value, 0)
	if t.IsNumeric() || t.Kind == vector.Bool {
		return text
	}
	text = "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if t.Kind == vector.String {
		return text
	}
	return t.String() + " " + text
}

// looseness orders operators by how weakly they bind. It is 0 for the rest.
func looseness(e Expr) int {
	c, ok := shown(e).(*call)
	if !ok || !registry[c.name].operator {
		return 0
	}
	switch c.name {
	case "*", "/", "%", "+", "-", "||":
		return 1
	case "and", "or":
		return 3
	default:
		return 2
	}
}

func formatCall(c *call, columnName func(int) string) string {
	name, level := strings.ToUpper(c.name), looseness(c)
	args := make([]string, len(c.args))
	for i, a := range c.args {
		if args[i] = Format(a, columnName); level > 0 && looseness(a) >= level {
			args[i] = "(" + args[i] + ")"
		}
	}
	switch {
	case c.describe != nil:
		return c.describe(args)
	case c.name == "cast" || c.name == "try_cast":
		return name + "(" + args[0] + " AS " + c.t.String() + ")"
	case c.name == "struct_extract":
		member, _ := constantText(c.args[1])
		return args[0] + "." + member
	case c.name == "array_extract":
		return args[0] + "[" + args[1] + "]"
	case c.name == "case":
		text := name
		for branch := range slices.Chunk(args[:len(args)-1], 2) {
			text += " WHEN " + branch[0] + " THEN " + branch[1]
		}
		return text + " ELSE " + args[len(args)-1] + " END"
	case level == 0:
		return name + "(" + strings.Join(args, ", ") + ")"
	case c.name == "in":
		return args[0] + " IN (" + strings.Join(args[1:], ", ") + ")"
	case c.name == "between":
		return args[0] + " BETWEEN " + args[1] + " AND " + args[2]
	case strings.HasSuffix(c.name, "like") && len(args) == 3:
		return args[0] + " " + name + " " + args[1] + " ESCAPE " + args[2]
	case strings.HasSuffix(c.name, "null"):
		return args[0] + " " + name
	case len(args) == 1:
		return name + " " + args[0]
	default:
		return strings.Join(args, " "+name+" ")
	}
}
