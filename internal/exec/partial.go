package exec

import (
	"context"
	"sync"

	"github.com/mvd/mvd/internal/aggstate"
	"github.com/mvd/mvd/internal/keymap"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// A partial state is handed to the store, which can spill it, when it has
// outgrown the processor's caches many times over, or when memory is short and
// it is large enough to matter.
const (
	largestPartial  = 128 << 20
	smallestPartial = 1 << 20
)

// charge records that a partial state, which had *charged bytes, now has size.
// It reports whether the state should be handed over.
func (r *run) charge(charged *int, size int) bool {
	grown := size - *charged
	*charged = size
	r.charged.Add(int64(grown))
	short := grown != 0 && r.engine.overBudget(grown)
	return size > largestPartial || short && size > smallestPartial
}

// folding is a way to fold rows into a partial state.
type folding func(p *aggstate.Partial, groups []int32, count int, rows *vector.Batch)

// folder gathers the partial states of an aggregate in a collection.
type folder struct {
	aggregate *aggregate
	into      *collector
	lanes     []*partial // those that go by the aggregate's own keys

	mu  sync.Mutex
	all []*partial
}

// partial is one goroutine's partial state, with the keys that number its groups.
type partial struct {
	folder   *folder
	keyTypes []vector.Type
	// translate, if set, turns n keys into the aggregate's, and says which of
	// them stand for no group.
	translate func(keys []*vector.Vector, n int) (_ []*vector.Vector, void []bool)

	keys    *keymap.Map
	state   *aggstate.Partial
	writer  *store.Writer
	charged int
	keyCols []*vector.Vector
}

func (a *aggregate) newFolder(into *collector) *folder {
	return &folder{aggregate: a, into: into, lanes: make([]*partial, len(a.run.workers))}
}

func (f *folder) newPartial(keyTypes []vector.Type) *partial {
	p := &partial{folder: f, keyTypes: keyTypes}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.all = append(f.all, p)
	return p
}

// add folds rows into the lane's partial state.
func (f *folder) add(lane int, rows *vector.Batch, how folding) {
	node := f.aggregate.node
	if f.lanes[lane] == nil {
		f.lanes[lane] = f.newPartial(plan.Pick(node.Input.Types(), node.Keys))
	}
	p := f.lanes[lane]
	p.keyCols = p.keyCols[:0]
	for _, k := range node.Keys {
		p.keyCols = append(p.keyCols, rows.Cols[k])
	}
	p.add(p.keyCols, rows, how)
}

func (f *folder) sink(w *worker, how folding) operator {
	var b vector.Batch
	return func(in *frame) error {
		f.add(w.lane, in.batch(&b, f.aggregate.reads), how)
		return nil
	}
}

func (f *folder) seal(ctx context.Context) error {
	partials := f.all
	f.all, f.lanes = nil, nil
	err := parallel(ctx, len(f.aggregate.run.workers), len(partials), func(_, i int) error {
		partials[i].flush()
		return nil
	})
	if err != nil {
		return err
	}
	return f.into.seal(ctx)
}

// groupBuffers holds the group numbers of a batch.
var groupBuffers = sync.Pool{New: func() any { return new([]int32) }}

func (p *partial) add(keys []*vector.Vector, rows *vector.Batch, how folding) {
	a := p.folder.aggregate
	if p.keys == nil {
		p.keys, p.state = keymap.New(p.keyTypes), a.layout.NewPartial()
	}
	groups := groupBuffers.Get().(*[]int32)
	defer groupBuffers.Put(groups)
	*groups = vector.Grow(*groups, rows.Len)
	p.keys.Add(keys, *groups)
	how(p.state, *groups, p.keys.Len(), rows)
	if a.run.charge(&p.charged, p.keys.Size()+p.state.Size()) {
		p.flush()
	}
}

// flush moves the groups to the folder's collection.
func (p *partial) flush() {
	if p.keys == nil {
		return
	}
	if p.writer == nil {
		p.writer = p.folder.into.change.Writer()
	}
	var keys vector.Encoder
	var state []byte
	p.keys.EachBatch(func(from, n int, cols []*vector.Vector) {
		var void []bool
		if p.translate != nil {
			cols, void = p.translate(cols, n)
		}
		keys.Rows(cols, n)
		for i := range n {
			if void == nil || !void[i] {
				state = p.state.Encode(state[:0], from+i)
				p.writer.Add(keys.At(i), state, 1)
			}
		}
	})
	p.keys, p.state = nil, nil
	p.folder.aggregate.run.charge(&p.charged, 0)
}
