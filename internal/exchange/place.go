// Package exchange keeps the files that a server and its workers pass to each other,
// in S3 or in a folder that they share.
//
//	PLACE/mvd-job-NAME/order                     what is to be done
//	PLACE/mvd-job-NAME/ROUND-SHARE-TOKEN.parcel  what one attempt at a task sent
//
// A parcel's token is random, so attempts never touch each other's files, and nobody
// reads one without its [Ref]. Files with other names are never listed or removed.
//
// What is absent gives [fault.MissingFile] and matches [fs.ErrNotExist], and what fails a
// check gives [fault.DamagedFile]. Reading again cures neither.
package exchange

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/fault"
)

// medium holds files in folders, one deep. An absent file matches [fs.ErrNotExist].
type medium interface {
	// put makes a small file appear whole, in place of any other.
	put(ctx context.Context, folder, name string, data []byte) error
	get(ctx context.Context, folder, name string) ([]byte, error)
	create(ctx context.Context, folder, name string) (sink, error)
	open(folder, name string) (source, error)
	// written returns, for each job's folder, when mvd last wrote in it.
	written(ctx context.Context) (map[string]time.Time, error)
	// clear removes mvd's files from a folder, finished or not, and the order first.
	clear(ctx context.Context, folder string) error
	reads() readSizes
}

// sink is a new file. Abort discards it, unless Close has succeeded.
type sink interface {
	io.WriteCloser
	Abort()
}

// source is an open file.
type source interface {
	// fill reads all of p, or gives [io.ErrUnexpectedEOF] if the file ends first.
	fill(ctx context.Context, p []byte, offset int64) error
	close()
}

// readSizes weigh the cost of a request against that of its bytes.
type readSizes struct {
	// window is the most that is read ahead.
	window int64
	// spare is how many unwanted bytes are worth reading to save a request.
	spare int64
}

// Place is an exchange location. It is safe for concurrent use.
type Place struct {
	location string
	medium   medium
}

// Open returns the place at s3://bucket/prefix, or in a folder, which it makes if need be.
// It proves that files can be written, read and removed there.
func Open(ctx context.Context, location string) (*Place, error) {
	p, err := locate(location)
	if err != nil {
		return nil, err
	}
	probe := p.Job("probe-" + newToken())
	if err := probe.PutOrder(ctx, nil); err != nil {
		return nil, err
	}
	_, err = probe.Order(ctx)
	if err = cmp.Or(err, probe.Remove(ctx)); err != nil {
		return nil, err
	}
	return p, nil
}

// String returns the location, spelled in one way: an absolute path, or s3://bucket/prefix.
func (p *Place) String() string { return p.location }

// Entry is a job that has files.
type Entry struct {
	Name string
	// LastWritten is by the clock of the storage. It is zero if the job has
	// only unfinished uploads, and the store does not date those.
	LastWritten time.Time
}

// Jobs lists the jobs that have files, even unfinished ones, by name.
func (p *Place) Jobs(ctx context.Context) ([]Entry, error) {
	written, err := p.medium.written(ctx)
	if err != nil {
		return nil, failure("list", p.location, err)
	}
	var jobs []Entry
	for _, folder := range slices.Sorted(maps.Keys(written)) {
		jobs = append(jobs, Entry{strings.TrimPrefix(folder, jobPrefix), written[folder]})
	}
	return jobs, nil
}

func newToken() string { return strings.ToLower(rand.Text()[:tokenLength]) }

// failure words an error of the medium.
func failure(verb, location string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if code := fault.CodeOf(err); code != "" { // S3's own hints speak of tables and catalogs
		return fault.New(code, "cannot use the exchange location: %w", err).
			WithHint("Check --exchange, AWS_REGION, AWS_ENDPOINT_URL_S3 and the AWS credentials. They must allow " +
				"s3:GetObject, s3:PutObject, s3:DeleteObject, s3:AbortMultipartUpload and s3:ListBucket.")
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	code := fault.IO
	if errors.Is(err, fs.ErrPermission) {
		code = fault.NotAllowed
	}
	return fault.New(code, "cannot %s %s in the exchange location: %w", verb, location, err).
		WithHint("Check that --exchange names a folder with free space, which the server and every worker may read and write.")
}

// unreadable words the failure to read a file that should be there.
func unreadable(location string, err error) error {
	switch {
	case fault.CodeOf(err) != "":
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.MissingFile, "cannot read exchange file %s: %w", location, fs.ErrNotExist).
			WithHint("Give the server and every worker the same --exchange, and let nothing else remove files from it.")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return damaged(location, "it is cut short")
	}
	return failure("read", location, err)
}

func damaged(location, why string) error {
	return fault.New(fault.DamagedFile, "exchange file %s is damaged: %s", location, why).
		WithHint("Refresh again. If it recurs, check the storage behind --exchange.")
}
