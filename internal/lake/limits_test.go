package lake

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/alloctest"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/s3/s3test"
)

// requireRefused fails unless do gives a fault with a next step, within a limit on memory.
func requireRefused(t *testing.T, memory int, code fault.Code, why string, do func() error) {
	t.Helper()
	var err error
	alloctest.Within(t, memory, func() { err = do() })
	require.ErrorContains(t, err, why)
	require.Equal(t, code, fault.CodeOf(err), err)
	var worded *fault.Error
	require.ErrorAs(t, err, &worded)
	require.NotEmpty(t, worded.Hint)
}

func TestLimitsOnMetadata(t *testing.T) {
	var member bytes.Buffer
	w := gzip.NewWriter(&member)
	_, err := w.Write(make([]byte, 1<<20))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	nested := func(depth int) string {
		return `{"format-version": 2, "schema": {"fields": [{"id": 1, "name": "a", "type": ` +
			strings.Repeat(`{"type": "list", "element": `, depth) + `"int"` + strings.Repeat("}", depth) + `}]}}`
	}
	load := func(content string) func() error {
		path := writeFile(t, t.TempDir()+"/metadata/v1.metadata.json", []byte(content))
		return func() error {
			_, err := New(Config{}).Load(t.Context(), Location{Path: path}, "")
			return err
		}
	}
	require.NoError(t, load(nested(maxTypeDepth))())
	require.NoError(t, load(`{"doc": "\"[`+strings.Repeat(",", 2*maxJSONItems)+`",`+nested(1)[1:])())
	requireRefused(t, 64<<20, fault.LimitExceeded, "levels deep", load(nested(5000)))
	requireRefused(t, 64<<20, fault.DamagedFile, "depth", load(strings.Repeat("[", 1<<20)))
	requireRefused(t, 64<<20, fault.LimitExceeded, "items", load(`{"snapshots": [`+strings.Repeat("{},", maxJSONItems)+`{}]}`))
	requireRefused(t, 300<<20, fault.LimitExceeded, "larger than 256 MiB", load(strings.Repeat(member.String(), 4<<10)))
}

func TestLimitOnWholeFiles(t *testing.T) {
	const size = 1 << 40
	local := writeFile(t, t.TempDir()+"/sparse", nil)
	require.NoError(t, os.Truncate(local, maxWholeBytes+1))
	store := s3test.Start(t)
	store.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
		w.Header().Set("Content-Length", fmt.Sprint(size))
	})
	l, err := New(Config{}).withStorage(store.Properties(), nil)
	require.NoError(t, err)
	for _, location := range []string{local, "s3://b/huge"} {
		requireRefused(t, 64<<20, fault.LimitExceeded, location+": it is larger than 256 MiB", func() error {
			_, err := l.readFile(t.Context(), manifestFile, location)
			return err
		})
		requireRefused(t, 64<<20, fault.LimitExceeded, location+": it is larger than 256 MiB", func() error {
			_, err := l.readPart(t.Context(), deleteFile, location, 0, maxWholeBytes+1)
			return err
		})
	}
}

// listFrom returns a call that lists the tables of a catalog.
func listFrom(t *testing.T, catalog http.HandlerFunc) func() error {
	server := httptest.NewServer(catalog)
	t.Cleanup(server.Close)
	return func() error {
		_, err := New(Config{}).Tables(t.Context(), Location{Catalog: "c", Namespace: "db", Properties: map[string]string{"uri": server.URL}})
		return err
	}
}

func TestLimitsOnAnswers(t *testing.T) {
	requireRefused(t, 300<<20, fault.LimitExceeded, "larger than 256 MiB", listFrom(t, func(w http.ResponseWriter, _ *http.Request) {
		for spaces, err := bytes.Repeat([]byte(" "), 1<<20), error(nil); err == nil; {
			_, err = w.Write(spaces)
		}
	}))
	requireRefused(t, 64<<20, fault.LimitExceeded, "items", listFrom(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"identifiers": [%s{}]}`, strings.Repeat("{},", maxJSONItems))
	}))
	requireRefused(t, 64<<20, fault.IO, "pages", func() error {
		page := 0
		return new(service).pages(func(string) (string, error) { page++; return fmt.Sprint(page), nil })
	})
}

func TestCatalogThatHangsIsGivenUp(t *testing.T) {
	catalogClient.Timeout = 50 * time.Millisecond
	t.Cleanup(func() { catalogClient.Timeout = serviceTimeout })
	for _, begun := range []bool{false, true} {
		requireRefused(t, 64<<20, fault.IO, `cannot reach catalog "c"`, listFrom(t, func(w http.ResponseWriter, r *http.Request) {
			if begun {
				w.(http.Flusher).Flush()
			}
			<-r.Context().Done()
		}))
	}
}
