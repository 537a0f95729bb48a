package delta_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/delta"
	"github.com/mvd/mvd/internal/lake/write"
)

func TestSharesAreEvenAndAddUp(t *testing.T) {
	f, options := newFixture(t, "3"), write.Options{RowsPerRowGroup: 10}
	first := f.insert(options, 0, 7)
	f.insert(options, 7, 900)
	last := f.insert(options, 900, 1000)
	fields := last.Table.Fields()
	require.NotEqual(t, between(t, first, last).Digest(), between(t, last, first).Digest())

	for name, c := range map[string]struct {
		whole *delta.Change
		share func(index, of int) (*delta.Change, error)
	}{
		"snapshot": {between(t, nil, last), func(index, of int) (*delta.Change, error) { return delta.ShareOf(t.Context(), last, index, of) }},
		"change":   {between(t, last, first), func(index, of int) (*delta.Change, error) { return between(t, last, first).Share(index, of), nil }},
	} {
		for _, of := range []int{1, 2, 8, 256} {
			sum := multiset{}
			for index := range of {
				share, err := c.share(index, of)
				require.NoError(t, err)
				rows := read(t, share, fields)
				require.InDelta(t, 1000/of, len(rows), 20, name)
				for row, weight := range rows {
					sum.add(row, weight)
				}
			}
			require.Equal(t, read(t, c.whole, fields), sum, name)
		}
	}
}
