package exchange

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/mvd/mvd/internal/exec"
)

// Ref finds a finished parcel, given its job and task.
type Ref struct {
	Token string `json:"token"`
	Size  int64  `json:"size"`
}

// Parcel is what one attempt at a task sends. It is for one goroutine at a time.
// Once a Send has failed, so does all else: a parcel never lacks an item.
type Parcel struct {
	job         *Job
	file, token string
	shares      int
	sink        sink
	size        int64
	err         error

	// The section being written is that of share, and began at start.
	share     int
	start     int64
	directory []byte
	table     []byte
}

// Create begins a parcel, which can be written for as long as ctx lasts. It must be closed or aborted.
func (j *Job) Create(ctx context.Context, t exec.Task, shares int) (*Parcel, error) {
	token := newToken()
	file, err := j.parcelFile(t, shares, token)
	if err != nil {
		return nil, err
	}
	sink, err := j.place.medium.create(ctx, j.folder, file)
	if err != nil {
		return nil, failure("write", j.path(file), err)
	}
	return &Parcel{job: j, file: file, token: token, shares: shares, sink: sink}, nil
}

// Send implements [exec.Outbox].
func (p *Parcel) Send(ctx context.Context, share int, name string, write func(io.Writer) error) error {
	if share < p.share || share >= p.shares {
		p.fail(misuse("an item for share %d of %d follows one for share %d", share, p.shares, p.share))
	}
	p.fail(ctx.Err())
	if p.turnTo(share); p.err != nil {
		return p.err
	}
	start, w := p.size, &itemWriter{ctx: ctx, parcel: p}
	p.fail(write(w))
	p.directory = appendItem(p.directory, item{name, start, p.size, w.sum})
	return p.err
}

// Close finishes the parcel. If it fails, it leaves nothing.
func (p *Parcel) Close() (Ref, error) {
	defer p.Abort()
	p.turnTo(p.shares)
	p.write(binary.LittleEndian.AppendUint32(p.table, p.job.sum(p.file, p.table)))
	if p.err == nil {
		p.fail(failure("write", p.job.path(p.file), p.sink.Close()))
	}
	if p.err != nil {
		return Ref{}, p.err
	}
	return Ref{p.token, p.size}, nil
}

// Abort discards the parcel. After Close it does nothing.
func (p *Parcel) Abort() {
	p.fail(misuse("parcel %s is used after its end", p.file))
	p.sink.Abort()
}

// fail keeps the first error.
func (p *Parcel) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *Parcel) write(data []byte) {
	if p.err != nil {
		return
	}
	n, err := p.sink.Write(data)
	if p.size += int64(n); err != nil {
		p.err = failure("write", p.job.path(p.file), err)
	}
}

// turnTo ends the sections before that of share.
func (p *Parcel) turnTo(share int) {
	for ; p.err == nil && p.share < share; p.share++ {
		middle := p.size
		p.write(p.directory)
		p.table = appendSection(p.table, section{p.start, middle, p.size, checksum(p.directory)})
		p.start, p.directory = p.size, p.directory[:0]
	}
}

type itemWriter struct {
	ctx    context.Context
	parcel *Parcel
	sum    uint32
}

func (w *itemWriter) Write(data []byte) (int, error) {
	p, before := w.parcel, w.parcel.size
	p.fail(w.ctx.Err())
	w.sum = crc32.Update(w.sum, castagnoli, data)
	p.write(data)
	return int(p.size - before), p.err
}
