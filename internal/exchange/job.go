package exchange

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"regexp"

	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/fault"
)

const (
	jobPrefix   = "mvd-job-"
	orderFile   = "order"
	draftSuffix = ".draft"
	tokenLength = 16
)

// These match the names that mvd makes, and no others.
var (
	ownFolder = regexp.MustCompile(`^` + jobPrefix + `[A-Za-z0-9_-]{1,128}$`)
	ownFile   = regexp.MustCompile(`^(order|order-[a-z2-7]{16}\.draft|[0-9]+-[0-9]+-[a-z2-7]{16}\.parcel)$`)
)

// Job is the files of one workflow. It is safe for concurrent use.
type Job struct {
	place  *Place
	folder string
	err    error // of a name that is not valid
}

// Job returns the job of a name, which is up to 128 letters, digits, - and _.
// With another name, all that the job does fails.
func (p *Place) Job(name string) *Job {
	j := &Job{place: p, folder: jobPrefix + name}
	if !ownFolder.MatchString(j.folder) {
		j.err = misuse("%.200q is not the name of a job", name)
	}
	return j
}

// PutOrder stores the job's order. A reader meanwhile gets the earlier one or this, whole.
func (j *Job) PutOrder(ctx context.Context, order []byte) error {
	if j.err != nil {
		return j.err
	}
	data := append(binary.LittleEndian.AppendUint32(nil, j.sum(orderFile, order)), order...)
	return failure("write", j.path(orderFile), j.place.medium.put(ctx, j.folder, orderFile, data))
}

// Order returns what [Job.PutOrder] stored.
func (j *Job) Order(ctx context.Context) ([]byte, error) {
	if j.err != nil {
		return nil, j.err
	}
	data, err := j.place.medium.get(ctx, j.folder, orderFile)
	if err != nil {
		return nil, unreadable(j.path(orderFile), err)
	}
	if len(data) < crc32.Size || binary.LittleEndian.Uint32(data) != j.sum(orderFile, data[crc32.Size:]) {
		return nil, damaged(j.path(orderFile), "its checksum is wrong")
	}
	return data[crc32.Size:], nil
}

// Remove deletes the job's files, if it has any, and also those that killed workers left unfinished.
// The order goes first, so a job that has its order has lost no parcel.
func (j *Job) Remove(ctx context.Context) error {
	if j.err != nil {
		return j.err
	}
	return failure("remove", j.path(""), j.place.medium.clear(ctx, j.folder))
}

func (j *Job) path(file string) string { return j.place.location + "/" + j.folder + "/" + file }

// sum is a checksum that holds only for data of this format, under this name.
func (j *Job) sum(file string, data []byte) uint32 {
	return crc32.Update(checksum([]byte(format+j.folder+"/"+file)), castagnoli, data)
}

// parcelFile names the parcel of an attempt.
func (j *Job) parcelFile(t exec.Task, shares int, token string) (string, error) {
	name := fmt.Sprintf("%d-%d-%s.parcel", t.Round, t.Share, token)
	switch {
	case j.err != nil:
		return "", j.err
	case shares > exec.MaxShares || t.Round < 0 || t.Share < 0 || t.Share >= shares:
		return "", misuse("there is no task %d of %d in round %d", t.Share, shares, t.Round)
	case len(token) != tokenLength || !ownFile.MatchString(name):
		return "", misuse("%.200q is not the token of a parcel", token)
	}
	return name, nil
}

// misuse is the error of a request that mvd never makes of itself.
func misuse(format string, args ...any) error {
	return fault.New(fault.ProtocolViolation, format, args...).
		WithHint("Check that only mvd uses the task queue. If so, this is a bug in mvd: please report it.")
}
