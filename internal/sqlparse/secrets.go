package sqlparse

import (
	"errors"
	"regexp"
	"strings"

	"github.com/mvd/mvd/internal/fault"
)

var (
	propertiesClause = regexp.MustCompile(`(?i)\bproperties\s*[('"]`)
	// tableProperties is a well-formed TABLE PROPERTIES clause, after which a SELECT may have its own errors.
	tableProperties = regexp.MustCompile(`(?i)\btable\s+properties\s*\((\s*('[^']*')+\s*=\s*('[^']*')+\s*,?)+\)`)
)

// hasProperties reports whether text may have a PROPERTIES clause. Someone may
// have typed a secret there, so such text is not shown.
func hasProperties(text string) bool { return propertiesClause.MatchString(text) }

// discreet keeps the values of a PROPERTIES clause out of err, which is about the
// part of script from start on.
func discreet(err error, script string, start int) error {
	f, ok := errors.AsType[*fault.Error](err)
	if !ok || f.Source == "" {
		return err
	}
	before, after := script[:f.Offset], script[f.Offset:]
	rest, _, _ := strings.Cut(after, "\n")
	within := start <= f.Offset && hasProperties(tableProperties.ReplaceAllString(before[start:], ""))
	switch line := before[strings.LastIndexByte(before, '\n')+1:] + rest; {
	case within && !strings.HasPrefix(f.Error(), "property "):
		number, _ := fault.LineOf(script, f.Offset)
		return fault.New(f.Code, "syntax error in or after PROPERTIES, on line %d", number).
			WithHint("Write PROPERTIES ('key' = 'value', ...). The text is not shown, in case it holds a secret.")
	case within, hasProperties(line):
		f.Source, f.Offset = "", 0
	}
	return err
}
