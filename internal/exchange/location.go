package exchange

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/s3"
)

var (
	// A scheme has two letters or more, which tells it from a drive.
	schemePattern = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]+):/`)
	bucketPattern = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]*$`)
)

// locate takes a location apart. As in a table's, %xx is literal. Its errors
// do not quote the location, which might hold a password.
func locate(location string) (*Place, error) {
	refuse := func(why string) (*Place, error) {
		return nil, fault.New(fault.InvalidParameter, "the exchange location %s", why).
			WithHint("Set --exchange to s3://bucket/prefix, or to a folder that the server and the workers share.")
	}
	if !utf8.ValidString(location) || strings.ContainsFunc(location, unicode.IsControl) {
		return refuse("holds a control character, or is not UTF-8")
	}
	if s3.IsLocation(location) {
		_, rest, _ := strings.Cut(location, "://")
		parts := strings.Split(strings.TrimRight(rest, "/"), "/")
		if !bucketPattern.MatchString(parts[0]) {
			return refuse("does not begin with a bucket's name")
		}
		// Some stores would tidy such keys, and list them under other names.
		if slices.ContainsFunc(parts, func(part string) bool { return part == "" || part == "." || part == ".." }) {
			return refuse(`has "//", "." or ".." in its prefix`)
		}
		settings, err := s3.Parse(nil)
		root := "s3://" + strings.Join(parts, "/")
		return &Place{root, bucket{s3.New(settings, nil), root}}, err
	}
	if m := schemePattern.FindStringSubmatch(location); m != nil {
		if !strings.EqualFold(m[1], "file") {
			return refuse("begins with " + m[0] + ", which is not supported")
		}
		location = location[len("file:"):]
		if rest, ok := strings.CutPrefix(location, "//"); ok {
			if location = strings.TrimPrefix(rest, "localhost"); !strings.HasPrefix(location, "/") {
				return refuse("has no absolute path after file://")
			}
		}
	}
	if strings.TrimSpace(location) == "" {
		return refuse("is empty")
	}
	root, err := filepath.Abs(location)
	if err != nil {
		return nil, failure("find", location, err)
	}
	return &Place{root, disk{root}}, nil
}
