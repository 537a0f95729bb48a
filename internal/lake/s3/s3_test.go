package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/s3/s3test"
)

func init() { s3test.Isolate() }

const location = "s3://b/k"

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// start returns a server with data at location, and a client of it.
func start(t *testing.T, data []byte, more map[string]string, provider aws.CredentialsProvider) (*s3test.Server, *Client) {
	server := s3test.Start(t)
	server.Put("b/k", data)
	properties := server.Properties()
	maps.Copy(properties, more)
	settings, err := Parse(properties)
	require.NoError(t, err)
	c := New(settings, provider)
	c.firstDelay = time.Millisecond
	return server, c
}

func requireFault(t *testing.T, err error, code fault.Code, text string) {
	t.Helper()
	e, ok := errors.AsType[*fault.Error](err)
	require.True(t, ok, "%v", err)
	require.Equal(t, code, e.Code, "%v", err)
	require.NotEmpty(t, e.Hint)
	require.Contains(t, e.Error()+" "+e.Hint, text)
	require.NotContains(t, e.Error()+e.Hint, "hush")
}

func TestReadsMatchTheObject(t *testing.T) {
	server, c := start(t, nil, nil, nil)
	all := noise(3 * TailBytes)
	rapid.Check(t, func(r *rapid.T) {
		data := all[:rapid.SampledFrom([]int{0, 1, 100, TailBytes, TailBytes + 1, len(all)}).Draw(r, "size")]
		server.Put("b/k", data)
		o, err := c.Open(t.Context(), location, nil)
		require.NoError(r, err)
		require.EqualValues(r, len(data), o.Size)
		offset := rapid.IntRange(0, len(data)).Draw(r, "offset")
		p := make([]byte, rapid.IntRange(1, len(all)).Draw(r, "length"))
		server.Requests()
		n, err := o.ReadAt(t.Context(), p, int64(offset))
		want := data[offset:min(offset+len(p), len(data))]
		require.Equal(r, want, p[:n])
		fetched := 0
		for _, request := range server.Requests() {
			fetched += request.Bytes
		}
		require.Equal(r, max(0, min(offset+n, len(data)-TailBytes)-offset), fetched, "the tail is not fetched twice")
		part, partErr := c.ReadPart(t.Context(), location, int64(offset), int64(len(p)))
		if n < len(p) {
			require.Equal(r, io.EOF, err)
			require.Equal(r, io.ErrUnexpectedEOF, partErr)
		} else {
			require.NoError(r, errors.Join(err, partErr))
			require.Equal(r, want, part)
		}
	})
}

func TestLongReadIsSeveralRequestsAtOnce(t *testing.T) {
	data := noise(3 * partBytes)
	server, c := start(t, data, nil, nil)
	o, err := c.Open(t.Context(), location, nil)
	require.NoError(t, err)
	var arrived sync.WaitGroup
	arrived.Add(3)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		arrived.Done()
		arrived.Wait()
		serve(w, r)
	})
	got := make([]byte, len(data))
	_, err = o.ReadAt(t.Context(), got, 0)
	require.NoError(t, err)
	require.Equal(t, data, got)
}

func TestKeysAreLiteral(t *testing.T) {
	server, c := start(t, nil, nil, nil)
	for i, key := range []string{"day=2024-01-01T10%3A00/a b+c.parquet", "q?x=1#y", "é//./../z"} {
		server.Put("b/"+key, []byte(key))
		at := []string{"s3", "s3a", "S3N"}[i] + "://b/" + key
		require.True(t, IsLocation(at))
		got, err := c.ReadAll(t.Context(), at, 1<<30)
		require.NoError(t, err)
		require.Equal(t, key, string(got))
	}
}

func TestReplacedObjectIsNeverMixed(t *testing.T) {
	data := noise(2*TailBytes + 1)
	server, c := start(t, data[1:], nil, nil)
	o, err := c.Open(t.Context(), location, nil)
	require.NoError(t, err)
	server.Requests()
	again, err := c.Open(t.Context(), location, o)
	require.NoError(t, err)
	require.Same(t, o, again)
	require.Zero(t, server.Requests()[0].Bytes)

	for _, later := range [][]byte{data[:2*TailBytes], data[:1]} {
		server.Put("b/k", later)
		_, err = o.ReadAt(t.Context(), make([]byte, 10), 5)
		requireFault(t, err, fault.DamagedFile, "changed while it was being read")
		again, err = c.Open(t.Context(), location, o)
		require.NoError(t, err)
		require.NotEqual(t, o.ETag, again.ETag)
	}
}

