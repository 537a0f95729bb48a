package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"github.com/mvd/mvd/internal/fault"
)

const (
	// TailBytes is how much of an object's end comes with opening it: enough for
	// most Parquet footers, and all of a small file.
	TailBytes = 32 << 10
	// partBytes is the most that one request of a ranged read asks for, since one
	// connection carries far less than several.
	partBytes = 4 << 20
)

// Object is one version of a key. It is safe for concurrent use.
type Object struct {
	Size int64
	// ETag tells this version from others.
	ETag string

	client *Client
	at     place
	tail   []byte
}

// Held returns the number of bytes that o keeps in memory.
func (o *Object) Held() int { return cap(o.tail) }

// response is the answer to a GET: bytes from start up to end, of size in all.
type response struct {
	io.Reader
	io.Closer
	etag             string
	start, end, size int64
}

func (a *attempt) get(ctx context.Context, at place, in sdk.GetObjectInput) (*response, error) {
	if at.key == "" {
		return nil, noKey(at)
	}
	in.Bucket, in.Key = &at.bucket, &at.key
	out, err := a.api.GetObject(ctx, &in, a.options)
	if err != nil {
		return nil, err
	}
	size := aws.ToInt64(out.ContentLength)
	r := &response{a.watched(out.Body), out.Body, aws.ToString(out.ETag), 0, size, size}
	if out.ContentRange != nil {
		_, err = fmt.Sscanf(*out.ContentRange, "bytes %d-%d/%d", &r.start, &r.end, &r.size)
		r.end++
	}
	if err != nil || r.start < 0 || r.end < r.start || r.size < r.end || in.Range != nil && out.ContentRange == nil && out.ContentLength == nil {
		r.close()
		return nil, errors.New("the response does not say which bytes it holds")
	}
	return r, nil
}

func (r *response) close() { _ = r.Close() } // it was only read

// fill reads len(p) bytes from offset on. A store that ignores ranges sends
// earlier bytes too.
func (r *response) fill(p []byte, offset int64) (int, error) {
	if offset < r.start || offset+int64(len(p)) > r.end {
		return 0, errors.New("the response holds other bytes than were asked for")
	}
	n := 0
	_, err := io.CopyN(io.Discard, r, offset-r.start)
	if err == nil {
		n, err = io.ReadFull(r, p)
	}
	if err != nil {
		return n, errCut
	}
	return n, nil
}

func byteRange(offset int64, length int) *string {
	return aws.String(fmt.Sprintf("bytes=%d-%d", offset, offset+int64(length)-1))
}

// Open returns the current version of a key, in one request. If that is still
// known, which may be nil, no bytes are fetched.
func (c *Client) Open(ctx context.Context, location string, known *Object) (o *Object, err error) {
	at, in := placeOf(location), sdk.GetObjectInput{Range: aws.String(fmt.Sprintf("bytes=-%d", TailBytes))}
	if known != nil && known.ETag != "" {
		in.IfNoneMatch = &known.ETag
	}
	err = c.do(ctx, at, func(ctx context.Context, a *attempt) error {
		r, err := a.get(ctx, at, in)
		if replyOf(err).status == http.StatusRequestedRangeNotSatisfiable {
			// The object is empty, or the store refuses a suffix longer than it.
			r, err = a.get(ctx, at, sdk.GetObjectInput{IfNoneMatch: in.IfNoneMatch})
		}
		if replyOf(err).status == http.StatusNotModified && in.IfNoneMatch != nil {
			o = known
			return nil
		} else if err != nil {
			return err
		}
		defer r.close()
		o = &Object{Size: r.size, ETag: r.etag, client: c, at: at, tail: make([]byte, min(r.size, TailBytes))}
		_, err = r.fill(o.tail, o.Size-int64(len(o.tail)))
		return err
	})
	if err != nil {
		return nil, err
	}
	return o, nil
}

// ReadAt is as [io.ReaderAt]'s. A long read is several requests at once.
func (o *Object) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	if offset < 0 || offset > o.Size {
		return 0, io.EOF
	}
	n := int(min(int64(len(p)), o.Size-offset))
	rest := p[:n]
	if tailAt := o.Size - int64(len(o.tail)); offset+int64(n) > tailAt {
		before := max(tailAt-offset, 0)
		copy(rest[before:], o.tail[offset+before-tailAt:])
		rest = rest[:before]
	}
	if err := inParts(ctx, rest, offset, o.fetch); err != nil {
		return 0, err
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// inParts fills p with several calls of fetch at once.
func inParts(ctx context.Context, p []byte, offset int64, fetch func(context.Context, []byte, int64) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for start := 0; start < len(p); start += partBytes {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			return fetch(ctx, p[start:min(start+partBytes, len(p))], offset+int64(start))
		})
	}
	return group.Wait()
}

