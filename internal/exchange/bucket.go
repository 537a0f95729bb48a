package exchange

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/lake/s3"
)

// bucket is a prefix in S3.
type bucket struct {
	client *s3.Client
	root   string
}

func (bucket) reads() readSizes { return readSizes{window: 8 << 20, spare: 256 << 10} }

func (b bucket) path(folder, name string) string { return b.root + "/" + folder + "/" + name }

func (b bucket) put(ctx context.Context, folder, name string, data []byte) error {
	return b.client.Put(ctx, b.path(folder, name), data)
}

func (b bucket) get(ctx context.Context, folder, name string) ([]byte, error) {
	return b.client.ReadAll(ctx, b.path(folder, name), math.MaxInt32)
}

func (b bucket) create(ctx context.Context, folder, name string) (sink, error) {
	return b.client.Upload(ctx, b.path(folder, name)), ctx.Err()
}

func (b bucket) open(folder, name string) (source, error) {
	return bucketSource{b.client, b.path(folder, name)}, nil
}

type bucketSource struct {
	client   *s3.Client
	location string
}

func (s bucketSource) fill(ctx context.Context, p []byte, offset int64) error {
	return s.client.Fill(ctx, s.location, p, offset)
}

func (bucketSource) close() {}

// folderOf returns the job's folder that a file lies in, or "" if the file is not mvd's.
func (b bucket) folderOf(e s3.Entry) string {
	rest, inside := strings.CutPrefix(e.Location, b.root+"/")
	folder, name, _ := strings.Cut(rest, "/")
	if !inside || !ownFolder.MatchString(folder) || !ownFile.MatchString(name) {
		return ""
	}
	return folder
}

// files returns mvd's objects and unfinished uploads whose path in the place begins with prefix.
func (b bucket) files(ctx context.Context, prefix string) ([]s3.Entry, error) {
	// Uploads come first, or one that ended between the two listings would be in neither.
	uploads, err := b.client.Unfinished(ctx, b.root+"/"+prefix)
	if err != nil {
		return nil, err
	}
	objects, err := b.client.Objects(ctx, b.root+"/"+prefix)
	return slices.DeleteFunc(append(uploads, objects...), func(e s3.Entry) bool { return b.folderOf(e) == "" }), err
}

func (b bucket) written(ctx context.Context) (map[string]time.Time, error) {
	files, err := b.files(ctx, jobPrefix)
	written := map[string]time.Time{}
	for _, file := range files {
		note(written, b.folderOf(file), file.Written)
	}
	return written, err
}

func (b bucket) clear(ctx context.Context, folder string) error {
	if err := b.client.Remove(ctx, b.path(folder, orderFile)); err != nil {
		return err
	}
	files, err := b.files(ctx, folder+"/")
	if err != nil {
		return err
	}
	return b.client.RemoveAll(ctx, slices.DeleteFunc(files, func(e s3.Entry) bool { return b.folderOf(e) != folder }))
}
