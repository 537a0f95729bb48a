package s3

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"github.com/mvd/mvd/internal/fault"
)

// batchKeys is the most that S3 deletes in one request.
const batchKeys = 1000

// Entry is an object, or a multipart upload that is neither complete nor aborted.
type Entry struct {
	Location string
	// Written is when the object was stored or the upload begun. It is zero if the store does not say.
	Written time.Time

	upload *string
}

func (at place) entry(key *string, written *time.Time, upload *string) Entry {
	return Entry{strings.TrimSuffix(at.location, at.key) + aws.ToString(key), aws.ToTime(written), upload}
}

// Objects returns the objects, at any depth, whose locations begin with prefix.
func (c *Client) Objects(ctx context.Context, prefix string) (entries []Entry, err error) {
	at := placeOf(prefix)
	err = c.pages(ctx, at, sdk.ListObjectsV2Input{Bucket: &at.bucket, Prefix: &at.key}, func(page *sdk.ListObjectsV2Output) {
		for _, object := range page.Contents {
			entries = append(entries, at.entry(object.Key, object.LastModified, nil))
		}
	})
	return entries, err
}

// Unfinished returns the multipart uploads whose locations begin with prefix.
// It returns none if the store cannot list them, or does not allow it.
func (c *Client) Unfinished(ctx context.Context, prefix string) (entries []Entry, _ error) {
	at := placeOf(prefix)
	in := sdk.ListMultipartUploadsInput{Bucket: &at.bucket, Prefix: &at.key}
	for {
		var page *sdk.ListMultipartUploadsOutput
		err := c.do(ctx, at, func(ctx context.Context, a *attempt) (err error) {
			page, err = a.api.ListMultipartUploads(ctx, &in, a.options)
			if r := replyOf(err); r.code == "AccessDenied" || r.code == "NoSuchUpload" || r.unsupported() {
				page, err = &sdk.ListMultipartUploadsOutput{}, nil
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, upload := range page.Uploads {
			entries = append(entries, at.entry(upload.Key, upload.Initiated, aws.String(aws.ToString(upload.UploadId))))
		}
		stuck := aws.ToString(page.NextKeyMarker) == aws.ToString(in.KeyMarker) && aws.ToString(page.NextUploadIdMarker) == aws.ToString(in.UploadIdMarker)
		if !aws.ToBool(page.IsTruncated) || stuck {
			return entries, nil
		}
		in.KeyMarker, in.UploadIdMarker = page.NextKeyMarker, page.NextUploadIdMarker
	}
}

func (r reply) unsupported() bool {
	return r.status == http.StatusNotImplemented || r.status == http.StatusMethodNotAllowed
}

// RemoveAll deletes objects and aborts uploads, which must be of one bucket. Any may be gone already.
// It removes what it can before it reports a failure.
func (c *Client) RemoveAll(ctx context.Context, entries []Entry) error {
	var group errgroup.Group
	group.SetLimit(maxRequests / 4)
	run := func(remove func() error) {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			return remove()
		})
	}
	var objects []place
	for _, e := range entries {
		if e.upload == nil {
			objects = append(objects, placeOf(e.Location))
		} else {
			run(func() error { return c.abort(ctx, placeOf(e.Location), e.upload) })
		}
	}
	for batch := range slices.Chunk(objects, batchKeys) {
		left, err := c.removeBatch(ctx, batch)
		if err != nil {
			_ = group.Wait() // the store is out of reach, which err says
			return err
		}
		for _, at := range left {
			run(func() error { return c.Remove(ctx, at.location) })
		}
	}
	return group.Wait()
}

// removeBatch returns the objects that must be tried one by one. That may be all:
// some look-alikes have no such request, and some refuse the checksum that it must carry.
func (c *Client) removeBatch(ctx context.Context, batch []place) (left []place, err error) {
	list := &types.Delete{Quiet: aws.Bool(true)}
	for _, at := range batch {
		list.Objects = append(list.Objects, types.ObjectIdentifier{Key: &at.key})
	}
	err = c.do(ctx, batch[0], func(ctx context.Context, a *attempt) error {
		out, err := a.api.DeleteObjects(ctx, &sdk.DeleteObjectsInput{Bucket: &batch[0].bucket, Delete: list}, a.options)
		if r := replyOf(err); err == nil && len(out.Errors) > 0 || r.status/100 == 4 && !r.transient(err) || r.unsupported() {
			left, err = batch, nil
		}
		return err
	})
	return left, err
}

// abort has the store drop the parts of an upload, if it still has them.
func (c *Client) abort(ctx context.Context, at place, id *string) error {
	return c.do(ctx, at, func(ctx context.Context, a *attempt) error {
		_, err := a.api.AbortMultipartUpload(ctx, &sdk.AbortMultipartUploadInput{Bucket: &at.bucket, Key: &at.key, UploadId: id}, a.options)
		if replyOf(err).status == http.StatusNotFound {
			return nil
		}
		return denied(at, err, "Allow s3:AbortMultipartUpload.")
	})
}

// pages calls visit for each page of a listing.
func (c *Client) pages(ctx context.Context, at place, in sdk.ListObjectsV2Input, visit func(*sdk.ListObjectsV2Output)) error {
	for {
		var page *sdk.ListObjectsV2Output
		err := c.do(ctx, at, func(ctx context.Context, a *attempt) (err error) {
			page, err = a.api.ListObjectsV2(ctx, &in, a.options)
			if err == nil && page.IsTruncated == nil {
				return errors.New("the response is not a listing")
			}
			return err
		})
		if err != nil {
			return err
		}
		if visit(page); !*page.IsTruncated {
			return nil
		}
		if next := aws.ToString(page.NextContinuationToken); next == "" || next == aws.ToString(in.ContinuationToken) {
			return fault.New(fault.IO, "cannot list %s: the store does not say how the listing continues", at.location).
				WithHint("Use a store that supports ListObjectsV2, or name the table's metadata file.")
		}
		in.ContinuationToken = page.NextContinuationToken
	}
}