// Fill reads all of p from an object that is never replaced, without opening it first.
// It gives [io.ErrUnexpectedEOF] if the object ends before p does.
func (c *Client) Fill(ctx context.Context, location string, p []byte, offset int64) error {
	at := placeOf(location)
	return inParts(ctx, p, offset, func(ctx context.Context, p []byte, offset int64) error {
		err := c.do(ctx, at, func(ctx context.Context, a *attempt) error {
			r, err := a.get(ctx, at, sdk.GetObjectInput{Range: byteRange(offset, len(p))})
			if replyOf(err).status == http.StatusRequestedRangeNotSatisfiable {
				return nil
			} else if err != nil {
				return err
			}
			defer r.close()
			if int64(len(p)) > r.size-offset {
				return nil
			}
			n, err := r.fill(p, offset)
			p, offset = p[n:], offset+int64(n)
			return err
		})
		if err == nil && len(p) > 0 {
			return io.ErrUnexpectedEOF
		}
		return err
	})
}

// fetch fills p. After a cut it asks only for what is still lacking.
func (o *Object) fetch(ctx context.Context, p []byte, offset int64) error {
	return o.client.do(ctx, o.at, func(ctx context.Context, a *attempt) error {
		r, err := a.get(ctx, o.at, sdk.GetObjectInput{Range: byteRange(offset, len(p))})
		if replyOf(err).status == http.StatusRequestedRangeNotSatisfiable {
			return errChanged
		} else if err != nil {
			return err
		}
		defer r.close()
		if r.etag != o.ETag || r.size != o.Size {
			return errChanged
		}
		n, err := r.fill(p, offset)
		p, offset = p[n:], offset+int64(n)
		return err
	})
}

// ErrTooLarge is the error of [Client.ReadAll] for an object past its limit.
var ErrTooLarge = errors.New("the object is too large")

// ReadAll returns a whole object of at most limit bytes, in one request.
func (c *Client) ReadAll(ctx context.Context, location string, limit int64) ([]byte, error) {
	var data bytes.Buffer
	at, tooLarge := placeOf(location), false
	err := c.do(ctx, at, func(ctx context.Context, a *attempt) error {
		r, err := a.get(ctx, at, sdk.GetObjectInput{})
		if err != nil {
			return err
		}
		defer r.close()
		if tooLarge = r.size > limit; tooLarge {
			return nil
		}
		data.Reset()
		data.Grow(int(r.size) + bytes.MinRead)
		n, err := data.ReadFrom(io.LimitReader(r, limit+1)) // a response need not give its size
		if tooLarge = n > limit; err != nil || n < r.size {
			return errCut
		}
		return nil
	})
	if err == nil && tooLarge {
		return nil, ErrTooLarge
	}
	return data.Bytes(), err
}

// ReadPart returns length bytes from offset on, in one request, or
// [io.ErrUnexpectedEOF] if the object ends before them.
func (c *Client) ReadPart(ctx context.Context, location string, offset, length int64) (data []byte, err error) {
	if offset < 0 || length <= 0 || offset+length < 0 {
		return nil, io.ErrUnexpectedEOF
	}
	at := placeOf(location)
	err = c.do(ctx, at, func(ctx context.Context, a *attempt) error {
		data = nil
		r, err := a.get(ctx, at, sdk.GetObjectInput{Range: byteRange(offset, int(length))})
		if replyOf(err).status == http.StatusRequestedRangeNotSatisfiable {
			return nil
		} else if err != nil {
			return err
		}
		defer r.close()
		if offset+length <= r.size {
			data = make([]byte, length)
			_, err = r.fill(data, offset)
		}
		return err
	})
	if err == nil && data == nil {
		err = io.ErrUnexpectedEOF
	}
	return data, err
}

// List returns the sorted names of the files and folders in a folder. A folder
// exists if it holds anything, be it only the empty object that marks it.
func (c *Client) List(ctx context.Context, location string) ([]string, error) {
	at := placeOf(location)
	prefix := strings.TrimRight(at.key, "/")
	if prefix != "" {
		prefix += "/"
	}
	var names []string
	add := func(key *string) {
		names = append(names, strings.TrimSuffix(strings.TrimPrefix(aws.ToString(key), prefix), "/"))
	}
	in := sdk.ListObjectsV2Input{Bucket: &at.bucket, Prefix: &prefix, Delimiter: aws.String("/")}
	err := c.pages(ctx, at, in, func(page *sdk.ListObjectsV2Output) {
		for _, object := range page.Contents {
			add(object.Key)
		}
		for _, folder := range page.CommonPrefixes {
			add(folder.Prefix)
		}
	})
	if err != nil {
		return nil, err
	}
	if len(names) == 0 && prefix != "" {
		return nil, &fs.PathError{Op: "list", Path: location, Err: fs.ErrNotExist}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" }), nil
}
