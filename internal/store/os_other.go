//go:build !linux

package store

import "os"

const mapPopulated = 0

// setOpeningLock is F_OFD_SETLK on macOS.
const setOpeningLock = 90

func startWriteback(*os.File, int64, int) {}

func bypassCache(*os.File, bool) {}
