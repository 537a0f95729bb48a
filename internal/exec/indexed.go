package exec

import (
	"fmt"

	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// side is the input of a join or a per-key operator, stored by its key.
type side struct {
	state
	codec *codec
}

// indexedJoin returns a version of L ⋈ R, with both sides stored:
//
//	Δ(L ⋈ R) = ΔL ⋈ R(after) + L(before) ⋈ ΔR
//
// Each term reads one side in the store's order and looks the other up, which
// then goes in that order too. An outer join's second term is, for the keys in
// ΔR, L ⟕ R(after) − L ⟕ R(before).
func (c *compiler) indexedJoin(n *plan.Join, v version) []*stream {
	left, right := c.side(n, false), c.side(n, true)
	fromLeft := func(rows []*stream, v version) []*stream {
		return then(rows, probing(n, right.matcher(v)), right.needed(v))
	}
	fromRight := func(rows []*stream, v version) []*stream {
		return then(rows, probingLeft(n, left.matcher(v)), left.needed(v))
	}
	switch {
	case v != difference && n.Kind == plan.Inner:
		return fromRight(right.rows(v), v) // the planner puts the larger side on the left
	case v != difference:
		return fromLeft(left.rows(v), v)
	}
	streams := fromLeft(left.rows(difference), after)
	switch {
	case right.change == nil:
		return streams
	case n.Kind == plan.Inner:
		return append(streams, fromRight(right.rows(difference), before)...)
	}
	touched := []*stream{{needs: []*stage{right.stage}, tasks: func() []task { return left.touchedBy(right.at(difference)) }}}
	streams = append(streams, fromLeft(touched, after)...)
	return append(streams, then(fromLeft(touched, before), negating)...)
}

// side returns the stored form of n's left or right input.
func (c *compiler) side(n *plan.Join, right bool) *side {
	name, input, keys := c.sideOf(n, right)
	return c.stored(name, input, keys.cols, func(s *side, w *worker) operator {
		return withoutNulls(keys.strict)(w, s.codec.writer(s.change.change.Writer()))
	})
}

// sideOf returns the name of a stored side, what it holds, and by which keys.
func (c *compiler) sideOf(n *plan.Join, right bool) (name string, input plan.Node, keys joinKeys) {
	input, keys = n.Left, keysOf(n, right)
	if right {
		input = n.Right
	} else if n.Kind != plan.Inner {
		keys.strict = nil // a row that can match nothing is still in the result
	}
	return fmt.Sprintf("index %s %v %v", c.run.fingerprints.Of(input), keys.cols, keys.strict), input, keys
}

// stored returns the named state that holds input by keys, as sink writes it.
func (c *compiler) stored(name string, input plan.Node, keys []int, sink func(*side, *worker) operator) *side {
	key := c.keyOf(name, input)
	if s := c.run.sides[key]; s != nil {
		return s
	}
	s := &side{state: c.newState(name), codec: keyedCodec(input.Types(), keys)}
	c.run.sides[key] = s
	if c.changed(input) {
		cut := c.cutOf(key)
		s.change = c.collectorOf(cut, "rows", store.Sum, cut.flow(forAll))
		s.stage = c.run.add(&stage{
			streams: c.input(cut, input),
			sink:    func(w *worker) operator { return sink(s, w) },
			finish:  s.change.seal,
		})
	}
	return s
}

// rows returns a stream of a version of the side.
func (s *side) rows(v version) []*stream {
	if v == difference && s.change == nil {
		return nil
	}
	return []*stream{{needs: []*stage{s.needed(v)}, tasks: func() []task { return s.codec.scanTasks(s.at(v)) }}}
}

// touchedBy returns tasks that read the side's earlier rows with a key in change.
func (s *side) touchedBy(change *store.Collection) []task {
	return partitionTasks(change, func(part, parts int, emit func(*vector.Batch) error) error {
		d := s.codec.newDecoder(emit)
		return eachKey(change, part, parts, func(keys *vector.Strings) error { return d.lookup(s.stored, keys, func(int) {}) })
	})
}

// matcher returns a maker of matchers over a version of the side.
func (s *side) matcher(v version) func() matcher {
	return func() matcher {
		var (
			rows    = s.at(v)
			encoded vector.Strings
			m       matches
			emit    func(*matches) error
		)
		d := s.codec.newDecoder(func(b *vector.Batch) error {
			m.len, m.cols, m.weights = b.Len, b.Cols, b.Weights
			defer func() { m.probing = m.probing[:0] }()
			return emit(&m)
		})
		found := func(i int) { m.probing = append(m.probing, int32(i)) }
		return func(keys []*vector.Vector, n int, to func(*matches) error) error {
			emit = to
			encoded.Reset()
			for i := range n {
				encoded.Data = vector.AppendKey(encoded.Data, keys, i)
				encoded.End()
			}
			return d.lookup(rows, &encoded, found)
		}
	}
}
