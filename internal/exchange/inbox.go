package exchange

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"sync"

	"github.com/mvd/mvd/internal/exec"
)

// keptBytes bounds the directories and small sections that an inbox remembers.
const keptBytes = 16 << 20

// Inbox gives the parcels that refs names, by round and share. It needs no closing.
func (j *Job) Inbox(shares int, refs [][]Ref) exec.Inbox {
	return &inbox{job: j, shares: shares, refs: refs, tables: map[exec.Task][]section{}, kept: map[address]*contents{}}
}

type inbox struct {
	job    *Job
	shares int
	refs   [][]Ref

	mu     sync.Mutex
	tables map[exec.Task][]section
	kept   map[address]*contents
	size   int64 // of kept
}

type address struct {
	from  exec.Task
	share int
}

// contents is what a section holds.
type contents struct {
	items []item
	// data is the bytes of all the items, if they came with the directory.
	data []byte
}

func (in *inbox) Receive(ctx context.Context, from exec.Task, share int, wanted func(string) bool, read func(string, io.Reader) error) error {
	if from.Round < 0 || from.Round >= len(in.refs) || from.Share < 0 || from.Share >= len(in.refs[from.Round]) || share < 0 || share >= in.shares {
		return misuse("task %d of round %d has sent nothing to share %d", from.Share, from.Round, share)
	}
	ref := in.refs[from.Round][from.Share]
	name, err := in.job.parcelFile(from, in.shares, ref.Token)
	if err != nil {
		return err
	}
	f := &parcelReader{ctx: ctx, job: in.job, name: name}
	defer f.close()
	table, err := in.table(f, from, ref.Size)
	if err != nil {
		return err
	}
	c, err := in.contents(f, address{from, share}, table[share])
	if err != nil {
		return err
	}
	f.held, f.heldAt = c.data, table[share].start
	var items []item
	for _, it := range c.items {
		if wanted(it.name) {
			items = append(items, it)
		}
	}
	spare, runEnd := in.job.place.medium.reads().spare, 0
	for i, it := range items {
		if i == runEnd { // items that lie close together are read as one
			for runEnd++; runEnd < len(items) && items[runEnd].start-items[runEnd-1].end <= spare; {
				runEnd++
			}
			f.limit = items[runEnd-1].end
		}
		if err := f.deliver(it, read); err != nil {
			return err
		}
	}
	return nil
}

func (in *inbox) table(f *parcelReader, from exec.Task, size int64) ([]section, error) {
	in.mu.Lock()
	table, ok := in.tables[from]
	in.mu.Unlock()
	if ok {
		return table, nil
	}
	if size < tableBytes(in.shares) {
		return nil, f.damaged("it is too short for its table")
	}
	data, start := make([]byte, tableBytes(in.shares)), size-tableBytes(in.shares)
	if err := f.fill(data, start); err != nil {
		return nil, err
	}
	lines, sum := data[:len(data)-crc32.Size], data[len(data)-crc32.Size:]
	if table, ok = parseTable(lines, start); !ok || binary.LittleEndian.Uint32(sum) != in.job.sum(f.name, lines) {
		return nil, f.damaged("its table fails its check")
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.tables[from] = table
	return table, nil
}

func (in *inbox) contents(f *parcelReader, at address, s section) (*contents, error) {
	in.mu.Lock()
	c, ok := in.kept[at]
	in.mu.Unlock()
	if ok {
		return c, nil
	}
	start := s.middle
	if s.middle-s.start <= in.job.place.medium.reads().spare {
		start = s.start
	}
	data := make([]byte, s.end-start)
	if err := f.fill(data, start); err != nil {
		return nil, err
	}
	directory := data[s.middle-start:]
	items, ok := parseDirectory(directory, s)
	if !ok || checksum(directory) != s.sum {
		return nil, f.damaged("a directory fails its check")
	}
	c = &contents{items, data[:s.middle-start]}
	const overhead = 64 // of an item, or a map's entry
	size := int64(len(data) + overhead*(len(items)+1))
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.size += size; in.size > keptBytes {
		clear(in.kept)
		in.size = size
	}
	in.kept[at] = c
	return c, nil
}