func TestStoreThatIgnoresRanges(t *testing.T) {
	data := noise(2 * TailBytes)
	server, c := start(t, data, nil, nil)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		r.Header.Del("Range")
		serve(w, r)
	})
	o, err := c.Open(t.Context(), location, nil)
	require.NoError(t, err)
	got := make([]byte, len(data)-7)
	_, err = o.ReadAt(t.Context(), got, 7)
	require.NoError(t, err)
	require.Equal(t, data[7:], got)
}

func refusing(status int, code string) s3test.Interceptor {
	return func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) { s3test.Refuse(w, status, code) }
}

// halfway sends half of the right answer, and then calls then.
func halfway(then func(*http.Request)) s3test.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		whole := httptest.NewRecorder()
		serve(whole, r)
		maps.Copy(w.Header(), whole.Header())
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Next(whole.Body.Len() / 2))
		w.(http.Flusher).Flush()
		then(r)
		panic(http.ErrAbortHandler)
	}
}

func TestPassingFailuresAreRetried(t *testing.T) {
	hang := func(r *http.Request) { <-r.Context().Done() }
	for name, fail := range map[string]s3test.Interceptor{
		"throttled":      refusing(503, "SlowDown"),
		"too many":       refusing(429, ""),
		"internal error": refusing(500, "InternalError"),
		"dropped":        func(http.ResponseWriter, *http.Request, http.HandlerFunc) { panic(http.ErrAbortHandler) },
		"silent":         func(_ http.ResponseWriter, r *http.Request, _ http.HandlerFunc) { hang(r) },
		"cut":            halfway(func(*http.Request) {}),
		"stalled":        halfway(hang),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			data := noise(3 * TailBytes)
			server, c := start(t, data, map[string]string{"s3.request-timeout": "0.3"}, nil)
			var calls atomic.Int64
			server.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
				if calls.Add(1)%2 == 1 {
					fail(w, r, serve)
				} else {
					serve(w, r)
				}
			})
			o, err := c.Open(t.Context(), location, nil)
			require.NoError(t, err)
			got := make([]byte, len(data))
			_, err = o.ReadAt(t.Context(), got, 0)
			require.NoError(t, err)
			require.Equal(t, data, got)
			got, err = c.ReadAll(t.Context(), location, 1<<30)
			require.NoError(t, err)
			require.Equal(t, data, got)
			got, err = c.ReadPart(t.Context(), location, 9, 999)
			require.NoError(t, err)
			require.Equal(t, data[9:1008], got)
			names, err := c.List(t.Context(), "s3://b")
			require.NoError(t, err)
			require.Equal(t, []string{"k"}, names)
		})
	}
}

func TestFailuresAreExplained(t *testing.T) {
	for _, test := range []struct {
		status   int
		aws      string
		code     fault.Code
		text     string
		requests int64
	}{
		{403, "AccessDenied", fault.NotAllowed, "kms:Decrypt", 1},
		{403, "SignatureDoesNotMatch", fault.NotAllowed, "credentials for s3://b/k were refused", 1},
		{400, "ExpiredToken", fault.NotAllowed, "ExpiredToken", 1},
		{403, "InvalidObjectState", fault.IO, "archived", 1},
		{404, "NoSuchBucket", fault.IO, `no bucket "b"`, 1},
		{503, "SlowDown", fault.IO, "after 7 attempts: SlowDown", maxAttempts},
	} {
		server, c := start(t, noise(1), nil, nil)
		var calls atomic.Int64
		server.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
			calls.Add(1)
			s3test.Refuse(w, test.status, test.aws)
		})
		_, err := c.Open(t.Context(), location, nil)
		requireFault(t, err, test.code, test.text)
		require.Equal(t, test.requests, calls.Load())
	}
	_, c := start(t, nil, nil, nil)
	_, err := c.ReadAll(t.Context(), location, 1<<30)
	require.ErrorIs(t, err, fs.ErrNotExist)
	for _, bad := range []string{"s3://", "s3://b"} {
		_, err = c.ReadAll(t.Context(), bad, 1<<30)
		requireFault(t, err, fault.InvalidParameter, "s3://bucket/path")
	}
}

func TestCancellingEndsARequest(t *testing.T) {
	server, c := start(t, noise(100), nil, nil)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server.Intercept(halfway(func(r *http.Request) { cancel(); <-r.Context().Done() }))
	_, err := c.ReadAll(ctx, location, 1<<30)
	require.Equal(t, context.Canceled, err)
}

