package lake

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/mvd/mvd/internal/fault"
)

const (
	// maxWholeBytes bounds what is held whole in memory: a metadata file, before and
	// after gunzipping, a catalog's answer, a manifest, a list of them, a deletion vector.
	maxWholeBytes = 256 << 20
	// maxJSONItems bounds the items of all the arrays in a text. One of two bytes can
	// take hundreds in memory.
	maxJSONItems = 2_000_000
	// maxTypeDepth bounds the nesting of structs, lists and maps.
	maxTypeDepth = 64
)

// pastLimit is the reason to refuse a file that may be sound.
type pastLimit struct{ error }

var errTooLarge error = pastLimit{fmt.Errorf("it is larger than %d MiB", maxWholeBytes>>20)}

func beyondLimit(kind, location string, err error) error {
	return fault.New(fault.LimitExceeded, "cannot read %s %s: %w", kind, location, err).
		WithHint("Make it smaller, as by expiring snapshots or rewriting manifests. If no writer made it so, it is damaged: restore it.")
}

// metadataText returns the JSON of a metadata file, which may be gzipped.
func metadataText(content []byte) ([]byte, error) {
	if !bytes.HasPrefix(content, []byte{0x1f, 0x8b}) {
		return content, checkItems(content)
	}
	r, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	text, err := readWhole(r)
	if err != nil {
		return nil, err
	}
	return text, checkItems(text)
}

func readWhole(r io.Reader) ([]byte, error) {
	limited := &io.LimitedReader{R: r, N: maxWholeBytes + 1}
	var pieces [][]byte // joined only if all is well, so that a refusal takes no more than the limit
	for size := int64(16 << 10); ; size = min(2*size, 4<<20) {
		piece := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		_, err := io.CopyN(piece, limited, size)
		switch pieces = append(pieces, piece.Bytes()); {
		case limited.N == 0:
			return nil, errTooLarge
		case errors.Is(err, io.EOF):
			return bytes.Join(pieces, nil), nil
		case err != nil:
			return nil, err
		}
	}
}

// checkItems counts the items of a JSON text's arrays, without decoding it.
func checkItems(text []byte) error {
	if bytes.Count(text, []byte{','})+bytes.Count(text, []byte{'['}) <= maxJSONItems {
		return nil
	}
	const maxDepth = 10_000 // past which encoding/json refuses a text
	var open []byte
	items, quoted := 0, false
	for i := 0; i < len(text) && len(open) <= maxDepth; i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[':
			open, items = append(open, c), items+1
		case c == '{':
			open = append(open, c)
		case len(open) == 0:
		case c == ']' || c == '}':
			open = open[:len(open)-1]
		case c == ',' && open[len(open)-1] == '[':
			items++
		}
	}
	if items > maxJSONItems || len(open) > maxDepth {
		return pastLimit{fmt.Errorf("its lists have more than %d items", maxJSONItems)}
	}
	return nil
}
