package mvd_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/testenv"
	"github.com/mvd/mvd/internal/token"
)

// A view of each table that another program wrote is taken through the table's
// snapshots and back to the first. It must have the rows that an independent
// reader counted, and those of its query, which DuckDB decodes where it can.
func TestViewsFollowOtherProgramsTables(t *testing.T) {
	corpus := testenv.Tables(t)
	index, err := os.ReadFile(filepath.Join(corpus, "INDEX.tsv"))
	require.NoError(t, err)
	f := newFixture(t, "")
	for i, line := range strings.Split(strings.TrimSpace(string(index)), "\n")[1:] {
		cells := strings.Split(line, "\t")
		folder, metadata := cells[0], cells[6]
		if !strings.HasSuffix(metadata, ".json") {
			continue // loose Parquet files
		}
		t.Run(folder, func(t *testing.T) {
			table := copyTable(t, filepath.Join(corpus, folder), metadata)
			table.moveTo(-1)
			require.NoError(t, f.Exec(t.Context(), fmt.Sprintf(`CREATE EXTERNAL TABLE x.t%d LOCATION %s;
				CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT * FROM x.t%[1]d`, i, token.QuoteString(table.dir))))
			for _, s := range append(table.Snapshots, table.Snapshots[0]) {
				table.moveTo(s.ID)
				err := f.Exec(t.Context(), "REFRESH MATERIALIZED VIEW v")
				switch {
				case s.NotEstablished != "":
					require.Equal(t, fault.MissingFile, fault.CodeOf(err), "%v", err)
					continue
				case err != nil && strings.Contains(cells[5], "orc-data"):
					require.ErrorContains(t, err, "format ORC")
					continue
				}
				require.NoError(t, err)
				count, err := joined(f.Query(t.Context(), "SELECT COUNT(*) FROM v"))
				require.NoError(t, err)
				require.Equal(t, fmt.Sprint(s.Rows), count, "snapshot %d", s.ID)
				differences, err := joined(f.Verify(t.Context(), "v"))
				require.NoError(t, err)
				require.Empty(t, differences, "snapshot %d", s.ID)
			}
		})
	}
}

// copiedTable is a copy of a table whose current snapshot can be chosen.
type copiedTable struct {
	t         *testing.T
	dir       string
	metadata  map[string]json.RawMessage
	version   int
	Snapshots []struct {
		ID             int64  `json:"snapshot_id"`
		Rows           int64  `json:"row_count"`
		NotEstablished string `json:"not_established"`
	}
}

func copyTable(t *testing.T, from, metadata string) *copiedTable {
	c := &copiedTable{t: t, dir: t.TempDir(), version: 1 << 40}
	require.NoError(t, os.CopyFS(c.dir, os.DirFS(from)))
	for name, into := range map[string]any{metadata: &c.metadata, "expected.json": c} {
		text, err := os.ReadFile(filepath.Join(from, name))
		require.NoError(t, err)
		if unzipped, err := gzip.NewReader(bytes.NewReader(text)); err == nil {
			text, err = io.ReadAll(unzipped)
			require.NoError(t, err)
		}
		require.NoError(t, json.Unmarshal(text, into))
	}
	require.NoError(t, os.RemoveAll(filepath.Join(c.dir, "metadata", "version-hint.text")))
	delete(c.metadata, "refs")
	return c
}

func (c *copiedTable) moveTo(snapshot int64) {
	c.metadata["current-snapshot-id"] = fmt.Append(nil, snapshot)
	text, err := json.Marshal(c.metadata)
	require.NoError(c.t, err)
	c.version++
	require.NoError(c.t, os.WriteFile(filepath.Join(c.dir, "metadata", fmt.Sprintf("v%d.metadata.json", c.version)), text, 0o600))
}
