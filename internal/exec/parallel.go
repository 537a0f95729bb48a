package exec

import (
	"context"
	"sync"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// partitions returns the number of tasks into which work on c is cut.
func partitions(c *store.Collection) int {
	const entriesPerTask, most = 4096, 256
	parts := 1
	for parts < most && int64(parts)*entriesPerTask < c.Len() {
		parts *= 2
	}
	return parts
}

// parallel calls fn for 0 to n−1 on at most lanes goroutines, and returns the
// first error. lane tells the goroutines apart.
func parallel(ctx context.Context, lanes, n int, fn func(lane, i int) error) error {
	var (
		mu    sync.Mutex
		next  int
		first error
		wg    sync.WaitGroup
	)
	claim := func(err error) (i int, ok bool) {
		mu.Lock()
		defer mu.Unlock()
		if first == nil {
			first = err
		}
		if first == nil && next < n {
			first = ctx.Err()
		}
		next++
		return next - 1, first == nil && next <= n
	}
	call := func(lane, i int) (err error) {
		defer fault.Recover(&err)
		return fn(lane, i)
	}
	work := func(lane int) {
		for i, ok := claim(nil); ok; {
			i, ok = claim(call(lane, i))
		}
	}
	for lane := 1; lane < min(lanes, n); lane++ {
		wg.Go(func() { work(lane) })
	}
	work(0)
	wg.Wait()
	return first
}

// partitionTasks returns a task for each partition of a collection.
func partitionTasks(c *store.Collection, read func(part, parts int, emit func(*vector.Batch) error) error) []task {
	if c.Empty() {
		return nil
	}
	tasks := make([]task, partitions(c))
	for part := range tasks {
		tasks[part] = func(_ context.Context, _ *worker, emit func(*vector.Batch) error) error {
			return read(part, len(tasks), emit)
		}
	}
	return tasks
}
