package crash

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/mvd/mvd/internal/testenv"
)

// A child may hand its file calls to the test, with a seccomp filter that it puts on
// itself. That reaches SQLite and DuckDB as it does Go, and needs no hook in mvd.

// interceptSocket names the variable that gives a child the socket on which to send its filter's listener.
const interceptSocket = "MVD_CRASH_INTERCEPT"

type op string

const (
	opOpen     op = "open"
	opRead     op = "read"
	opWrite    op = "write"
	opSync     op = "sync"
	opTruncate op = "truncate"
	opAllocate op = "allocate"
	opMap      op = "map"
	opLock     op = "lock"
	opMkdir    op = "mkdir"
	opRename   op = "rename"
	opUnlink   op = "unlink"
	opSleep    op = "sleep" // of C code; it has no file
)

// The system calls of x86-64 that newer processors lack, and which its C library uses.
const oldRename, oldMkdir, oldRmdir, oldUnlink = 82, 83, 84, 87

func interceptedCalls() map[int32]op {
	calls := map[int32]op{
		unix.SYS_OPENAT: opOpen, unix.SYS_READ: opRead, unix.SYS_PREAD64: opRead, unix.SYS_GETDENTS64: opRead,
		unix.SYS_WRITE: opWrite, unix.SYS_PWRITE64: opWrite, unix.SYS_FSYNC: opSync, unix.SYS_FDATASYNC: opSync,
		unix.SYS_FTRUNCATE: opTruncate, unix.SYS_FALLOCATE: opAllocate, unix.SYS_MMAP: opMap,
		unix.SYS_FCNTL: opLock, unix.SYS_FLOCK: opLock, unix.SYS_MKDIRAT: opMkdir, unix.SYS_UNLINKAT: opUnlink,
		unix.SYS_RENAMEAT: opRename, unix.SYS_RENAMEAT2: opRename, unix.SYS_CLOCK_NANOSLEEP: opSleep,
	}
	if runtime.GOARCH == "amd64" {
		calls[oldRename], calls[oldMkdir], calls[oldRmdir], calls[oldUnlink] = opRename, opMkdir, opUnlink, opUnlink
	}
	return calls
}

func init() {
	socket, err := strconv.Atoi(os.Getenv(interceptSocket))
	if err != nil {
		return
	}
	if listener, refusal := installFilter(); refusal != nil {
		err = unix.Sendmsg(socket, []byte(refusal.Error()), nil, nil, 0)
	} else {
		err = errors.Join(unix.Sendmsg(socket, []byte{0}, unix.UnixRights(listener), nil, 0), unix.Close(listener))
	}
	if err != nil {
		panic(err)
	}
}

func installFilter() (listener int, _ error) {
	program := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // the call's number
	for number := range interceptedCalls() {
		program = append(program,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: uint32(number), Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	program = append(program, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	// All threads are filtered, and a signal does not repeat a call that the test has seen.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_TSYNC |
		unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type (
	notification struct {
		id            uint64
		thread, flags uint32
		number        int32
		_             uint32
		_             uint64
		args          [6]uint64
	}
	response struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
)

// call is a file call that the child is waiting in.
type call struct {
	op op
	// path and to are relative to the interceptor's root. path ends in [unnamed] if the file has been removed.
	path, to     string
	flags        int    // of an open
	offset, size int64  // of a write or an allocation; size is also that of a truncation
	opened       string // a path to the file of the call's descriptor
	data         func() []byte
}

const unnamed = " (deleted)"

func (c call) String() string { return fmt.Sprint(c.op, " ", c.path) }

// verdict is a call's fate. The zero value lets it go ahead.
type verdict struct {
	errno   unix.Errno
	skipped bool // the call is not made, and returns value
	value   int64
}

// interceptor is a child whose calls on the files under root are judged, one at a time.
type interceptor struct {
	*child
	root   string
	memory *os.File

	mu    sync.Mutex
	judge func(call) verdict
}

// intercept starts a child on dir, which lies under root. It skips the test where the kernel does not allow that.
func intercept(t *testing.T, root, dir string) *interceptor {
	t.Helper()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET, 0) // the child inherits them
	require.NoError(t, err)
	in := &interceptor{root: root, child: startChild(t, dir, fmt.Sprint(interceptSocket, "=", pair[1]))}
	require.NoError(t, unix.Close(pair[1]))
	text, control := make([]byte, 200), make([]byte, unix.CmsgSpace(4))
	n, controlSize, _, _, err := unix.Recvmsg(pair[0], text, control, unix.MSG_CMSG_CLOEXEC)
	require.NoError(t, errors.Join(err, unix.Close(pair[0])))
	require.NotZero(t, n, "the child has gone")
	if controlSize == 0 {
		testenv.Lacks(t, "this test needs seccomp's user notification (Linux 5.19), and the kernel refuses it: "+string(text[:n]))
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlSize])
	require.NoError(t, err)
	fds, err := unix.ParseUnixRights(&messages[0])
	require.NoError(t, err)
	if in.memory, err = os.Open(fmt.Sprintf("/proc/%d/mem", in.cmd.Process.Pid)); err != nil {
		require.NoError(t, unix.Close(fds[0]))
		testenv.Lacks(t, "this test reads its child's memory, and the kernel refuses that: "+err.Error())
	}
	_ = unix.IoctlSetInt(fds[0], unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP) // it only saves time
	var serving sync.WaitGroup
	serving.Go(func() { in.serve(fds[0]) })
	t.Cleanup(func() {
		in.kill()
		serving.Wait()
		require.NoError(t, errors.Join(unix.Close(fds[0]), in.memory.Close()))
	})
	return in
}

// setJudge returns once the earlier judge has had its last call. With nil, the disk is sound.
func (in *interceptor) setJudge(judge func(call) verdict) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.judge = judge
}

// serve answers calls until the child has gone.
func (in *interceptor) serve(listener int) {
	ops := interceptedCalls()
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); err != nil {
			continue // a signal
		} else if ready[0].Revents&unix.POLLHUP != 0 {
			return
		}
		var n notification
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&n))); errno != 0 {
			continue // the call was interrupted
		}
		v := in.decide(ops[n.number], &n)
		r := response{id: n.id, value: v.value, errno: -int32(v.errno)}
		if v == (verdict{}) {
			r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		}
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&r))) // the child may have gone
	}
}

