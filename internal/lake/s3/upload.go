package s3

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const (
	// uploadBytes is the size of a part, and so the most that an upload holds.
	uploadBytes = 8 << 20
	// abortTimeout bounds the cleaning up after a failed or canceled upload.
	abortTimeout = 10 * time.Second
)

// Upload is an object being written, which appears whole on Close, or not at
// all. A small one takes one request. It is for one goroutine.
type Upload struct {
	ctx    context.Context
	client *Client
	at     place

	held  []byte
	size  int64
	id    *string // once there are parts
	parts []types.CompletedPart
	err   error // why nothing more can be written
}

// Upload begins an object. It must be closed or aborted.
func (c *Client) Upload(ctx context.Context, location string) *Upload {
	return &Upload{ctx: ctx, client: c, at: placeOf(location)}
}

func (u *Upload) Write(p []byte) (int, error) {
	n := 0
	for u.err == nil && n < len(p) {
		if len(u.held) == uploadBytes {
			u.end(u.sendPart())
			continue
		}
		more := min(len(p)-n, uploadBytes-len(u.held))
		u.held, u.size, n = append(u.held, p[n:n+more]...), u.size+int64(more), n+more
	}
	return n, u.err
}

// Close stores the object, unless a write has failed.
func (u *Upload) Close() error {
	err := u.err
	switch {
	case err != nil:
	case u.id == nil:
		err = u.client.Put(u.ctx, u.at.location, u.held)
	default:
		if err = u.sendPart(); err == nil {
			err = u.complete()
		}
	}
	u.end(err)
	u.Abort()
	return err
}

// Abort discards what was written. After Close it does nothing.
func (u *Upload) Abort() { u.end(fs.ErrClosed) }

// end gives up for a reason, if there is one, and has the store drop the parts.
func (u *Upload) end(reason error) {
	if reason == nil || u.err != nil {
		return
	}
	if u.err, u.held = reason, nil; u.id == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), abortTimeout)
	defer cancel()
	_ = u.client.abort(ctx, u.at, u.id) // parts left behind are in no object
}

func (u *Upload) sendPart() error {
	number, sum := aws.Int32(int32(len(u.parts)+1)), checksum(u.held)
	return u.client.do(u.ctx, u.at, func(ctx context.Context, a *attempt) error {
		if u.id == nil {
			begun, err := a.api.CreateMultipartUpload(ctx, &sdk.CreateMultipartUploadInput{Bucket: &u.at.bucket, Key: &u.at.key}, a.options)
			if err != nil {
				return denied(u.at, err, allowPut)
			}
			if u.id = begun.UploadId; u.id == nil {
				return errors.New("the response names no upload")
			}
		}
		sent, err := a.api.UploadPart(ctx, &sdk.UploadPartInput{
			Bucket: &u.at.bucket, Key: &u.at.key, UploadId: u.id, PartNumber: number, Body: a.sending(u.held), ContentMD5: sum,
		}, a.options)
		if err == nil {
			u.parts, u.held = append(u.parts, types.CompletedPart{PartNumber: number, ETag: sent.ETag}), u.held[:0]
		}
		return denied(u.at, err, allowPut)
	})
}

func (u *Upload) complete() error {
	err := u.client.do(u.ctx, u.at, func(ctx context.Context, a *attempt) error {
		done, err := a.api.CompleteMultipartUpload(ctx, &sdk.CompleteMultipartUploadInput{
			Bucket: &u.at.bucket, Key: &u.at.key, UploadId: u.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: u.parts},
		}, a.options)
		if err == nil && done.ETag == nil { // the status is sent before the work is done
			return errCut
		}
		return denied(u.at, err, allowPut)
	})
	if errors.Is(err, fs.ErrNotExist) { // an earlier try may have ended the upload, and its answer been lost
		if o, openErr := u.client.Open(u.ctx, u.at.location, nil); openErr == nil && o.Size == u.size {
			err = nil
		}
	}
	if err == nil {
		u.id = nil
	}
	return err
}
