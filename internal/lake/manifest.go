package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/avro"
)

// Field ids of a manifest.
const (
	idStatus        = 0
	idDataFile      = 2
	idSequence      = 3
	idPath          = 100
	idFormat        = 101
	idPartition     = 102
	idRecordCount   = 103
	idFileSize      = 104
	idNullCounts    = 110
	idLowerBounds   = 125
	idUpperBounds   = 128
	idKeyMetadata   = 131
	idContent       = 134
	idEqualityIDs   = 135
	idFirstRowID    = 142
	idReferenced    = 143
	idContentOffset = 144
	idContentSize   = 145
)

// Values of an entry's status and content.
const (
	statusExisting = 0
	statusAdded    = 1
	statusDeleted  = 2

	contentData      = 0
	contentPositions = 1
	contentEquality  = 2
)

// entry is a live data file or delete file.
type entry struct {
	path, format string
	content      int64
	rows, size   int64
	// sequence is the data sequence number.
	sequence int64
	// firstRowID is -1 for a file without row lineage.
	firstRowID int64
	// values has a value for each field of the spec. partition is the spec's id
	// and those values as a key, or empty if the spec divides nothing.
	spec      *partitionSpec
	values    []avro.Scalar
	partition string
	encrypted bool

	nullCounts, lower, upper avro.IntMap

	// target is the one data file that a delete file applies to, if that is known.
	target string
	// offset and length place a deletion vector in its file.
	offset, length int64
	// keys has the field ids that an equality delete compares, in ascending order.
	keys []int
}

// manifest holds the live entries of a manifest file.
type manifest struct {
	entries []*entry
	// byDataFile finds the entries that are about one data file, and broad has
	// the deletes that may be about many.
	byDataFile map[string][]*entry
	broad      []*entry
}

// dataPath returns the path of the one data file that e is about, if there is one.
func (e *entry) dataPath() string {
	if e.content == contentData {
		return e.path
	}
	return e.target
}

// find returns the entries about some data files. It costs the lesser of their
// number and the manifest's size.
func (m *manifest) find(paths map[string]bool) (found []*entry) {
	if len(paths) < len(m.entries) {
		for path := range paths {
			found = append(found, m.byDataFile[path]...)
		}
		slices.SortStableFunc(found, func(a, b *entry) int { return strings.Compare(a.dataPath(), b.dataPath()) })
		return found
	}
	for _, e := range m.entries {
		if paths[e.dataPath()] {
			found = append(found, e)
		}
	}
	return found
}

func encrypted(kind, location string) error {
	return fault.New(fault.Unsupported, "%s %s is encrypted", kind, location).
		WithHint("mvd cannot read tables that use Iceberg's own encryption.")
}

func (t *Table) manifestKey(ref manifestRef) cacheKey {
	return cacheKey{manifestFile, t.UUID + "/" + strconv.FormatInt(ref.firstRowID, 10), t.resolve(ref.path), ref.sequence, ref.spec}
}

// loadManifests decodes manifests in parallel.
func (t *Table) loadManifests(ctx context.Context, refs []manifestRef) (_ []*manifest, err error) {
	defer t.doubt(&err)
	manifests := make([]*manifest, len(refs))
	return manifests, t.Parallel(ctx, len(refs), func(i int) (err error) {
		key := t.manifestKey(refs[i])
		manifests[i], err = cached(ctx, t.lake.cache, key, func() (*manifest, int, error) {
			data, err := t.readManifest(ctx, manifestFile, key.path)
			if err != nil {
				return nil, 0, err
			}
			m, size, err := t.decodeManifest(refs[i], data)
			if err != nil {
				return nil, 0, damaged(manifestFile, key.path, err)
			}
			return m, size, nil
		})
		return err
	})
}

