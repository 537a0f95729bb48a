package duck

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
)

var (
	// queryNodes are the kinds of query that only read. DuckDB also lets INSERT,
	// UPDATE and DELETE stand inside WITH.
	queryNodes = []string{"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
	// tableFunctions make rows out of their arguments alone.
	tableFunctions = []string{"generate_series", "json_each", "json_tree", "range", "repeat", "unnest"}
	// barredFunctions reach outside the query: the first binds any SQL it is given.
	barredFunctions = []string{"json_serialize_plan", "getenv", "write_log"}
	// sessionFunctions would tell of DuckDB's own session, with the host's folders among
	// its settings. A client's session has written in its values before this.
	sessionFunctions = []string{"current_setting", "current_user", "session_user", "current_role", "current_schema", "current_catalog", "current_database"}
	// multiplyingFunctions make several rows of one.
	multiplyingFunctions = []string{"unnest", "unlist", "generate_subscripts", "regexp_split_to_table"}
)

// Rules says what a query may read.
type Rules struct {
	// Relation reports whether the name of these parts may be read.
	Relation func(path []string) bool
	// TableFunctions are allowed besides those that make rows out of their arguments alone.
	TableFunctions []string
}

// Verdict is what the parse of an allowed query shows.
type Verdict struct {
	// Relations has the name in each mention of a table or view.
	Relations [][]string
	// Stable is set if the rows follow from the text and the relations alone.
	Stable bool
	// Limit is the outermost LIMIT if that is a number, and otherwise −1.
	Limit int64
	// Narrowing is set if the query has no more rows than its one relation, or a total.
	Narrowing bool

	constants map[string]bool // the text of each
}

// vetter walks the parse of one query.
type vetter struct {
	Verdict
	sql   string
	rules Rules
}

// Vet refuses sql unless DuckDB parses it as one SELECT that keeps to the rules.
// A refusal is placed in sql.
func (c *Conn) Vet(ctx context.Context, sql string, rules Rules) (Verdict, error) {
	statements, malformed, err := c.parse(ctx, sql)
	if err == nil && malformed {
		// This fails at the same place, before binding anything, and says more.
		_, err = c.Describe(ctx, sql)
	}
	if err != nil {
		return Verdict{}, err
	}
	return judge(sql, statements, rules)
}

func (c *Conn) parse(ctx context.Context, sql string) (statements []node, malformed bool, _ error) {
	rows, err := c.Text(ctx, "SELECT json_serialize_sql("+Literal(sql)+", skip_empty := true, skip_null := true)::VARCHAR")
	if err != nil {
		return nil, false, err
	}
	var parsed struct {
		ErrorType  string `json:"error_type"`
		Statements []node `json:"statements"`
	}
	if err := json.Unmarshal([]byte(rows[0][0]), &parsed); err != nil {
		return nil, false, fault.New(fault.LimitExceeded, "the query is too complex to check: %w", err)
	}
	return parsed.Statements, parsed.ErrorType == "parser", nil
}

func judge(sql string, statements []node, rules Rules) (Verdict, error) {
	if len(statements) != 1 {
		return Verdict{}, fault.New(fault.NotAllowed, "only a single SELECT can be run as a query").
			WithHint("A PIVOT must list its values with IN (...).").At(sql, 0)
	}
	v := vetter{Verdict{Stable: true, Narrowing: true, Limit: -1, constants: map[string]bool{}}, sql, rules}
	modifiers, _ := statements[0].child("node")["modifiers"].([]any)
	for _, modifier := range modifiers {
		m, _ := modifier.(map[string]any)
		if limit, err := strconv.ParseInt(node(m).child("limit").child("literal").text("text"), 10, 64); err == nil && m["limit_type"] == "ROW_COUNT" {
			v.Limit = limit
		}
	}
	err := v.vetNode(statements[0], nil)
	v.Narrowing = v.Narrowing && len(v.Relations) == 1
	return v.Verdict, err
}

// note adds to the verdict what an allowed node shows.
func (v *vetter) note(n node) {
	name := ast.FoldName(n.text("function_name"))
	switch n.text("class") {
	case "CONSTANT":
		v.constants[strings.TrimPrefix(n.child("literal").text("text"), "-")] = true
	case "PARAMETER":
		v.Stable = false
	case "COLUMN_REF": // such as CURRENT_DATE
		if parts := n.texts("column_names"); len(parts) == 1 && ast.IsBareFunction(ast.FoldName(parts[0])) {
			v.Stable = false
		}
	}
	if n["sample"] != nil || name != "" && isUnstable(name) {
		v.Stable = false
	}
	sets, _ := n["group_sets"].([]any)
	if len(sets) > 1 || slices.Contains(multiplyingFunctions, name) ||
		slices.Contains([]string{"JOIN", "TABLE_FUNCTION", "PIVOT", "EXPRESSION_LIST", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}, n.text("type")) {
		v.Narrowing = false
	}
}

// node is an object of DuckDB's parse tree, whose shape is not ours to fix.
type node map[string]any

func (n node) text(key string) string {
	s, _ := n[key].(string)
	return s
}

func (n node) texts(key string) (all []string) {
	items, _ := n[key].([]any)
	for _, item := range items {
		s, _ := item.(string)
		all = append(all, s)
	}
	return all
}

func (n node) child(key string) node {
	m, _ := n[key].(map[string]any)
	return m
}

// vetValue checks a part of the tree, in which the given CTEs are in scope.
func (v *vetter) vetValue(value any, ctes []string) error {
	switch value := value.(type) {
	case map[string]any:
		return v.vetNode(value, ctes)
	case []any:
		for _, item := range value {
			if err := v.vetValue(item, ctes); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *vetter) vetNode(n node, ctes []string) error {
	if err := v.vetOwn(n, ctes); err != nil {
		at, _ := n["query_location"].(float64)
		return err.At(v.sql, int(min(at, float64(len(v.sql)))))
	}
	v.note(n)
	// Scope matters: out of it, DuckDB takes a name such as "a.csv" for a file.
	definitions, _ := n.child("cte_map")["map"].([]any)
	for _, definition := range definitions {
		if err := v.vetValue(definition, ctes); err != nil {
			return err
		}
		entry, _ := definition.(map[string]any)
		ctes = append(slices.Clip(ctes), ast.FoldName(node(entry).text("key")))
	}
	for key, value := range n {
		scope := ctes
		if key == "right" && n.text("type") == "RECURSIVE_CTE_NODE" {
			scope = append(slices.Clip(ctes), ast.FoldName(n.text("cte_name")))
		}
		if key != "cte_map" {
			if err := v.vetValue(value, scope); err != nil {
				return err
			}
		}
	}
	return nil
}

// vetOwn checks a node without what lies below it.
func (v *vetter) vetOwn(n node, ctes []string) *fault.Error {
	switch kind := n.text("type"); {
	case strings.HasSuffix(kind, "_NODE") && !slices.Contains(queryNodes, kind):
		return fault.New(fault.NotAllowed, "a query cannot change data")
	case kind == "SHOW_REF":
		return fault.New(fault.NotAllowed, "SHOW, DESCRIBE and SUMMARIZE cannot be part of a query")
	case kind == "TABLE_FUNCTION":
		if name := ast.FoldName(n.child("function").text("function_name")); !slices.Contains(tableFunctions, name) && !slices.Contains(v.rules.TableFunctions, name) {
			return fault.New(fault.NotAllowed, "the table function %s is not allowed", name).
				WithHint("A query reads views, tables of external schemas, and these functions: %s.", strings.Join(tableFunctions, ", "))
		}
	case kind == "BASE_TABLE":
		name := n.text("table_name")
		path := n.child("qualified_name").texts("path")
		if len(path) == 1 && slices.Contains(ctes, ast.FoldName(name)) {
			return nil
		}
		if v.Relations = append(v.Relations, path); !v.rules.Relation(path) {
			return fault.New(fault.UndefinedTable, "%q is not a table or a materialized view", name).
				WithHint("A query cannot read files. Attach an Iceberg table with CREATE EXTERNAL SCHEMA or CREATE EXTERNAL TABLE.")
		}
	case slices.Contains(barredFunctions, ast.FoldName(n.text("function_name"))):
		return fault.New(fault.NotAllowed, "the function %s is not allowed", n.text("function_name"))
	case slices.Contains(sessionFunctions, ast.FoldName(n.text("function_name"))):
		return fault.New(fault.NotAllowed, "%s cannot be used here", n.text("function_name")).
			WithHint("In a query, call it by its bare name. A materialized view has no session to ask about.")
	}
	return nil
}
