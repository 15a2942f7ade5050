package peek

import "golang.org/x/sys/unix"

const canPeekPipes = true

// peekPipe has the kernel copy the start of a pipe into another one, and reads that.
func peekPipe(fd int, buffer []byte) (int, error) {
	var scratch [2]int
	if err := unix.Pipe2(scratch[:], unix.O_CLOEXEC); err != nil {
		return 0, err
	}
	defer unix.Close(scratch[0])
	defer unix.Close(scratch[1])
	copied, err := unix.Tee(fd, scratch[1], len(buffer), unix.SPLICE_F_NONBLOCK)
	if err != nil || copied == 0 {
		return 0, err
	}
	return unix.Read(scratch[0], buffer[:copied])
}
