package pgserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/access"
)

func run(t *testing.T, conn *pgx.Conn, sql string) {
	t.Helper()
	_, err := conn.Exec(t.Context(), sql)
	require.NoError(t, err)
}

func number(t *testing.T, conn *pgx.Conn, sql string) (n int) {
	t.Helper()
	require.NoError(t, conn.QueryRow(t.Context(), sql).Scan(&n))
	return n
}

// accounts has an admin and a reader, named so, whose password is "sésame".
func accounts(t testing.TB) *access.Users {
	verifier, err := access.HashPassword("sésame")
	require.NoError(t, err)
	users, err := access.New(access.Account{Name: "admin", Role: access.Admin, Password: verifier}, access.Account{Name: "reader", Role: access.Reader, Password: verifier})
	require.NoError(t, err)
	return users
}

func selfSigned(t *testing.T) *tls.Config {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
}

func TestStartup(t *testing.T) {
	f := serve(t, Config{})
	conn := f.connect("sslmode=prefer application_name=board no_such_setting=1")
	require.Equal(t, "board", conn.PgConn().ParameterStatus("application_name"))
	require.Len(t, conn.PgConn().SecretKey(), 4)
	require.Len(t, f.connect("max_protocol_version=3.2").PgConn().SecretKey(), 32)
	require.Equal(t, 2, f.Connections())

	_, err := f.try("dbname=dev")
	require.Contains(t, refusal(t, "3D000", err).Hint, `"mvd"`)

	c, later := f.dial(), hello(3<<16|9)
	c.send(&pgproto3.GSSEncRequest{})
	var reply [1]byte
	_, err = io.ReadFull(c.socket, reply[:])
	require.NoError(t, err)
	require.EqualValues(t, 'N', reply[0])
	later.Parameters["_pq_.later"] = "on"
	c.send(later)
	require.Regexp(t, `^version 3.2 \[_pq_.later\], AuthenticationOk, .*ready I$`, c.answer())

	f.dial().expect("FATAL 0A000, closed", hello(2<<16))
	f.dial().expect("FATAL 28000, closed", &pgproto3.StartupMessage{ProtocolVersion: 3 << 16, Parameters: map[string]string{"database": "mvd"}})
}

func TestStrangersGetNoAnswer(t *testing.T) {
	f := serve(t, Config{})
	for _, raw := range []string{"POST / HTTP/1.1\r\nHost: localhost\r\n\r\nQ\x00\x00\x00\x0dSELECT 1\x00", "\x00\x01\x00\x00", "\x00\x00\x00\x04"} {
		c := f.dial()
		c.write(raw)
		c.expect("closed")
	}
	serve(t, Config{}, func(d *timeouts) { d.startup = 10 * time.Millisecond }).dial().expect("closed")
}

func TestPasswordsAndRoles(t *testing.T) {
	f := serve(t, Config{Users: accounts(t)})
	_, err := f.try("user=admin password=wrong")
	wrong := refusal(t, "28P01", err)
	_, err = f.try("user=other password=sésame")
	unknown := refusal(t, "28P01", err)
	unknown.Message = strings.Replace(unknown.Message, "other", "admin", 1)
	require.Equal(t, wrong, unknown)

	f.dial().expect("AuthenticationSASL, FATAL 08P01, closed", hello(3<<16), query("SELECT 1"))
	f.dial().expect("AuthenticationSASL, FATAL 08P01, closed", hello(3<<16), &pgproto3.SASLInitialResponse{AuthMechanism: scramPlain, Data: []byte("?")})
	c := f.dial()
	c.send(hello(3 << 16))
	c.write("p\x10\x00\x00\x00")
	c.expect("AuthenticationSASL, FATAL 08P01, closed")
	require.Zero(t, f.Connections())

	admin, reader := f.connect("user=admin password=sésame"), f.connect("user=reader password=sésame")
	require.Equal(t, 15, number(t, reader, "SELECT sum(n) FROM five"))
	var sum int
	require.NoError(t, reader.QueryRow(t.Context(), "SELECT sum(n)::int FROM s.t WHERE n = ANY($1)", []int{2, 5}).Scan(&sum), "the view answers it")
	require.Equal(t, 7, sum)
	for _, sql := range []string{"REFRESH MATERIALIZED VIEW five", "SELECT * FROM s.t FOR TIMESTAMP AS OF '2999-01-01'", "CREATE MATERIALIZED VIEW mine AS SELECT n FROM five", "DROP MATERIALIZED VIEW mine"} {
		_, err := reader.Exec(t.Context(), sql)
		_ = refusal(t, "42501", err)
		_ = refusal(t, "42501", reader.PgConn().ExecParams(t.Context(), sql, nil, nil, nil, nil).Read().Err)
		run(t, admin, sql)
	}
}

func TestTLS(t *testing.T) {
	f := serve(t, Config{Users: accounts(t), TLS: selfSigned(t)})
	for _, settings := range []string{"channel_binding=require", "channel_binding=disable", "channel_binding=require sslnegotiation=direct"} {
		require.Equal(t, 1, number(t, f.connect("user=reader password=sésame sslmode=require "+settings), "SELECT 1"))
	}
	_, err := f.try("user=reader password=sésame")
	require.Contains(t, refusal(t, "28000", err).Hint, "sslmode")
	f.dial().expect("FATAL 08P01, closed", &pgproto3.SSLRequest{}, hello(3<<16))
}

func TestQueriesCannotReachTheHost(t *testing.T) {
	conn, dir := serve(t, Config{}).connect(""), t.TempDir()
	secret, made := filepath.Join(dir, "secret.csv"), filepath.Join(dir, "made")
	require.NoError(t, os.WriteFile(secret, []byte("a\nhidden\n"), 0o600))
	statements := []string{
		"COPY five TO '" + made + "'", "ATTACH '" + made + "'", "EXPORT DATABASE '" + made + "'", "LOAD '" + made + "'",
		"SET enable_external_access = true", "SET lock_configuration = false", "PRAGMA enable_profiling",
	}
	for _, sql := range []string{
		"SELECT * FROM read_csv('" + secret + "')", "SELECT * FROM '" + secret + "'", "SELECT content FROM read_text('" + secret + "')",
		"SELECT (SELECT max(size) FROM read_blob('" + secret + "')) AS x FROM five", "SELECT * FROM glob('" + dir + "/*')",
		"SELECT * FROM query('SELECT 1')", "SELECT * FROM checkpoint()", "SELECT * FROM enable_logging(storage_path = '" + made + "')",
	} {
		statements = append(statements, sql, "CREATE MATERIALIZED VIEW leak AS "+sql)
	}
	for _, sql := range statements {
		_, simple := conn.Exec(t.Context(), sql)
		for _, err := range []error{simple, conn.PgConn().ExecParams(t.Context(), sql, nil, nil, nil, nil).Read().Err} {
			require.ErrorContains(t, err, "SQLSTATE", sql)
			require.NotContains(t, err.Error(), "XX000", sql)
			require.NotContains(t, err.Error(), "hidden", sql)
		}
	}
	require.NoFileExists(t, made)
	require.NoDirExists(t, made)
}
