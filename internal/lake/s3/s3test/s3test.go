// Package s3test is a small S3 on the loopback interface, for tests. It does not
// check signatures.
package s3test

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Isolate keeps the whole process from AWS: the SDK has made-up credentials, asks no
// metadata service, and has a loopback endpoint. Tests of tables whose metadata
// names real buckets call it from init.
func Isolate() {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name) // fails only for an invalid name
		}
	}
	empty := httptest.NewServer(&Server{}) // it lasts as long as the process
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": empty.URL,
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_ACCESS_KEY_ID": "isolated", "AWS_SECRET_ACCESS_KEY": "isolated",
	} {
		_ = os.Setenv(name, value) // likewise
	}
}

// Request is a request that was answered, and the size of the answer's body.
type Request struct {
	Path, Range string
	Bytes       int
}

// Interceptor answers a request in the server's place. It may call serve.
type Interceptor func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc)

// Server holds objects by "bucket/key".
type Server struct {
	URL string

	mu        sync.Mutex
	objects   map[string][]byte
	written   map[string]time.Time
	uploads   map[string]*upload // by ID
	log       []Request
	intercept Interceptor
}

// Start returns a server that stops with the test.
func Start(t testing.TB) *Server {
	s := &Server{objects: map[string][]byte{}, written: map[string]time.Time{}, uploads: map[string]*upload{}}
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	s.URL = listener.URL
	return s
}

// Properties returns the catalog properties that lead to s.
func (s *Server) Properties() map[string]string {
	return map[string]string{"s3.endpoint": s.URL, "s3.access-key-id": "key", "s3.secret-access-key": "hush-hush"}
}

// Put sets an object, or with nil removes it.
func (s *Server) Put(path string, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.store(path, data); data == nil {
		delete(s.objects, path)
	}
}

func (s *Server) store(path string, data []byte) { s.objects[path], s.written[path] = data, time.Now() }

// Get returns a copy of an object, or nil.
func (s *Server) Get(path string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return bytes.Clone(s.objects[path])
}

// Paths returns the "bucket/key" of every object, sorted.
func (s *Server) Paths() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.objects))
}

// Intercept hands later requests to f, or with nil to the server again.
func (s *Server) Intercept(f Interceptor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = f
}

// Requests returns what was served since the last call.
func (s *Server) Requests() (log []Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	log, s.log = s.log, nil
	return log
}

// Refuse answers with one of S3's errors.
func Refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>refused</Message></Error>", code) // the client may have left
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	intercept := s.intercept
	s.mu.Unlock()
	if intercept != nil {
		intercept(w, r, s.serve)
	} else {
		s.serve(w, r)
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	path, answer := r.URL.Path[1:], httptest.NewRecorder()
	body, err := io.ReadAll(r.Body)
	s.mu.Lock()
	data, found := s.objects[path]
	switch {
	case err != nil:
		Refuse(answer, http.StatusBadRequest, "IncompleteBody")
	case r.Method == http.MethodGet && r.URL.Query().Has("uploads"):
		s.listUploads(answer, strings.TrimSuffix(path, "/"), r.URL.Query())
	case r.Method == http.MethodPost && r.URL.Query().Has("delete"):
		s.removeBatch(answer, strings.TrimSuffix(path, "/"), body)
	case s.uploads != nil && (r.URL.Query().Has("uploads") || r.URL.Query().Has("uploadId")):
		s.upload(answer, r, path, body)
	case r.Method == http.MethodDelete:
		delete(s.objects, path)
		answer.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodPut && (s.objects == nil || found && r.Header.Get("If-None-Match") == "*"):
		Refuse(answer, http.StatusPreconditionFailed, "PreconditionFailed")
	case r.Method == http.MethodPut:
		s.store(path, body)
	case r.URL.Query().Has("list-type"):
		s.list(answer, strings.TrimSuffix(path, "/"), r.URL.Query())
	case !found:
		Refuse(answer, http.StatusNotFound, "NoSuchKey")
	case len(data) == 0 && r.Header.Get("Range") != "":
		Refuse(answer, http.StatusRequestedRangeNotSatisfiable, "InvalidRange")
	default:
		answer.Header().Set("ETag", etag(data))
		http.ServeContent(answer, r, "", time.Time{}, bytes.NewReader(data))
	}
	s.log = append(s.log, Request{path, r.Header.Get("Range"), answer.Body.Len()})
	s.mu.Unlock()
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w) // the client may have left
}

// pageSize is small so that every listing needs continuing.
const pageSize = 3

func (s *Server) list(w io.Writer, bucket string, query url.Values) {
	prefix, after, folders := query.Get("prefix"), query.Get("continuation-token"), query.Has("delimiter")
	var names []string
	for path := range s.objects {
		if rest, ok := strings.CutPrefix(path, bucket+"/"+prefix); ok {
			if folders {
				rest = strings.SplitAfter(rest, "/")[0]
			}
			if name := prefix + rest; name > after {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	type entry struct {
		Key, Prefix, LastModified string `xml:",omitempty"`
	}
	page := struct {
		XMLName                  xml.Name `xml:"ListBucketResult"`
		IsTruncated              bool
		NextContinuationToken    string
		Contents, CommonPrefixes []entry
	}{IsTruncated: len(names) > pageSize}
	for _, name := range names[:min(len(names), pageSize)] {
		if page.NextContinuationToken = name; folders && name != prefix && strings.HasSuffix(name, "/") {
			page.CommonPrefixes = append(page.CommonPrefixes, entry{Prefix: name})
		} else {
			page.Contents = append(page.Contents, entry{Key: name, LastModified: stamp(s.written[bucket+"/"+name])})
		}
	}
	_ = xml.NewEncoder(w).Encode(page) // plain strings, into memory
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func (s *Server) removeBatch(w http.ResponseWriter, bucket string, body []byte) {
	var list struct{ Object []struct{ Key string } }
	if xml.Unmarshal(body, &list) != nil || len(list.Object) == 0 || len(list.Object) > 1000 {
		Refuse(w, http.StatusBadRequest, "MalformedXML")
		return
	}
	for _, object := range list.Object {
		delete(s.objects, bucket+"/"+object.Key)
	}
	_, _ = io.WriteString(w, "<DeleteResult></DeleteResult>") // into memory
}
