package cron

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// sleepUntil leaves it to the kernel to watch the wall clock. Go's timers stand
// still while the machine is suspended, and miss a step of the clock.
func (wallClock) sleepUntil(ctx context.Context, at time.Time) error {
	fd, err := unix.TimerfdCreate(unix.CLOCK_REALTIME, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("timerfd_create", err)
	}
	timer := os.NewFile(uintptr(fd), "timer")
	defer timer.Close()
	alarm := unix.ItimerSpec{Value: unix.NsecToTimespec(at.UnixNano())}
	if err := unix.TimerfdSettime(fd, unix.TFD_TIMER_ABSTIME, &alarm, nil); err != nil {
		return os.NewSyscallError("timerfd_settime", err)
	}
	defer context.AfterFunc(ctx, func() { timer.Close() })()
	if _, err := timer.Read(make([]byte, 8)); ctx.Err() == nil {
		return err
	}
	return nil
}
