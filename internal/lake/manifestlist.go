package lake

import (
	"context"
	"errors"
	"fmt"

	"github.com/mvd/mvd/internal/lake/avro"
)

// Field ids of a manifest list.
const (
	idManifestPath     = 500
	idManifestLength   = 501
	idManifestSpec     = 502
	idAddedFiles       = 504
	idExistingFiles    = 505
	idManifestSequence = 515
	idManifestContent  = 517
	idManifestKey      = 519
	idManifestFirstRow = 520
)

// manifestRef is an entry of a manifest list.
type manifestRef struct {
	manifestID
	length, liveFiles int64
	deletes           bool
}

// manifestID is all that decides what a manifest's entries say.
type manifestID struct {
	path           string
	sequence, spec int64 // spec is -1 when only the manifest's header has it
	// firstRowID is -1 if there is none. A manifest gains one after an upgrade.
	firstRowID int64
}

// manifests returns the snapshot's manifest list.
func (s *Snapshot) manifests(ctx context.Context) ([]manifestRef, error) {
	t := s.Table
	if s.list == "" {
		refs := make([]manifestRef, len(s.inline))
		for i, path := range s.inline {
			refs[i].manifestID = manifestID{path: path, spec: -1, firstRowID: -1}
		}
		return refs, nil
	}
	location := t.resolve(s.list)
	if s.encrypted {
		return nil, encrypted(manifestList, location)
	}
	return cached(ctx, t.lake.cache, cacheKey{kind: manifestList, table: t.UUID, path: location}, func() ([]manifestRef, int, error) {
		data, err := t.readManifest(ctx, manifestList, location)
		if err != nil {
			return nil, 0, err
		}
		refs, err := decodeManifestList(data)
		if err == nil && len(refs) == 0 && s.hasFiles {
			err = errors.New("it is empty, but its snapshot has data files")
		}
		if err != nil {
			return nil, 0, damaged(manifestList, location, err)
		}
		return refs, 256 * len(refs), nil
	})
}

func decodeManifestList(data []byte) ([]manifestRef, error) {
	file, err := avro.Open(data)
	if err != nil {
		return nil, err
	}
	var refs []manifestRef
	listed := map[string]bool{}
	err = file.Each(func(d *avro.Decoder, t *avro.Type) error {
		ref, hasKey := manifestRef{manifestID: manifestID{spec: -1, firstRowID: -1}}, false
		for _, f := range d.Fields(t) {
			switch f.ID {
			case idManifestPath:
				ref.path = string(d.Bytes(f.Type))
			case idManifestLength:
				ref.length = d.Long(f.Type, 0)
			case idManifestSpec:
				ref.spec = d.Long(f.Type, -1)
			case idAddedFiles, idExistingFiles:
				ref.liveFiles += max(d.Long(f.Type, 0), 0)
			case idManifestSequence:
				ref.sequence = d.Long(f.Type, 0)
			case idManifestContent:
				ref.deletes = d.Long(f.Type, 0) != 0
			case idManifestFirstRow:
				ref.firstRowID = d.Long(f.Type, -1)
			case idManifestKey:
				hasKey = len(d.Bytes(f.Type)) > 0
			default:
				d.Skip(f.Type)
			}
		}
		switch {
		case ref.path == "":
			return errors.New("an entry has no manifest path")
		case listed[ref.path]:
			return fmt.Errorf("it lists %s twice", ref.path)
		case hasKey:
			return encrypted(manifestFile, ref.path)
		}
		refs, listed[ref.path] = append(refs, ref), true
		return nil
	})
	return refs, err
}
