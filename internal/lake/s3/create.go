package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/mvd/mvd/internal/fault"
)

// ErrMaybeStored marks a failed [Client.Create] whose object may be there, or yet appear.
var ErrMaybeStored = errors.New("the object may have been stored")

type maybeStored struct{ error }

func (m maybeStored) Unwrap() error      { return m.error }
func (maybeStored) Is(target error) bool { return target == ErrMaybeStored }

// Create stores an object, or fails with [fs.ErrExist] if the key is taken.
func (c *Client) Create(ctx context.Context, location string, data []byte) error {
	at, doubt, taken := placeOf(location), false, false
	err := c.do(ctx, at, func(ctx context.Context, a *attempt) error {
		err := a.put(ctx, at, data, aws.String("*"))
		switch status := replyOf(err).status; {
		case status == http.StatusPreconditionFailed:
			taken = true
			return nil
		case status == http.StatusNotImplemented:
			return Unconditional(location)
		case err != nil && status/100 != 3 && status/100 != 4:
			dial, _ := errors.AsType[*net.OpError](err)
			doubt = doubt || dial == nil || dial.Op != "dial"
		}
		return denied(at, err, allowPut)
	})
	if taken { // perhaps by an earlier try, ours or a proxy's, whose answer was lost
		var there []byte
		if there, err = c.ReadAll(ctx, location, int64(len(data))); errors.Is(err, ErrTooLarge) {
			err = nil // it is another's
		} else if err == nil && bytes.Equal(there, data) {
			return nil
		}
	}
	switch {
	case err != nil && doubt:
		return maybeStored{err}
	case taken:
		return &fs.PathError{Op: "create", Path: location, Err: fs.ErrExist}
	}
	return err
}

// Unconditional is the error of a store that cannot refuse to replace an object.
func Unconditional(location string) error {
	return fault.New(fault.Unsupported, "the store of %s has no conditional put (If-None-Match), so commits could undo each other", location).
		WithHint("Upgrade the store, or use a REST, Glue or SQL catalog.")
}

// Put stores an object in one request, replacing any other.
func (c *Client) Put(ctx context.Context, location string, data []byte) error {
	at := placeOf(location)
	return c.do(ctx, at, func(ctx context.Context, a *attempt) error {
		return denied(at, a.put(ctx, at, data, nil), allowPut)
	})
}

// Remove deletes an object, if there is one.
func (c *Client) Remove(ctx context.Context, location string) error {
	at := placeOf(location)
	if at.key == "" {
		return noKey(at)
	}
	return c.do(ctx, at, func(ctx context.Context, a *attempt) error {
		_, err := a.api.DeleteObject(ctx, &sdk.DeleteObjectInput{Bucket: &at.bucket, Key: &at.key}, a.options)
		if replyOf(err).code == "NoSuchKey" {
			return nil
		}
		return denied(at, err, "Allow s3:DeleteObject in the table's folder.")
	})
}

func (a *attempt) put(ctx context.Context, at place, data []byte, ifNoneMatch *string) error {
	if at.key == "" {
		return noKey(at)
	}
	_, err := a.api.PutObject(ctx, &sdk.PutObjectInput{
		Bucket: &at.bucket, Key: &at.key, Body: a.sending(data), ContentMD5: checksum(data), IfNoneMatch: ifNoneMatch,
	}, a.options)
	return err
}

// sending returns a request's body, each read from which counts as progress.
func (a *attempt) sending(data []byte) io.ReadSeeker {
	body := bytes.NewReader(data)
	return struct {
		io.Reader
		io.Seeker
	}{a.watched(body), body}
}

// checksum is of the one kind that all stores verify.
func checksum(data []byte) *string {
	sum := md5.Sum(data)
	return aws.String(base64.StdEncoding.EncodeToString(sum[:]))
}

const allowPut = "Allow s3:PutObject in the table's folder, and kms:GenerateDataKey and kms:Decrypt if the bucket uses SSE-KMS."

// denied words a lack of permission to write, and passes on any other result.
func denied(at place, err error, hint string) error {
	if r := replyOf(err); r.code == "AccessDenied" {
		return fault.New(fault.NotAllowed, "cannot write %s: %s", at.location, r.cause(err)).WithHint("%s", hint)
	}
	return err
}

func noKey(at place) error {
	return fault.New(fault.InvalidParameter, "%s names a bucket, not a file", at.location).WithHint("Write s3://bucket/path.")
}
