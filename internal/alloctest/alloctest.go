// Package alloctest fails tests that allocate too much.
package alloctest

import (
	"runtime/metrics"
	"testing"
)

// allowance multiplies every limit.
var allowance = 1

// Within calls f, and fails if the process allocated more than limit bytes
// meanwhile, garbage included. No other test may be running.
func Within(t testing.TB, limit int, f func()) {
	t.Helper()
	limit *= allowance
	before := allocated()
	f()
	if used := allocated() - before; used > uint64(limit) {
		t.Fatalf("%d bytes were allocated, and the limit is %d", used, limit)
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
