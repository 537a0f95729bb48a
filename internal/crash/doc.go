// Package crash tests that views stay whole through faults of the machine: killed
// processes, other processes, and a disk that fails or damages what it holds.
//
// The test binary runs itself again as the process that suffers. What the views
// should hold is worked out in Go, without mvd or DuckDB.
package crash
