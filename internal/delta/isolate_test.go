package delta_test

import "github.com/mvd/mvd/internal/lake/s3/s3test"

// Other writers' tables name real buckets, which no test may reach.
func init() { s3test.Isolate() }
