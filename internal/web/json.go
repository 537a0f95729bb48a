package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/textfile"
)

// transferTime bounds the reading of a request's body and the writing of a response.
const transferTime = time.Minute

// reply writes nothing if body cannot be encoded.
func reply[T any](w http.ResponseWriter, status int, body T) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(body); err != nil {
		return err
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTime)) // not every writer has deadlines
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(text.Len())) // so that a client notices a cut
	w.WriteHeader(status)
	_, _ = text.WriteTo(w) // only the client's leaving can fail it
	return nil
}

// decode reads a body of at most limit bytes that is one JSON object with no unknown field.
func decode[T any](w http.ResponseWriter, r *http.Request, limit int64, example string) (body T, _ error) {
	// A form on another site cannot send this type.
	if kind, _, err := mime.ParseMediaType(r.Header.Get("Content-Type")); err != nil || kind != "application/json" {
		return body, refuse(http.StatusUnsupportedMediaType, fault.InvalidParameter, `Send the header "Content-Type: application/json".`, "the body must be JSON")
	}
	hint, control := "Send an object such as "+example+".", http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(transferTime)) // not every writer has deadlines
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return body, refuse(http.StatusRequestEntityTooLarge, fault.LimitExceeded, "Send less at once.", "the body is larger than the limit of %d bytes", limit)
	} else if err != nil {
		return body, badRequest(hint, "cannot read the body: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{}) // or its passing would cancel the request
	if text, err = textfile.Decode(text); err != nil || !utf8.Valid(text) {
		return body, badRequest("Encode it as UTF-8.", "the body is not valid UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&body)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return body, badRequest(hint, "%s cannot be a JSON %s", strings.TrimSuffix("the body's "+wrong.Field, "'s "), wrong.Value)
	} else if err != nil {
		return body, badRequest(hint, "the body is not valid: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if _, err := decoder.Token(); err != io.EOF {
		return body, badRequest(hint, "the body goes on after its JSON object")
	}
	return body, nil
}

// number returns an integer parameter of the URL.
func number(r *http.Request, name string, fallback, least, most int64) (int64, error) {
	query := r.URL.Query()
	if !query.Has(name) {
		return fallback, nil
	}
	n, err := strconv.ParseInt(query.Get(name), 10, 64)
	if err != nil || n < least || n > most {
		return 0, badRequest("Correct it or leave it out.", "%s must be a whole number from %d to %d, not %q", name, least, most, query.Get(name))
	}
	return n, nil
}

func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func timeOrNull(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}
