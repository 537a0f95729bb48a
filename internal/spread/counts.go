package spread

import "sync/atomic"

// Counts are a cluster's pieces of work, for the metrics.
type Counts struct{ Running, Done, Failed, Canceled atomic.Int64 }
