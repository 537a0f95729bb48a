package store

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/mvd/mvd/internal/vector"
)

// Identity returns a text that two committed collections share only if they have the same entries.
func (c *Collection) Identity() string {
	var text strings.Builder
	for _, s := range c.record().Segments {
		fmt.Fprintf(&text, "%s+%d ", s.Pack, s.Offset)
	}
	return text.String()
}

// Unshared returns the segments of two versions of a [Replace] collection that
// follow those they have in common. The versions can differ only under their keys.
func Unshared(a, b *Collection) *Collection {
	x, y := a.list(), b.list()
	for len(x) > 0 && len(y) > 0 && x[0] == y[0] {
		x, y = x[1:], y[1:]
	}
	return newCollection(Replace, append(x[:len(x):len(x)], y...)...)
}

// EachKey hands fn the keys of a [Replace] collection, a batch at a time, those of removals included.
func (c *Collection) EachKey(fn func(keys *vector.Strings) error) (err error) {
	defer runtime.KeepAlive(c)
	defer catchFault(&err, debug.SetPanicOnFault(true), c.list()...)
	cursors, err := newCursors(c.list(), prefixRange(0, 0))
	if err != nil {
		return err
	}
	var keys vector.Strings
	err = merge(Replace, cursors, func(e *entry) error {
		if keys.Add(e.key); keys.Len() < vector.BatchRows {
			return nil
		}
		defer keys.Reset()
		return fn(&keys)
	})
	if err != nil {
		return err
	}
	return fn(&keys)
}
