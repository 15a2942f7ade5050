package self

import (
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestSealingReachesAnInheritedDescriptor(t *testing.T) {
	inherited, err := syscall.Open(os.DevNull, syscall.O_RDONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(inherited)
	if err := SealDescriptors(); err != nil {
		t.Fatal(err)
	}
	for fd, want := range map[int]int{inherited: unix.FD_CLOEXEC, syscall.Stderr: 0} {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if err != nil || flags != want {
			t.Errorf("descriptor %d has the flags %d (%v), want %d", fd, flags, err, want)
		}
	}
}
