package store

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/vector"
)

// tinyLimits makes a few hundred entries take every path that millions do.
var tinyLimits = limits{unpartitioned: 200, chunk: 64, buffers: 500, loose: 2000, sortPiece: 700, memorySegment: 1500, inlinePack: 400, journal: 5}

type item struct{ key, value string }

// model is a collection as a map.
type model map[item]int64

func (m model) add(mode Mode, it item, weight int64) {
	if mode == Replace {
		for other := range m {
			if other.key == it.key {
				delete(m, other)
			}
		}
	}
	if m[it] += weight; m[it] == 0 {
		delete(m, it)
	}
}

func open(t testing.TB, dir string) *Store {
	s, err := Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func latest(t require.TestingT, s *Store) *Snapshot {
	snapshot, err := s.Snapshot(context.Background())
	require.NoError(t, err)
	return snapshot
}

// scan reads c through Scan, and checks Scan's promises on the way.
func scan(c *Collection, parts int) (model, error) {
	got, finished, last := model{}, map[string]bool{}, ""
	for part := range parts {
		err := c.Scan(part, parts, func(key, value []byte, weight int64) error {
			it := item{string(key), string(value)}
			if len(got) > 0 && it.key != last {
				finished[last] = true
			}
			if got[it] != 0 || weight == 0 || finished[it.key] || partitionOf(key, parts) != part {
				return fmt.Errorf("entry %q of weight %d is out of place", it, weight)
			}
			got[it], last = weight, it.key
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return got, nil
}

func keyList(keys []string) *vector.Strings {
	var list vector.Strings
	for _, key := range keys {
		list.Add([]byte(key))
	}
	return &list
}

func lookup(c *Collection, keys []string) (model, error) {
	got := model{}
	return got, c.Lookup(keyList(keys), func(i int, value []byte, weight int64) error {
		it := item{keys[i], string(value)}
		if got[it] != 0 || weight == 0 {
			return fmt.Errorf("entry %q of weight %d is not consolidated", it, weight)
		}
		got[it] = weight
		return nil
	})
}

func requireHolds(t require.TestingT, want model, c *Collection) {
	got, err := scan(c, 1)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func numberedKeys(from, to int) []string {
	var keys []string
	for i := from; i < to; i++ {
		keys = append(keys, fmt.Sprint("key", i))
	}
	return keys
}

func sealKeys(t require.TestingT, s *Store, keys []string, weight int64) *Collection {
	change := s.NewChange(Sum)
	w := change.Writer()
	for _, key := range keys {
		w.Add([]byte(key), nil, weight)
	}
	sealed, err := change.Seal(context.Background())
	require.NoError(t, err)
	return sealed
}

// commitKeys adds keys to the rows of views, making those that do not exist.
func commitKeys(t require.TestingT, s *Store, keys []string, weight int64, views ...string) {
	ctx := context.Background()
	tx, err := s.Begin(ctx)
	require.NoError(t, err)
	defer tx.Close()
	change := sealKeys(t, s, keys, weight)
	for _, name := range views {
		v := editView(tx, name)
		v.Advance(v.Rows.With(change), change)
		v.RowCount += weight * int64(len(keys))
		require.NoError(t, tx.Compact(ctx, v))
		tx.PutView(v)
	}
	require.NoError(t, tx.Commit(ctx))
}

func editView(tx *Tx, name string) *View {
	if old := tx.Snapshot().View(name); old != nil {
		v := *old
		return &v
	}
	return &View{Definition: &Definition{Name: name}}
}

func packFileNames(t require.TestingT, s *Store) []string {
	entries, err := os.ReadDir(s.files.dir)
	require.NoError(t, err)
	var names []string
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

// partitionOf returns which of parts partitions holds key. parts is a power of two.
func partitionOf(key []byte, parts int) int { return int(hashKey(key) >> (32 - log2(parts))) }
