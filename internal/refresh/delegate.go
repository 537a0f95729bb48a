package refresh

import "github.com/mvd/mvd/internal/expr"

// Delegate lets the planner use a [Recomputer] that also evaluates expressions.
func (c *catalog) Delegate() expr.Delegate {
	d, _ := c.world.recomputer.(expr.Delegate)
	return d
}
