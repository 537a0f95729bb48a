package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// mapPopulated has a mapping's pages made at once, instead of a fault at a time.
const mapPopulated = unix.MAP_POPULATE

// setOpeningLock takes a lock that belongs to one opening of a file.
const setOpeningLock = unix.F_OFD_SETLK

// startWriteback leaves less for a later sync, which also reports any failure.
func startWriteback(file *os.File, offset int64, size int) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, int64(size), unix.SYNC_FILE_RANGE_WRITE)
}

// bypassCache turns direct writing on or off, where the file system has it.
func bypassCache(file *os.File, on bool) {
	flags := 0
	if on {
		flags = unix.O_DIRECT
	}
	_, _ = unix.FcntlInt(file.Fd(), unix.F_SETFL, flags)
}
