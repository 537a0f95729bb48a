//go:build race

package alloctest

// With the race detector, the compiler makes slices that it otherwise leaves out.
func init() { allowance = 2 }
