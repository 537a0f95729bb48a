package variant

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/alloctest"
	"github.com/mvd/mvd/internal/fault"
)

var seedTexts = []string{
	`null`, `"é\n"`, `[true, false, 1, 300, 70000, 5000000000, 1.5, 1e300, 12345678901.5, 1234567890123456789012.5]`,
	`{"a": [1, {"b": "a string too long to have its length in the first byte of its value"}], "c": {"a": null}}`,
}

// requireCanonical fails unless err is a refusal, or canonical is its own
// canonical spelling and can be shown and searched.
func requireCanonical(t *testing.T, canonical []byte, err error) {
	if err != nil {
		require.NotContains(t, []fault.Code{"", fault.Internal}, fault.CodeOf(err), err)
		return
	}
	metadata, value, err := Split(canonical)
	require.NoError(t, err)
	again, err := Canonical(nil, metadata, value)
	require.NoError(t, err)
	require.Equal(t, canonical, again)
	require.True(t, json.Valid([]byte(show(t, canonical))))
	_, _, err = Path{{Key: []byte("a"), Index: -1}, {Index: 1}}.Find(canonical)
	require.NoError(t, err)
}

func FuzzEncoded(f *testing.F) {
	var b Builder
	b.BeginArray()
	for k := Date; k <= TimestampTZNS; k++ {
		b.Moment(k, 1234567)
	}
	b.Float(1.5)
	b.Binary([]byte{0xff})
	b.UUID(make([]byte, 16))
	b.End()
	beyondJSON, err := b.Finish(nil)
	require.NoError(f, err)
	seeds := [][]byte{beyondJSON}
	for _, text := range seedTexts {
		seeds = append(seeds, parse(f, text))
	}
	for _, seed := range seeds {
		metadata, value, err := Split(seed)
		require.NoError(f, err)
		f.Add(metadata, value)
	}
	f.Fuzz(func(t *testing.T, metadata, value []byte) {
		var canonical []byte
		var err error
		alloctest.Within(t, 128<<20+16<<10*len(value), func() { canonical, err = Canonical(nil, metadata, value) })
		requireCanonical(t, canonical, err)
	})
}

func FuzzJSON(f *testing.F) {
	for _, text := range seedTexts {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var canonical []byte
		var err error
		alloctest.Within(t, 4<<20+1<<10*len(text), func() { canonical, err = FromJSON(nil, text) })
		requireCanonical(t, canonical, err)
	})
}
