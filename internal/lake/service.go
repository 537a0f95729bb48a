package lake

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/fault"
)

const (
	serviceAttempts = 4
	serviceTimeout  = time.Minute
	maxPages        = 100_000
)

// catalogClient follows no redirect, which would take secrets to another address.
var catalogClient = &http.Client{
	Timeout:       serviceTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// service is a catalog that speaks JSON over HTTP.
type service struct {
	name    string
	secrets []string
	// authorize adds credentials to a request. rejected says that the last ones were not accepted.
	authorize func(request *http.Request, body []byte, rejected bool) error
}

// refusal is a service's answer that it did not do what was asked.
type refusal struct {
	status int
	// kind is the name of the exception.
	kind, message string
}

func (r *refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %s", cmp.Or(r.kind, fmt.Sprint("HTTP status ", r.status)), r.message), ": ")
}

func (r *refusal) unauthenticated() bool {
	const expired = 419
	return r.status == http.StatusUnauthorized || r.status == expired || r.kind == "ExpiredTokenException"
}

func (r *refusal) transient() bool {
	return r.status == http.StatusTooManyRequests || r.kind == "ThrottlingException" ||
		r.status >= http.StatusInternalServerError && r.status != http.StatusNotImplemented
}

// refusalIn returns the refusal behind err, or an empty one.
func refusalIn(err error) *refusal {
	r, _ := errors.AsType[*refusal](err)
	return cmp.Or(r, &refusal{})
}

// call sends in, unless it is nil, and decodes the answer into out. It tries
// again after a passing failure, so a request must be safe to repeat.
func (s *service) call(ctx context.Context, method, address string, header http.Header, in, out any) error {
	return s.repeat(ctx, method, address, header, in, func(request *http.Request) error { return s.send(request, out) })
}

// change is call for a request that changes the catalog. If any try may have
// done so, a failure is an unknown outcome, whatever the last answer was.
func (s *service) change(ctx context.Context, method, address string, header http.Header, in, out any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	doubt := false
	err := s.repeat(ctx, method, address, header, in, func(request *http.Request) error {
		err := s.send(request, out)
		doubt = doubt || mayHaveActed(err)
		return err
	})
	if err != nil && doubt {
		return UnknownOutcome(err)
	}
	return err
}

func (s *service) repeat(ctx context.Context, method, address string, header http.Header, in any, send func(*http.Request) error) (err error) {
	var body []byte
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	for attempt, rejected := 1, false; ; attempt++ {
		request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
		if err != nil {
			return badURI("address", s.name, "https://host/path")
		}
		request.Header = header.Clone()
		request.Header.Set("User-Agent", "mvd")
		if err := s.authorize(request, body, rejected); err != nil {
			return err
		}
		err = send(request)
		r := refusalIn(err)
		switch {
		case err == nil || fault.CodeOf(err) != "":
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case r.unauthenticated() && !rejected:
			rejected = true
		case (r.status == 0 || r.transient()) && attempt < serviceAttempts:
			if err := pause(ctx, attempt); err != nil {
				return err
			}
		case r.status == 0:
			return s.unreachable(request.URL.Host, err)
		case r.unauthenticated() || r.status == http.StatusForbidden || strings.HasPrefix(r.kind, "AccessDenied"):
			return fault.New(fault.NotAllowed, "catalog %q denied access: %w", s.name, r).
				WithHint("Check the credentials, and what they are permitted to do.")
		default:
			return fault.New(fault.IO, "catalog %q answered %w", s.name, r).
				WithHint("Check the catalog's address and warehouse, and that it is in good health.")
		}
	}
}

func (s *service) unreachable(host string, err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // without the URL
	}
	return fault.New(fault.IO, "cannot reach catalog %q at %s: %s", s.name, host, hide(err.Error(), s.secrets...)).
		WithHint("Check the address, and that the catalog is running.")
}

func (s *service) send(request *http.Request, out any) error {
	response, err := catalogClient.Do(request)
	if err != nil {
		return err
	}
	defer release(response.Body)
	text, err := readWhole(response.Body)
	if err == nil {
		err = checkItems(text)
	}
	if errors.As(err, new(pastLimit)) {
		return fault.New(fault.LimitExceeded, "cannot read the answer of catalog %q: %w", s.name, err).
			WithHint("Expire the table's old snapshots, or check that the address is that of an Iceberg catalog.")
	} else if err != nil {
		return err
	}
	if response.StatusCode/100 == 2 {
		if out != nil && json.Unmarshal(text, out) != nil {
			return s.nonsense("something other than the JSON expected")
		}
		return nil
	}
	var said struct {
		Error   struct{ Type, Message string }
		Type    string `json:"__type"`
		Message string
	}
	_ = json.Unmarshal(text, &said) // the status is enough
	kind, _, _ := strings.Cut(cmp.Or(said.Error.Type, said.Type, response.Header.Get("X-Amzn-Errortype")), ":")
	// AWS answers a bad signature with the headers that it was sent.
	_, bearer, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	secrets := append([]string{bearer, request.Header.Get("X-Amz-Security-Token")}, s.secrets...)
	return &refusal{
		status:  response.StatusCode,
		kind:    hide(kind[strings.LastIndexByte(kind, '#')+1:], secrets...),
		message: fmt.Sprintf("%.500s", hide(cmp.Or(said.Error.Message, said.Message), secrets...)),
	}
}

func (s *service) nonsense(what string) error {
	return fault.New(fault.IO, "catalog %q answered with %s", s.name, what).
		WithHint("Check that the address is that of an Iceberg catalog.")
}

// pages calls next with each page's token, from none until it returns none.
func (s *service) pages(next func(token string) (string, error)) error {
	seen := map[string]bool{}
	for token := ""; !seen[token]; {
		if seen[token] = true; len(seen) > maxPages {
			return s.nonsense(fmt.Sprintf("more than %d pages", maxPages))
		}
		var err error
		if token, err = next(token); err != nil || token == "" {
			return err
		}
	}
	return s.nonsense("the same page twice")
}

// webAddress checks the value of a property that must be an HTTP URL, and
// returns it without a final slash.
func webAddress(key, catalog, value string) (string, error) {
	u, err := url.Parse(value)
	if err != nil || ambiguousURI(value) || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", badURI(key, catalog, "https://host/path")
	}
	return strings.TrimRight(value, "/"), nil
}

// pause waits about twice as long after each failed attempt.
func pause(ctx context.Context, attempt int) error {
	least := 25 * time.Millisecond << attempt
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(least + rand.N(least)):
		return nil
	}
}
