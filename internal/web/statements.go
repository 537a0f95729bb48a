package web

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/mvd/mvd/internal/access"
	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/output"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/vector"
)

const (
	// maxAnswerBytes bounds the rows of a response, which is held whole so that a
	// late failure can still change its status.
	maxAnswerBytes = 64 << 20
	// bodyBytes is the room in a request's body, besides that for its SQL.
	bodyBytes = 1 << 20
)

type statementRequest struct {
	SQL        string            `json:"sql"`
	Parameters []json.RawMessage `json:"parameters"`
}

type answerBody struct {
	Results []resultBody `json:"results"`
	Notices []string     `json:"notices"`
}

type resultBody struct {
	Command  string          `json:"command"`
	Columns  []columnBody    `json:"columns"`
	Rows     json.RawMessage `json:"rows"`
	RowCount int             `json:"row_count"`
}

type columnBody struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// describeColumns gives the types that values have on their way out.
func describeColumns(fields []vector.Field) []columnBody {
	columns := []columnBody{}
	for _, f := range result.Of("", fields, nil).Fields() {
		columns = append(columns, columnBody{f.Name, f.Type.String()})
	}
	return columns
}

func (s *Server) runStatements(w http.ResponseWriter, r *http.Request, user access.User) error {
	const example = `{"sql": "SELECT * FROM v WHERE id = $1", "parameters": [7]}`
	request, err := decode[statementRequest](w, r, cmp.Or(s.cfg.Limits.StatementBytes, maxAnswerBytes)+bodyBytes, example)
	if err != nil {
		return err
	}
	if strings.TrimSpace(request.SQL) == "" {
		return badRequest("Send an object such as "+example+".", "the body has no sql")
	}
	args := make([]engine.Arg, len(request.Parameters))
	for i, raw := range request.Parameters {
		switch raw[0] {
		case 'n':
			args[i].Null = true
		case '"':
			if err := json.Unmarshal(raw, &args[i].Text); err != nil {
				return err
			}
		case '[', '{':
			return badRequest(`Write a list as a string, such as "{1,2}".`, "parameter $%d is not a string, a number, a boolean or null", i+1)
		default:
			args[i].Text = string(raw) // with all its digits
		}
	}
	answer, err := s.run(r.Context(), user, request.SQL, args)
	if err != nil {
		return &failure{error: err, sql: request.SQL, done: new(len(answer.Results))}
	}
	return reply(w, http.StatusOK, answer)
}

// run runs sql in a session of its own. On failure it returns the results so far.
func (s *Server) run(ctx context.Context, user access.User, sql string, args []engine.Arg) (*answerBody, error) {
	answer := &answerBody{Results: []resultBody{}, Notices: []string{}}
	var mu sync.Mutex // a refresh's workers may give notices at once
	session := s.cfg.Engine.NewSession(engine.SessionConfig{
		User: cmp.Or(user.Name, "mvd"), Reader: user.Role != access.Admin, Limits: s.cfg.Limits, Observe: s.observe,
		Notice: func(text string) {
			mu.Lock()
			defer mu.Unlock()
			answer.Notices = append(answer.Notices, text)
		},
	})
	defer session.Close()
	limit := min(cmp.Or(s.cfg.Limits.ResultBytes, maxAnswerBytes), maxAnswerBytes)
	if len(args) == 0 {
		for rows, err := range session.Script(ctx, sql) {
			if err == nil {
				err = answer.add(rows, limit)
			}
			if err != nil {
				return answer, err
			}
		}
		return answer, nil
	}
	prepared, err := session.Prepare(ctx, sql, nil)
	if err != nil {
		return answer, err
	}
	if len(prepared.Params) != len(args) {
		return answer, fault.New(fault.InvalidParameter, "the statement takes %d parameters, and was given %d", len(prepared.Params), len(args)).
			WithHint("Give one for each of $1, $2 and so on.")
	}
	rows, err := session.Execute(ctx, prepared, args)
	if err != nil {
		return answer, err
	}
	defer rows.Close()
	return answer, answer.add(rows, limit)
}

// add reads a result to its end, unless the answer's rows come to more than limit bytes.
func (a *answerBody) add(rows *result.Rows, limit int64) error {
	room := limit
	for _, earlier := range a.Results {
		room -= int64(len(earlier.Rows))
	}
	body := resultBody{Command: rows.Tag(), Columns: describeColumns(rows.Fields())}
	var text []byte
	for {
		b, err := rows.NextBatch()
		if err != nil {
			return err
		}
		if b == nil {
			body.Rows = slices.Concat([]byte("["), text, []byte("]"))
			a.Results = append(a.Results, body)
			return nil
		}
		body.RowCount += b.Len
		if text = output.AppendJSONRows(text, b); int64(len(text)) > room {
			return rows.Fail(fault.New(fault.LimitExceeded, "the rows come to more than the %d bytes that a response may hold", limit).
				WithHint("Add a LIMIT, select fewer columns, or use the SQL port."))
		}
	}
}