func (in *interceptor) decide(o op, n *notification) (v verdict) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.judge != nil {
		if o == opSleep {
			return verdict{skipped: true} // SQLite would wait half a minute for a lock that fails
		}
		if c, ours := in.decode(o, n); ours {
			v = in.judge(c)
		}
	}
	// A sync is over once it has been judged, and the real disk is spared it.
	v.skipped = v.skipped || o == opSync
	return v
}

// decode reports false for a call that concerns no file under the root, or that cannot fail.
func (in *interceptor) decode(o op, n *notification) (c call, ours bool) {
	c, args := call{op: o}, n.args
	descriptor := func(fd uint64) string {
		c.opened = fmt.Sprintf("/proc/%d/fd/%d", n.thread, int32(fd))
		path, _ := os.Readlink(c.opened) // "" for none
		return path
	}
	named := func(address uint64) string {
		path, _, _ := bytes.Cut(in.peek(address, 1024), []byte{0})
		return string(path)
	}
	at := func(fd, address uint64) string {
		if path := named(address); filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(descriptor(fd), named(address))
	}
	switch n.number {
	case unix.SYS_OPENAT, unix.SYS_MKDIRAT, unix.SYS_UNLINKAT:
		c.path, c.flags = at(args[0], args[1]), int(args[2])
	case unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2:
		c.path, c.to = at(args[0], args[1]), at(args[2], args[3])
	case unix.SYS_MMAP:
		c.path = descriptor(args[4])
	case unix.SYS_WRITE, unix.SYS_PWRITE64:
		c.path, c.size, c.offset = descriptor(args[0]), int64(args[2]), int64(args[3])
		c.data = func() []byte { return in.peek(args[1], int(args[2])) }
		if n.number == unix.SYS_WRITE {
			c.offset = sizeOf(c.opened) // mvd never seeks
		}
	case unix.SYS_FTRUNCATE:
		c.path, c.size = descriptor(args[0]), int64(args[1])
	case unix.SYS_FALLOCATE:
		c.path, c.offset, c.size = descriptor(args[0]), int64(args[2]), int64(args[3])
	case unix.SYS_FLOCK:
		if args[1] != unix.LOCK_UN {
			c.path = descriptor(args[0])
		}
	case unix.SYS_FCNTL:
		if (args[1] == unix.F_SETLK || args[1] == unix.F_OFD_SETLK) && !bytes.Equal(in.peek(args[2], 1), []byte{unix.F_UNLCK}) {
			c.path = descriptor(args[0])
		}
	case unix.SYS_READ, unix.SYS_PREAD64, unix.SYS_GETDENTS64, unix.SYS_FSYNC, unix.SYS_FDATASYNC:
		c.path = descriptor(args[0])
	default:
		if c.path = named(args[0]); o == opRename {
			c.to = named(args[1])
		}
	}
	ours = strings.HasPrefix(c.path+"/", in.root+"/")
	c.path, c.to = filepath.Clean("."+strings.TrimPrefix(c.path, in.root)), filepath.Clean("."+strings.TrimPrefix(c.to, in.root))
	return c, ours
}

// peek returns bytes of the child's memory: fewer than size, if a mapping ends first.
func (in *interceptor) peek(address uint64, size int) []byte {
	data := make([]byte, size)
	n, _ := in.memory.ReadAt(data, int64(address))
	return data[:n]
}

// sizeOf returns 0 for a file that is missing.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}