func (t *Table) decodeManifest(ref manifestRef, data []byte) (*manifest, int, error) {
	file, err := avro.Open(data)
	if err != nil {
		return nil, 0, err
	}
	spec := int(ref.spec)
	if spec < 0 {
		if spec, err = strconv.Atoi(cmp.Or(string(file.Header["partition-spec-id"]), "0")); err != nil {
			return nil, 0, err
		}
	}
	if _, ok := t.specs[spec]; !ok {
		return nil, 0, fmt.Errorf("the table has no partition spec %d", spec)
	}
	m, nextRowID := &manifest{byDataFile: map[string][]*entry{}}, ref.firstRowID
	err = file.Each(func(d *avro.Decoder, record *avro.Type) error {
		e, status := &entry{spec: t.specs[spec], rows: -1, sequence: -1, firstRowID: -1, offset: -1}, int64(-1)
		var err error
		for _, f := range d.Fields(record) {
			switch {
			case f.ID == idStatus && status < 0:
				status = d.Long(f.Type, -1)
			case f.ID == idSequence:
				e.sequence = d.Long(f.Type, -1)
			case f.ID == idDataFile:
				err = e.decodeFile(d, f.Type)
			default:
				d.Skip(f.Type)
			}
		}
		switch {
		case status == statusDeleted:
			return nil
		case err != nil:
			return err
		case e.path == "" || e.rows < 0 || status != statusAdded && status != statusExisting:
			return errors.New("an entry lacks its path, row count or status")
		case e.content < contentData || e.content > contentEquality || ref.deletes == (e.content == contentData):
			return fmt.Errorf("the content of %s does not match the manifest's", e.path)
		case e.sequence < 0 && status == statusExisting && ref.sequence != 0:
			return fmt.Errorf("the entry of %s has no sequence number", e.path)
		case e.sequence < 0:
			e.sequence = ref.sequence
		}
		if e.firstRowID < 0 && nextRowID >= 0 && !ref.deletes {
			e.firstRowID, nextRowID = nextRowID, nextRowID+e.rows
		}
		m.entries = append(m.entries, e)
		switch path := e.dataPath(); {
		case path == "":
			m.broad = append(m.broad, e)
		case !ref.deletes && m.byDataFile[path] != nil:
			return listedTwice(path)
		default:
			m.byDataFile[path] = append(m.byDataFile[path], e)
		}
		return nil
	})
	// Avro has no end marker. Either figure alone may be a writer's slip.
	if err == nil && int64(len(data)) < ref.length && int64(len(m.entries)) < ref.liveFiles {
		err = errors.New("it is cut short")
	}
	return m, file.Decoded + 640*len(m.entries), err
}

func (e *entry) decodeFile(d *avro.Decoder, record *avro.Type) error {
	spec := e.spec.fields
	e.values = make([]avro.Scalar, len(spec))
	found := make([]bool, len(spec))
	for _, f := range d.Fields(record) {
		switch f.ID {
		case idContent:
			e.content = d.Long(f.Type, contentData)
		case idPath:
			e.path = string(d.Bytes(f.Type))
		case idFormat:
			e.format = strings.ToUpper(string(d.Bytes(f.Type)))
		case idPartition:
			for position, field := range d.Fields(f.Type) {
				value := d.Scalar(field.Type)
				at := slices.IndexFunc(spec, func(p partitionField) bool { return p.FieldID == field.ID })
				if at < 0 && position < len(spec) && !found[position] {
					at = position
				}
				if at >= 0 {
					e.values[at], found[at] = value, true
				}
			}
		case idRecordCount:
			e.rows = d.Long(f.Type, -1)
		case idFileSize:
			e.size = d.Long(f.Type, 0)
		case idNullCounts:
			e.nullCounts = d.IntMap(f.Type)
		case idLowerBounds:
			e.lower = d.IntMap(f.Type)
		case idUpperBounds:
			e.upper = d.IntMap(f.Type)
		case idKeyMetadata:
			e.encrypted = len(d.Bytes(f.Type)) > 0
		case idEqualityIDs:
			d.Each(f.Type, func(id *avro.Type) { e.keys = append(e.keys, int(d.Long(id, 0))) })
			slices.Sort(e.keys)
		case idFirstRowID:
			e.firstRowID = d.Long(f.Type, -1)
		case idReferenced:
			e.target = string(d.Bytes(f.Type))
		case idContentOffset:
			e.offset = d.Long(f.Type, -1)
		case idContentSize:
			e.length = d.Long(f.Type, 0)
		default:
			d.Skip(f.Type)
		}
	}
	var key []byte
	for i, field := range spec {
		if field.Transform == "void" {
			continue
		}
		if !found[i] {
			return fmt.Errorf("the entry of %s lacks a partition value", e.path)
		}
		key = appendPartitionKey(key, e.values[i])
	}
	if key != nil {
		e.partition = strconv.Itoa(e.spec.id) + ":" + string(key)
	}
	return e.findTarget()
}

func listedTwice(path string) error {
	return fault.New(fault.DamagedFile, "data file %s is listed twice in one snapshot", path).
		WithHint("Iceberg gives such a table no meaning. Roll it back, or remove the file and add it once.")
}
