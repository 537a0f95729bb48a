//go:build integration

package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The keys that the test servers accept.
const (
	accessKey = "test-access-key"
	secretKey = "test-secret-key"
)

// awsEnv gives a process static credentials, and sends all its AWS calls to endpoint.
func awsEnv(endpoint string) []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey, "AWS_SESSION_TOKEN=",
		"AWS_REGION=us-east-1", "AWS_DEFAULT_REGION=us-east-1", "AWS_ENDPOINT_URL=" + endpoint,
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_EC2_METADATA_DISABLED=true",
	}
}

// freePorts returns the first of n free ports in a row. They lie below the range
// from which outgoing connections take theirs.
func freePorts(t *testing.T, n int) int {
	for range 100 {
		first, free := 12000+rand.IntN(18000), true
		for port := first; port < first+n && free; port++ {
			listener, err := net.Listen("tcp", loopback(port))
			free = err == nil && listener.Close() == nil
		}
		if free {
			return first
		}
	}
	require.FailNow(t, "no free ports")
	return 0
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// serve runs a server until the test ends, when it gets the signal stop, and
// returns once ready succeeds. The server's output is shown if the test fails.
// The channel is closed when the server has ended.
func serve(t *testing.T, cmd *exec.Cmd, stop os.Signal, ready func() error) <-chan struct{} {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(t, cmd.Start(), `".ci/run integration" installs the servers`)
	var exit error
	exited := make(chan struct{})
	go func() {
		exit = cmd.Wait()
		close(exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Signal(stop) // it may have ended already
		<-exited
		require.NoError(t, log.Close())
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("%s ended with:\n%s", cmd.Path, text[max(0, len(text)-2000):])
		}
	})
	deadline := time.After(3 * time.Minute)
	for err := ready(); err != nil; err = ready() {
		select {
		case <-exited:
			t.Fatalf("%s stopped: %v", cmd.Path, exit)
		case <-deadline:
			t.Fatalf("%s is not ready: %v", cmd.Path, err)
		case <-time.After(200 * time.Millisecond):
		}
	}
	return exited
}

// answers returns an error unless something speaks HTTP at url.
func answers(url string) error {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get(url)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// seaweed is a running SeaweedFS, with a plain bucket "data" and a table bucket "lake".
type seaweed struct {
	// s3 and rest are the URLs of its S3 service and its Iceberg REST catalog.
	s3, rest string
}

func startSeaweed(t *testing.T) seaweed {
	dir, port := t.TempDir(), freePorts(t, 9)
	identities := filepath.Join(dir, "s3.json")
	require.NoError(t, os.WriteFile(identities, fmt.Appendf(nil, `{"identities": [{"name": "admin",
		"credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List", "Tagging"]}]}`,
		accessKey, secretKey), 0o600))
	cmd := exec.Command("weed", "server", "-dir="+dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=64", "-volume.max=100", "-filer", "-s3", "-s3.config="+identities)
	for i, flag := range []string{
		"master.port", "master.port.grpc", "s3.port", "s3.port.iceberg", "s3.port.grpc",
		"volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc",
	} {
		cmd.Args = append(cmd.Args, fmt.Sprintf("-%s=%d", flag, port+i))
	}
	cmd.Dir = dir
	s := seaweed{s3: "http://" + loopback(port+2), rest: "http://" + loopback(port+3)}
	serve(t, cmd, os.Kill, func() error {
		if err := answers(s.s3); err != nil {
			return err
		}
		return answers(s.rest)
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "weed", "shell",
		fmt.Sprintf("-master=%s.%d", loopback(port), port+1), fmt.Sprintf("-filer=%s.%d", loopback(port+7), port+8))
	shell.Dir = dir
	shell.Stdin = strings.NewReader("s3.bucket.create -name data\ns3tables.bucket -create -name lake -account 000000000000\n")
	out, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.NotContains(t, string(out), "error")
	return s
}

// startMoto returns the URL of an emulator of Glue, STS and S3. It has no buckets.
func startMoto(t *testing.T) string {
	port := freePorts(t, 1)
	url := "http://" + loopback(port)
	cmd := exec.Command("moto_server", "-H", "127.0.0.1", "-p", strconv.Itoa(port))
	cmd.Env = append(os.Environ(), awsEnv(url)...)
	serve(t, cmd, os.Kill, func() error { return answers(url + "/moto-api/") })
	return url
}

// logOf returns what a command that was given to serve has printed.
func logOf(t *testing.T, cmd *exec.Cmd) string {
	text, err := os.ReadFile(cmd.Stdout.(*os.File).Name())
	require.NoError(t, err)
	return string(text)
}
