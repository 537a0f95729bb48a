package exchange

import (
	"context"
	"hash/crc32"
	"io"
)

// parcelReader reads forward through a parcel, which it opens only if it must.
type parcelReader struct {
	ctx    context.Context
	job    *Job
	name   string
	source source

	// held is the bytes from heldAt on. They lie in window, or are shared and not to be written.
	held, window []byte
	heldAt       int64
	// limit is where reading ahead stops.
	limit int64
}

func (f *parcelReader) close() {
	if f.source != nil {
		f.source.close()
	}
}

func (f *parcelReader) damaged(why string) error { return damaged(f.job.path(f.name), why) }

// fill reads all of p from the medium.
func (f *parcelReader) fill(p []byte, offset int64) error {
	err := f.ctx.Err()
	if err != nil || len(p) == 0 {
		return err
	}
	if f.source == nil {
		f.source, err = f.job.place.medium.open(f.job.folder, f.name)
	}
	if err == nil {
		err = f.source.fill(f.ctx, p, offset)
	}
	if err != nil {
		return unreadable(f.job.path(f.name), err)
	}
	return nil
}

// read reads some of p, which must end by limit. A read that is as long as
// a read ahead would be goes straight to p.
func (f *parcelReader) read(p []byte, offset int64) (int, error) {
	if offset >= f.heldAt+int64(len(f.held)) {
		ahead := int(min(f.job.place.medium.reads().window, f.limit-offset))
		if len(p) >= ahead {
			return len(p), f.fill(p, offset)
		}
		if len(f.window) < ahead {
			f.window = make([]byte, ahead)
		}
		if err := f.fill(f.window[:ahead], offset); err != nil {
			return 0, err
		}
		f.held, f.heldAt = f.window[:ahead], offset
	}
	return copy(p, f.held[offset-f.heldAt:]), nil
}

// deliver has read take an item. The item is checked to its end however much of it
// was taken, and its damage is reported in place of whatever read made of it.
func (f *parcelReader) deliver(it item, read func(string, io.Reader) error) error {
	if err := f.ctx.Err(); err != nil {
		return err
	}
	r := &itemReader{parcel: f, item: it, at: it.start}
	err := read(it.name, r)
	if _, failed := io.Copy(io.Discard, r); failed != nil {
		return failed
	}
	return err
}

type itemReader struct {
	parcel *parcelReader
	item   item
	at     int64
	sum    uint32
	err    error
}

// Read withholds the last bytes of a damaged item, since [io.ReadFull] drops an error that comes with them.
func (r *itemReader) Read(p []byte) (n int, err error) {
	switch {
	case r.err != nil:
		return 0, r.err
	case r.at == r.item.end:
		return 0, io.EOF
	case len(p) == 0:
		return 0, nil
	}
	if n, r.err = r.parcel.read(p[:min(int64(len(p)), r.item.end-r.at)], r.at); r.err != nil {
		return 0, r.err
	}
	r.at, r.sum = r.at+int64(n), crc32.Update(r.sum, castagnoli, p[:n])
	if r.at == r.item.end && r.sum != r.item.sum {
		r.err = r.parcel.damaged("an item's checksum is wrong")
		return 0, r.err
	}
	return n, nil
}
