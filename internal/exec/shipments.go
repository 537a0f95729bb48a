package exec

import (
	"context"
	"encoding/binary"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/store"
)

// flow is the way of one of a cut's collections through the rounds. The rounds
// from made up to merged send entries to that one, which seals them.
type flow struct {
	made, merged int
	audience     audience
}

// audience says who reads a collection after the round that seals it.
type audience uint8

const (
	forNobody audience = iota
	forServer
	forAll
)

// flow is that of entries which are made from the cut's input. Like the other
// flows, it means nothing for a nil cut.
func (c *cut) flow(to audience) flow {
	if c == nil {
		return flow{}
	}
	return flow{c.gathered, c.gathered + 1, to}
}

// throughout is the flow of entries that any round adds to, but for the last, which uses them up.
func (c *cut) throughout() flow {
	if c == nil {
		return flow{}
	}
	return flow{c.gathered, c.ready, forNobody}
}

// result is the flow of what the last round makes.
func (c *cut) result(to audience) flow {
	if c == nil {
		return flow{}
	}
	return flow{c.ready, c.ready, to}
}

// shipment is a collection that a task sends.
type shipment struct {
	name      string
	cut       *cut
	collector *collector
}

// source is a part of what an earlier task sent. A run may want a collection both
// whole and in its own share, and reads it once for each.
type source struct {
	from  Task
	share int
	whole bool
}

type receiver func(io.Reader) error

// collectorOf returns the collector of one of a cut's collections, which sends or
// receives as the round requires. Without a cut it is an ordinary one.
func (c *compiler) collectorOf(cut *cut, name string, mode store.Mode, f flow) *collector {
	into, s := c.run.newCollector(mode), c.run.spread
	if cut == nil {
		return into
	}
	name = cut.id + " " + name
	switch own := s.share.Index; {
	case s.round < f.made:
	case s.round < f.merged:
		into.leaving, s.outgoing = true, append(s.outgoing, shipment{name, cut, into})
	case s.round == f.merged:
		into.change.Confine(s.share)
		for round := f.made; round < f.merged; round++ {
			for from := range s.Shares {
				s.expect(source{from: Task{round, from}, share: own}, name, into.change.ReadEntries)
			}
		}
		if f.audience != forNobody {
			s.outgoing = append(s.outgoing, shipment{name, cut, into})
		}
	case f.audience == forNobody || f.audience == forServer && s.round != atServer:
	case c.divided():
		into.arriving = c.run.engine.store.NewAssembly(mode, s.share)
		s.expect(source{from: Task{f.merged, own}, share: own}, name, into.arriving.ReadShards)
	default:
		into.arriving = c.run.engine.store.NewAssembly(mode, store.Share{})
		for from := range s.Shares {
			s.expect(source{Task{f.merged, from}, from, true}, name, into.arriving.ReadShards)
		}
	}
	return into
}

func (s *spreading) expect(from source, name string, read receiver) {
	if s.incoming[from] == nil {
		s.incoming[from] = map[string]receiver{}
	}
	s.incoming[from][name] = read
}

// fetchLanes is the number of tasks whose results are read at once.
const fetchLanes = 16

// receive reads all that is expected. A task sends even what is empty, so nothing can be missed.
func (s *spreading) receive(ctx context.Context) error {
	sources := slices.Collect(maps.Keys(s.incoming))
	return parallel(ctx, fetchLanes, len(sources), func(_, i int) error {
		from, awaited := sources[i], maps.Clone(s.incoming[sources[i]])
		wanted := func(name string) bool { return s.incoming[from][name] != nil }
		err := s.Inbox.Receive(ctx, from.from, from.share, wanted, func(name string, r io.Reader) error {
			read := awaited[name]
			if delete(awaited, name); read == nil {
				return disagreement(from.from)
			}
			return read(r)
		})
		if err == nil && len(awaited) > 0 {
			return disagreement(from.from)
		}
		return err
	})
}

func disagreement(t Task) error {
	return fault.New(fault.Internal, "internal error: task %d of round %d sent other results than its plans call for", t.Share, t.Round)
}

// readsItem names a task's [Reads], which it lists by job.
const readsItem = "reads"

// send gives out the task's results, but for those of the cuts that failed.
func (s *spreading) send(ctx context.Context, out Outbox, reads []Reads) error {
	sound := slices.DeleteFunc(s.outgoing, func(sh shipment) bool { return sh.cut.stage.failure() != nil })
	for share := range s.Shares {
		for _, sh := range sound {
			write := sh.collector.sealed.WriteShards
			if sh.collector.leaving {
				write = func(w io.Writer) error {
					return sh.collector.change.WriteEntries(w, store.Share{Index: share, Of: s.Shares})
				}
			} else if share != s.share.Index {
				continue
			}
			if err := out.Send(ctx, share, sh.name, write); err != nil {
				return err
			}
		}
		if share == s.share.Index {
			if err := out.Send(ctx, share, readsItem, func(w io.Writer) error { return binary.Write(w, binary.LittleEndian, reads) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetch is the server's receive. It returns the workers' reading for each job, which is none if s is nil.
func (s *spreading) fetch(ctx context.Context, jobs int) ([]Reads, error) {
	total := make([]Reads, jobs)
	if s == nil {
		return total, nil
	}
	var mu sync.Mutex
	add := func(r io.Reader) error {
		data, err := io.ReadAll(r)
		reads := make([]Reads, jobs)
		if err == nil {
			_, err = binary.Decode(data, binary.LittleEndian, reads)
		}
		mu.Lock()
		defer mu.Unlock()
		for job := range reads {
			total[job].add(reads[job])
		}
		return err
	}
	for round := range s.rounds {
		for from := range s.Shares {
			s.expect(source{Task{round, from}, from, true}, readsItem, add)
		}
	}
	return total, s.receive(ctx)
}
