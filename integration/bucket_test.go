//go:build integration

package integration

import (
	"bytes"

	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
)

// bucket is the test's own way to SeaweedFS's bucket "data".
type bucket struct {
	t   *testing.T
	api *s3.Client
}

func (s seaweed) bucket(t *testing.T) bucket {
	return bucket{t, s3.New(s3.Options{
		BaseEndpoint: &s.s3, Region: "us-east-1", UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(accessKey, secretKey, ""),
	})}
}

func (b bucket) put(key string, content []byte) {
	_, err := b.api.PutObject(b.t.Context(), &s3.PutObjectInput{Bucket: aws.String("data"), Key: &key, Body: bytes.NewReader(content)})
	require.NoError(b.t, err)
}

func (b bucket) get(key string) []byte {
	object, err := b.api.GetObject(b.t.Context(), &s3.GetObjectInput{Bucket: aws.String("data"), Key: &key})
	require.NoError(b.t, err)
	content, err := io.ReadAll(object.Body)
	require.NoError(b.t, err)
	require.NoError(b.t, object.Body.Close())
	return content
}

// keys lists everything under a folder.
func (b bucket) keys(folder string) (keys []string) {
	for pages := s3.NewListObjectsV2Paginator(b.api, &s3.ListObjectsV2Input{Bucket: aws.String("data"), Prefix: aws.String(folder + "/")}); pages.HasMorePages(); {
		page, err := pages.NextPage(b.t.Context())
		require.NoError(b.t, err)
		for _, object := range page.Contents {
			keys = append(keys, *object.Key)
		}
	}
	return keys
}

// s3Gate is a proxy of S3 that can hold requests back. Each process has an entrance
// of its own, so a held request shows which process is doing what.
type s3Gate struct {
	t     *testing.T
	proxy http.Handler

	mu    sync.Mutex
	traps []*trap
	// hidden picks the requests for which there is no such file.
	hidden func(who string, r *http.Request) bool
}

// trap holds back one request.
type trap struct {
	t     *testing.T
	wants func(who string, r *http.Request) bool
	// who and path are set once sprung is closed.
	who, path      string
	sprung, passed chan struct{}
	verdict        chan bool
	status         int
}

func newS3Gate(t *testing.T, endpoint string) *s3Gate {
	target, err := url.Parse(endpoint)
	require.NoError(t, err)
	return &s3Gate{t: t, proxy: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Host = r.In.Host // which is signed
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}}
}

// entrance returns the endpoint for a process.
func (g *s3Gate) entrance(who string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if tr := g.spring(who, r); tr != nil {
			g.detain(tr, w, r)
		} else if g.hides(who, r) {
			http.NotFound(w, r)
		} else {
			g.proxy.ServeHTTP(w, r)
		}
	}))
	g.t.Cleanup(server.Close)
	return server.URL
}

func (g *s3Gate) hide(wants func(who string, r *http.Request) bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.hidden = wants
}

func (g *s3Gate) hides(who string, r *http.Request) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.hidden != nil && g.hidden(who, r)
}

// hold sets a trap for the next request that it wants. Calls of wants come one at a time.
func (g *s3Gate) hold(wants func(who string, r *http.Request) bool) *trap {
	tr := &trap{t: g.t, wants: wants, sprung: make(chan struct{}), passed: make(chan struct{}), verdict: make(chan bool, 1)}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.traps = append(g.traps, tr)
	return tr
}

func (g *s3Gate) spring(who string, r *http.Request) *trap {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i, tr := range g.traps {
		if tr.wants(who, r) {
			tr.who, tr.path = who, r.URL.Path
			g.traps = slices.Delete(g.traps, i, i+1)
			return tr
		}
	}
	return nil
}

// detain keeps the whole request, so that it can arrive even after its sender has ended.
func (g *s3Gate) detain(tr *trap, w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		g.t.Errorf("read the request for %s: %v", tr.path, err)
	}
	close(tr.sprung)
	select {
	case pass := <-tr.verdict:
		if !pass {
			panic(http.ErrAbortHandler)
		}
	case <-g.t.Context().Done():
		panic(http.ErrAbortHandler)
	}
	late, answer := r.WithContext(g.t.Context()), httptest.NewRecorder()
	late.Body = io.NopCloser(bytes.NewReader(body))
	g.proxy.ServeHTTP(answer, late)
	tr.status = answer.Code
	close(tr.passed)
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w) // nobody may be listening
}

// wait returns once a request is held, and says whose it is.
func (tr *trap) wait(what string) string {
	tr.t.Helper()
	eventually(tr.t, what, func() bool { return closed(tr.sprung) })
	return tr.who
}

// pass sends the request on, and returns once S3 has carried it out.
func (tr *trap) pass() {
	tr.t.Helper()
	tr.verdict <- true
	eventually(tr.t, "S3's answer", func() bool { return closed(tr.passed) })
	require.Less(tr.t, tr.status, 300, tr.path)
}

// drop sees to it that the request never arrives.
func (tr *trap) drop() { tr.verdict <- false }

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
