package advise

import (
	"fmt"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/token"
)

// ReadScript returns the SELECTs of a script, each text once, and the places of its other
// statements. Of those it heeds SET search_path. The script's name goes into the places.
func ReadScript(name, script string) (queries []Query, others []string, _ error) {
	statements, err := sqlparse.Split(script)
	if err != nil {
		return nil, nil, err
	}
	type text struct{ path, sql string }
	index := map[text]int{}
	var path string
	line, counted := 1, 0
	for _, tokens := range statements {
		start := tokens[0].Pos
		before := script[counted:start]
		line, counted = line+strings.Count(before, "\n")+strings.Count(before, "\r")-strings.Count(before, "\r\n"), start
		place := fmt.Sprintf("%s:%d", name, line)
		if !tokens[0].Is("select", "with", "values", "from", "(") {
			if set, ok := searchPath(script, tokens); ok {
				path = set
			} else {
				others = append(others, place)
			}
			continue
		}
		key := text{path, script[start:tokens[len(tokens)-1].End()]}
		if _, seen := index[key]; !seen {
			index[key], queries = len(queries), append(queries, Query{Entry{SQL: key.sql}, place, path})
		}
		queries[index[key]].Runs++
	}
	return queries, others, nil
}

// searchPath returns the path that a statement sets, if it sets one.
func searchPath(script string, tokens []token.Token) (path string, ok bool) {
	if !tokens[0].Is("set", "reset") {
		return "", false
	}
	const name = "search_path"
	statement, _ := sqlparse.ParseTokens(script, tokens) // a malformed one sets nothing
	switch st := statement.(type) {
	case *ast.Reset:
		return "", st.Name.Key() == name || st.Name.Name == ""
	case *ast.Set:
		if len(st.Assignments) == 1 && st.Assignments[0].Name.Key() == name {
			var schemas []string
			for _, schema := range st.Assignments[0].Values {
				schemas = append(schemas, ast.FormatName(schema))
			}
			return strings.Join(schemas, ", "), true
		}
	}
	return "", false
}
