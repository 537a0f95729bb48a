// Package memory divides a memory limit among the things that grow with the
// data. Each keeps within its share by forgetting or by spilling to disk.
package memory

import (
	"os"
	"runtime/debug"

	"github.com/mvd/mvd/internal/fault"
)

// Minimum is the least limit that leaves every share enough to work with.
const Minimum Size = 256_000_000

// Shares is a limit's parts, in bytes.
type Shares struct {
	// Heap, Store and DuckDB add up to the limit. Store is for the state
	// directory's buffers and mapped pages, which lie outside the heap.
	Heap, Store, DuckDB int64

	// The rest are parts of Heap. What they leave is for reading, sorting and garbage.

	// Metadata is for decoded manifests, footers and deletes.
	Metadata int64
	// Joins is for the indexes of dimensions, in use or kept for later.
	Joins int64
	// Groups is for the partial states of aggregates.
	Groups int64
}

// Divide returns the shares of a limit; 0 stands for [defaultLimit].
func Divide(limit Size) Shares {
	if limit == 0 {
		limit = defaultLimit()
	}
	percent := int64(limit) / 100
	return Shares{
		Heap: 55 * percent, Store: 20 * percent, DuckDB: 25 * percent,
		// A spilled join pays for every row that probes it, and a spilled group only once.
		Metadata: 4 * percent, Joins: 30 * percent, Groups: 10 * percent,
	}
}

// Check returns an error if limit is neither 0 nor workable.
func Check(limit Size) error {
	if limit != 0 && limit < Minimum {
		return fault.New(fault.InvalidParameter, "the memory limit %s is below the minimum of %s", limit, Minimum).
			WithHint("Give a larger size with its unit, such as 1GB.")
	}
	return nil
}

// defaultLimit returns the limit for the memory that the process may use.
func defaultLimit() Size { return defaultFor(available()) }

// defaultFor takes an eighth of a large machine, and up to half of a small one.
func defaultFor(total int64) Size {
	const modest = 2_000_000_000
	if total <= 0 {
		return modest
	}
	return max(Size(max(total/8, min(total/2, modest))), Minimum)
}

// LimitHeap has the garbage collector keep the process's heap within its share
// of limit, unless GOMEMLIMIT says otherwise. It is for programs, not libraries.
func LimitHeap(limit Size) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(Divide(limit).Heap)
	}
}
