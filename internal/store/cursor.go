package store

import "slices"

// cursor walks the entries of an open segment within a range of hashes.
type cursor struct {
	entry
	segment *segment
	negate  bool
	hashes  hashRange
	rest    []byte // of the present block
	next    uint64 // the first hash beyond the blocks read so far
}

func newCursors(segments []*segment, hashes hashRange) ([]*cursor, error) {
	cursors := make([]*cursor, len(segments))
	for i, s := range segments {
		if err := s.open(); err != nil {
			return nil, err
		}
		cursors[i] = &cursor{segment: s, hashes: hashes, next: uint64(hashes.first)}
	}
	return cursors, nil
}

// advance moves to the next entry, and reports whether there is one.
func (c *cursor) advance() (bool, error) {
	for {
		for len(c.rest) == 0 {
			if c.next > uint64(c.hashes.last) {
				return false, nil
			}
			var err error
			if c.rest, err = c.segment.check(c.segment.locate(uint32(c.next))); err != nil {
				return false, err
			}
			c.next = uint64(c.segment.lastHash(uint32(c.next))) + 1
		}
		previous := c.hash
		size := c.parse(c.rest)
		if size == 0 {
			return false, c.segment.damaged(malformedEntry)
		} else if c.hash < previous {
			return false, c.segment.damaged(misplacedEntry)
		}
		c.rest = c.rest[size:]
		if c.hash >= c.hashes.first {
			if c.negate {
				c.weight = -c.weight
			}
			return c.hash <= c.hashes.last, nil
		}
	}
}

// merge emits the consolidated entries of cursors, which are given oldest
// first. In Replace mode that includes removals. It reorders cursors' elements.
func merge(mode Mode, cursors []*cursor, emit func(*entry) error) error {
	live := cursors[:0]
	for _, c := range cursors {
		more, err := c.advance()
		if err != nil {
			return err
		}
		if more {
			live = append(live, c)
		}
	}
	for len(live) > 0 {
		// The least entry is at live[newest]; those equal to it lie from oldest to there.
		oldest, newest, weight := 0, 0, live[0].weight
		for i := 1; i < len(live); i++ {
			if live[i].hash > live[newest].hash {
				continue
			}
			switch order := mode.compare(&live[i].entry, &live[newest].entry); {
			case order < 0:
				oldest, newest, weight = i, i, live[i].weight
			case order == 0:
				newest, weight = i, weight+live[i].weight
			}
		}
		least := live[newest]
		if mode == Sum {
			least.weight = weight
		}
		if weight != 0 || mode == Replace {
			if err := emit(&least.entry); err != nil {
				return err
			}
		}
		for i := oldest; i <= newest; i++ {
			if i < newest && mode.compare(&live[i].entry, &least.entry) != 0 {
				continue
			}
			more, err := live[i].advance()
			if err != nil {
				return err
			}
			if !more {
				live = slices.Delete(live, i, i+1)
				i, newest = i-1, newest-1
			}
		}
	}
	return nil
}
