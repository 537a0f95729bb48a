package write

import (
	"fmt"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/io"
)

// ReadEntries reads a manifest. iceberg-go panics on some damage to its schema, which is an error here.
func ReadEntries(m iceberg.ManifestFile, fs io.IO, liveOnly bool) (entries []iceberg.ManifestEntry, err error) {
	defer func() {
		if p := recover(); p != nil {
			entries, err = nil, fmt.Errorf("its decoder failed: %v", p)
		}
	}()
	for entry, err := range m.Entries(fs, liveOnly) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}
