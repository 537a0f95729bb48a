package spreadtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/mvd/mvd/internal/exec"
)

var errCutOff = errors.New("the worker was cut off")

// parcel is what one attempt at a task has sent.
type parcel struct {
	shares int
	room   int // the number of items after which Send fails
	items  []item
	failed []int
}

type item struct {
	share int
	name  string
	data  []byte
}

func (p *parcel) Send(_ context.Context, share int, name string, write func(io.Writer) error) error {
	switch n := len(p.items); {
	case n == p.room:
		return errCutOff
	case share < 0 || share >= p.shares || n > 0 && share < p.items[n-1].share:
		return fmt.Errorf("item %q for share %d of %d is out of order", name, share, p.shares)
	}
	var data bytes.Buffer
	if err := write(&data); err != nil {
		return err
	}
	p.items = append(p.items, item{share, name, data.Bytes()})
	return nil
}

// inbox holds the parcels of finished rounds.
type inbox map[exec.Task]*parcel

func (in inbox) Receive(ctx context.Context, from exec.Task, share int, wanted func(name string) bool, read func(name string, r io.Reader) error) error {
	p := in[from]
	if p == nil {
		return fmt.Errorf("there is no parcel of %+v", from)
	}
	for _, it := range p.items {
		if it.share == share && wanted(it.name) {
			if err := read(it.name, bytes.NewReader(it.data)); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}
