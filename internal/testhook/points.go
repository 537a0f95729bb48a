package testhook

import "context"

// Point names a place at which a test may end the process, or act as another would.
type Point string

// The points of publishing a view, in the order in which they are reached.
const (
	// PublishBegun follows the view's own commit. The catalog has not been asked anything.
	PublishBegun Point = "publish-begun"
	// PublishCreated follows the creation of the table, which has no snapshot yet.
	PublishCreated Point = "publish-created"
	// PublishWritten follows the writing of data files, and precedes their commit.
	PublishWritten Point = "publish-written"
	// PublishCommitted follows the catalog's commit, of which nothing local knows yet.
	PublishCommitted Point = "publish-committed"
	// PublishCompacting and PublishCompacted are the same two points of a compaction.
	PublishCompacting Point = "publish-compacting"
	PublishCompacted  Point = "publish-compacted"
	// PublishExpired follows the expiry of snapshots, whose files are all still there.
	PublishExpired Point = "publish-expired"
)

// The points of the store.
const (
	// MergeBegun and MergeEnded enclose a merge of segments. Several may run at once.
	MergeBegun Point = "merge-begun"
	MergeEnded Point = "merge-ended"
	// CommitBegun precedes the writing of a commit's pack and records.
	CommitBegun Point = "commit-begun"
	// Committed follows the commit. The files that it has replaced are still there.
	Committed Point = "committed"
)

type pointKey struct{}

// WithPoints returns a context whose work calls reached at each point.
func WithPoints(ctx context.Context, reached func(Point)) context.Context {
	return context.WithValue(ctx, pointKey{}, reached)
}

// Reach does nothing, but for [WithPoints].
func Reach(ctx context.Context, p Point) {
	if reached, ok := ctx.Value(pointKey{}).(func(Point)); ok {
		reached(p)
	}
}
