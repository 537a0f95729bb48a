package pgserver

import (
	"bytes"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/access"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/fuzztest"
)

// recording is a socket whose client has said all that it will, and takes any answer.
type recording struct {
	net.Conn
	said   io.Reader
	answer bytes.Buffer
}

func (r *recording) Read(p []byte) (int, error)       { return r.said.Read(p) }
func (r *recording) Write(p []byte) (int, error)      { return r.answer.Write(p) }
func (r *recording) Close() error                     { return nil }
func (r *recording) RemoteAddr() net.Addr             { return &net.UnixAddr{} }
func (r *recording) SetReadDeadline(time.Time) error  { return nil }
func (r *recording) SetWriteDeadline(time.Time) error { return nil }

// replay serves one connection, and returns the answer. It fails on an internal error or a broken stream.
func replay(t *testing.T, users *access.Users, said []byte) (answer string) {
	var log strings.Builder
	s := New(Config{Engine: shared.Engine, Users: users, Log: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}))})
	socket := &recording{said: bytes.NewReader(said)}
	_ = fuzztest.Decode(t, len(said), func() error {
		newConn(s, socket).serve()
		return nil
	})
	require.Empty(t, log.String())
	require.Zero(t, s.Connections())

	// An N that a length does not follow is the refusal to encrypt.
	answer = socket.answer.String()
	for len(answer) > 0 && answer[0] == 'N' && !strings.HasPrefix(answer, "N\x00") {
		answer = answer[1:]
	}
	client := pgproto3.NewFrontend(strings.NewReader(answer), io.Discard)
	for read := 0; read < len(answer); {
		m, err := client.Receive()
		require.NoError(t, err)
		if e, ok := m.(*pgproto3.ErrorResponse); ok {
			require.NotEqual(t, string(fault.Internal), e.Code, e.Message)
		}
		read += 1 + int(binary.BigEndian.Uint32([]byte(answer[read+1:read+5])))
	}
	return answer
}

func encoded(t testing.TB, messages ...pgproto3.FrontendMessage) (data []byte) {
	for _, m := range messages {
		var err error
		data, err = m.Encode(data)
		require.NoError(t, err)
	}
	return data
}

func anyone(t testing.TB) *access.Users {
	users, err := access.New()
	require.NoError(t, err)
	return users
}

var wrongProof = []pgproto3.FrontendMessage{
	&pgproto3.SASLInitialResponse{AuthMechanism: scramPlain, Data: []byte("n,,n=,r=nonce")}, &pgproto3.SASLResponse{Data: []byte("c=biws,r=nonce,p=cHJvb2Y=")},
}

// FuzzStartup covers a connection from its first byte, with and without passwords.
func FuzzStartup(f *testing.F) {
	users := map[bool]*access.Users{false: anyone(f), true: accounts(f)}
	greeting := &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion32, Parameters: map[string]string{
		"user": "reader", "database": "mvd", "options": "-c TimeZone=UTC", "DateStyle": "ISO", "_pq_.x": "1"}}
	for _, messages := range [][]pgproto3.FrontendMessage{
		{&pgproto3.CancelRequest{ProcessID: 1, SecretKey: []byte("four")}},
		{&pgproto3.GSSEncRequest{}, &pgproto3.SSLRequest{}, hello(pgproto3.ProtocolVersion30), &pgproto3.Terminate{}},
		{greeting, wrongProof[0], wrongProof[1]},
	} {
		f.Add(encoded(f, messages...), false)
		f.Add(encoded(f, messages...), true)
	}
	f.Fuzz(func(t *testing.T, said []byte, passwords bool) {
		answer := replay(t, users[passwords], said)
		if passwords {
			require.NotContains(t, answer, "R\x00\x00\x00\x08\x00\x00\x00\x00", "a client was let in without the password")
		}
	})
}

// withParameter runs a statement on a binary parameter, in the extended protocol.
func withParameter(t testing.TB, oid uint32, value string) []byte {
	return encoded(t, &pgproto3.Parse{Name: "s", Query: "SELECT $1", ParameterOIDs: []uint32{oid}}, &pgproto3.Describe{ObjectType: 'S', Name: "s"},
		&pgproto3.Bind{PreparedStatement: "s", ParameterFormatCodes: []int16{1}, Parameters: [][]byte{[]byte(value)}, ResultFormatCodes: []int16{1}},
		&pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{MaxRows: 1}, &pgproto3.Flush{}, &pgproto3.Close{ObjectType: 'S', Name: "s"}, synchronize)
}

var binaryParameters = map[uint32]string{
	pgtype.Int4OID: "four", pgtype.TimestamptzOID: "\x00\x008bytes", pgtype.IntervalOID: "\x00\x00\x00\x00four\x00\x00\x00\x01\x00\x00\x00\x02", pgtype.ByteaOID: "\xff",
	pgtype.NumericOID:   "\x00\x01\x00\x00\x00\x00\x00\x02\x00\x07",
	pgtype.TextArrayOID: "\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x19\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x01x",
}

// FuzzSession covers the messages of a client that has been let in.
func FuzzSession(f *testing.F) {
	for raw := range malformed {
		f.Add([]byte(raw))
	}
	for oid, value := range binaryParameters {
		f.Add(withParameter(f, oid, value))
	}
	f.Add(encoded(f, query("BEGIN"), &pgproto3.Parse{Query: ordered}, bind, &pgproto3.Execute{MaxRows: 2}, execute, synchronize,
		&pgproto3.FunctionCall{Arguments: [][]byte{nil}}, &pgproto3.CopyDone{}, query("ROLLBACK")))
	users, greeting := anyone(f), encoded(f, hello(pgproto3.ProtocolVersion30))
	f.Fuzz(func(t *testing.T, said []byte) { replay(t, users, slices.Concat(greeting, said)) })
}

func TestFuzzSeedsReachTheirEnds(t *testing.T) {
	greeting := encoded(t, hello(pgproto3.ProtocolVersion30))
	for oid, value := range binaryParameters {
		// The client's going would stop a statement that was slow.
		c := serve(t, Config{}).open()
		c.write(string(withParameter(t, oid, value)))
		require.NotContains(t, c.answer(), "ERROR", oid)
	}
	require.Contains(t, replay(t, anyone(t), append(greeting, "Q\x00\x00\x00\x05x"...)), "malformed")
	require.Contains(t, replay(t, accounts(t), slices.Concat(greeting, encoded(t, wrongProof...))), "password authentication failed")
}
