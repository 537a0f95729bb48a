package spread

import "context"

type clusterKey struct{}

// WithCluster returns a context whose refreshes use c, whatever their engine was
// given. It lets tests of the Go API, which has no workers, spread their work.
func WithCluster(ctx context.Context, c Cluster) context.Context {
	return context.WithValue(ctx, clusterKey{}, c)
}

// ClusterOf returns the cluster that [WithCluster] set, or else usual.
func ClusterOf(ctx context.Context, usual Cluster) Cluster {
	if c, ok := ctx.Value(clusterKey{}).(Cluster); ok {
		return c
	}
	return usual
}