func TestWithoutCredentials(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	properties := map[string]string{"s3.access-key-id": "", "s3.secret-access-key": ""}
	server, c := start(t, noise(1), properties, nil)
	_, err := c.ReadAll(t.Context(), location, 1<<30)
	requireFault(t, err, fault.NotAllowed, "no AWS credentials for s3://b/k")
	require.Empty(t, server.Requests())

	properties["s3.anonymous"] = "True"
	server, c = start(t, noise(1), properties, nil)
	server.Intercept(signedWith(""))
	_, err = c.ReadAll(t.Context(), location, 1<<30)
	require.NoError(t, err)
}

// signedWith serves only requests that are signed with a key, or with "" unsigned.
func signedWith(key string) s3test.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		_, rest, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
		if used, _, _ := strings.Cut(rest, "/"); used == key {
			serve(w, r)
		} else {
			s3test.Refuse(w, 400, "ExpiredToken")
		}
	}
}

func TestExpiredCredentialsAreRenewed(t *testing.T) {
	issued := 0
	provider := aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		issued++
		return aws.Credentials{AccessKeyID: fmt.Sprint("key", issued), SecretAccessKey: "hush"}, nil
	}))
	server, c := start(t, noise(1), nil, provider)
	for _, key := range []string{"key1", "key1", "key2"} {
		server.Intercept(signedWith(key))
		_, err := c.ReadAll(t.Context(), location, 1<<30)
		require.NoError(t, err)
	}
	server.Intercept(signedWith("other"))
	_, err := c.ReadAll(t.Context(), location, 1<<30)
	requireFault(t, err, fault.NotAllowed, "ExpiredToken")
	require.Equal(t, 3, issued)
}

func TestRegionIsFollowedOnlyIfAsked(t *testing.T) {
	var redirects atomic.Int64
	elsewhere := func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		if strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/") {
			serve(w, r)
			return
		}
		redirects.Add(1)
		w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
		s3test.Refuse(w, 301, "PermanentRedirect")
	}
	server, c := start(t, noise(1), nil, nil)
	server.Intercept(elsewhere)
	_, err := c.ReadAll(t.Context(), location, 1<<30)
	requireFault(t, err, fault.InvalidParameter, "in region eu-west-1")
	for _, properties := range []map[string]string{{"s3.resolve-region": "true"}, {"client.region": "eu-west-1"}} {
		server, c = start(t, noise(1), properties, nil)
		server.Intercept(elsewhere)
		for range 2 {
			_, err = c.ReadAll(t.Context(), location, 1<<30)
			require.NoError(t, err)
		}
	}
	require.EqualValues(t, 2, redirects.Load())
}

func TestList(t *testing.T) {
	server, c := start(t, nil, nil, nil)
	for _, key := range []string{"t/", "t/a", "t/b/1", "t/b/2", "t/c", "t/d", "t/e", "t2/x", "marked/"} {
		server.Put("b/"+key, []byte{})
	}
	names, err := c.List(t.Context(), "s3://b/t")
	require.NoError(t, err)
	require.Equal(t, []string{"a", "b", "c", "d", "e"}, names)
	names, err = c.List(t.Context(), "s3://b/marked/")
	require.NoError(t, err)
	require.Empty(t, names)
	_, err = c.List(t.Context(), "s3://b/none")
	require.ErrorIs(t, err, fs.ErrNotExist)
}

func TestCreateNeverOverwrites(t *testing.T) {
	server, c := start(t, nil, nil, nil)
	var calls atomic.Int64
	server.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		if calls.Add(1) == 1 { // the object is stored, and the answer lost
			serve(httptest.NewRecorder(), r)
			s3test.Refuse(w, 500, "InternalError")
		} else {
			serve(w, r)
		}
	})
	require.NoError(t, c.Create(t.Context(), location, []byte("first")))
	require.ErrorIs(t, c.Create(t.Context(), location, []byte("second")), fs.ErrExist)
	got, err := c.ReadAll(t.Context(), location, 1<<30)
	require.NoError(t, err)
	require.Equal(t, "first", string(got))
}

func TestInvalidProperties(t *testing.T) {
	for key, value := range map[string]string{
		"s3.endpoint": "hush:9000", "s3.proxy-uri": "http://u:hush@[", "s3.anonymous": "hush",
		"s3.connect-timeout": "0", "s3.request-timeout": "5m", "s3.secret-access-key": "hush",
	} {
		_, err := Parse(map[string]string{key: value})
		requireFault(t, err, fault.InvalidParameter, key)
	}
}
