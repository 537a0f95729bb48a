//go:build integration

package integration

import (
	"errors"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/client"
)

// temporal is a running Temporal, with the namespace "default".
type temporal struct {
	addr   string
	client client.Client
}

func startTemporal(t *testing.T) temporal {
	port := freePorts(t, 1)
	cmd := exec.Command("temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", strconv.Itoa(port),
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false")
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "TEMPORAL_VERSION_CHECK_DISABLED=1")
	c, err := client.NewLazyClient(client.Options{HostPort: loopback(port), Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	serve(t, cmd, os.Kill, func() error {
		if !strings.Contains(logOf(t, cmd), ":"+strconv.Itoa(port)) {
			return errors.New("it has not announced its address")
		}
		_, err := c.DescribeTaskQueue(t.Context(), "any", enums.TASK_QUEUE_TYPE_WORKFLOW)
		return err
	})
	return temporal{loopback(port), c}
}

// execution describes the latest run of a workflow.
func (s temporal) execution(t *testing.T, id string) *workflow.WorkflowExecutionInfo {
	about, err := s.client.DescribeWorkflow(t.Context(), id, "")
	require.NoError(t, err)
	return about.RawResponse.GetWorkflowExecutionInfo()
}

// events returns the history of the latest run of a workflow.
func (s temporal) events(t *testing.T, id string) (events []*history.HistoryEvent) {
	for all := s.client.GetWorkflowHistory(t.Context(), id, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); all.HasNext(); {
		event, err := all.Next()
		require.NoError(t, err)
		events = append(events, event)
	}
	return events
}

// record returns all that Temporal keeps of a workflow, with the payloads as they were sent.
func (s temporal) record(t *testing.T, id string) string {
	encoded, err := (&history.History{Events: s.events(t, id)}).Marshal()
	require.NoError(t, err)
	return string(encoded)
}

// guard returns the address of a front that takes only TLS with an API key, as Temporal
// Cloud does, and the PEM file of its certificate.
func (s temporal) guard(t *testing.T, key string) (addr, certificate string) {
	var plain http.Protocols
	plain.SetUnencryptedHTTP2(true)
	transport := &http.Transport{Protocols: &plain}
	t.Cleanup(transport.CloseIdleConnections)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.addr})
	proxy.Transport, proxy.ErrorLog = transport, log.New(io.Discard, "", 0)
	// An error may come as headers alone, which the proxy would send as the start of an answer.
	proxy.ModifyResponse = func(r *http.Response) error {
		for _, name := range []string{"Grpc-Status", "Grpc-Message", "Grpc-Status-Details-Bin"} {
			if values := r.Header[name]; values != nil {
				if r.Trailer == nil {
					r.Trailer = http.Header{}
				}
				r.Trailer[name] = values
				delete(r.Header, name)
			}
		}
		return nil
	}
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+key {
			proxy.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Grpc-Status", "16") // unauthenticated
		w.Header().Set("Grpc-Message", "the key is not known")
	}))
	front.EnableHTTP2, front.Config.ErrorLog = true, proxy.ErrorLog
	front.StartTLS()
	t.Cleanup(front.Close)
	certificate, _ = loopbackCertificate(t) // which all of httptest's servers have
	return front.Listener.Addr().String(), certificate
}
