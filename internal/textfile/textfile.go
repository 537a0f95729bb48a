// Package textfile reads the files that people type, as their editors save them.
package textfile

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mvd/mvd/internal/fault"
)

// Decode returns raw without its byte order mark, and as UTF-8 if the mark was UTF-16's.
// Other bytes stay as they are, so that a parser can point at a bad one.
func Decode(raw []byte) ([]byte, error) {
	if text, marked := bytes.CutPrefix(raw, []byte("\ufeff")); marked {
		return text, nil
	}
	order := unicode.LittleEndian
	if bytes.HasPrefix(raw, []byte("\xfe\xff")) {
		order = unicode.BigEndian
	} else if !bytes.HasPrefix(raw, []byte("\xff\xfe")) {
		return raw, nil
	}
	code := unicode.UTF16(order, unicode.IgnoreBOM)
	text, err := code.NewDecoder().Bytes(raw[2:])
	// The decoder replaces what it cannot read, which shows on the way back.
	if again, _ := code.NewEncoder().Bytes(text); err != nil || !bytes.Equal(again, raw[2:]) {
		return nil, fault.New(fault.BadEncoding, "the text starts as UTF-16, but is cut short or damaged").WithHint("Save the file as UTF-8.")
	}
	return text, nil
}

// Read returns the decoded content of a file.
func Read(path string) ([]byte, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Decode(raw)
}

// Check refuses the text of a file unless it is UTF-8. The error quotes none of it.
func Check(path string, text []byte) error {
	for i, r := range string(text) {
		if r == 0 || r == utf8.RuneError && !bytes.HasPrefix(text[i:], []byte(string(utf8.RuneError))) {
			line, _ := fault.LineOf(string(text), i)
			return fault.New(fault.BadEncoding, "%s, line %d: the text is not UTF-8", path, line).WithHint("Save the file as UTF-8.")
		}
	}
	return nil
}

// Lookalike returns a sentence, with a space after it, about the first character of text that
// only looks like a space or a quote, or else "". It starts the hint of a syntax error.
func Lookalike(text []byte) string {
	at := bytes.IndexAny(text, "\u00a0\u202f\u3000‘’“”")
	if at < 0 {
		return ""
	}
	what := "a non-breaking or wide space"
	if r, _ := utf8.DecodeRune(text[at:]); strings.ContainsRune("‘’“”", r) {
		what = "a curly quote"
	}
	line, _ := fault.LineOf(string(text), at)
	return fmt.Sprintf("Line %d has %s: type a plain one. ", line, what)
}

// FirstLine returns the first line of r, decoded and without its end. It waits for no more.
func FirstLine(r io.Reader) (string, error) {
	line, err := bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop))).ReadString('\n')
	if errors.Is(err, io.EOF) {
		err = nil
	}
	line, _, _ = strings.Cut(strings.TrimSuffix(line, "\n"), "\r")
	return line, err
}

// ReadPEM is [Read] with the line ends that encoding/pem wants.
func ReadPEM(path string) ([]byte, error) {
	text, err := Read(path)
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n")), err
}

// ReadKeyPair reads a certificate and its key.
func ReadKeyPair(certPath, keyPath string) (tls.Certificate, error) {
	cert, err := ReadPEM(certPath)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := ReadPEM(keyPath)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}
