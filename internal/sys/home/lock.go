package home

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// Lock is the path of a lock file.
type Lock string

// Take takes the lock, or returns ErrLocked. It is held until every copy of the descriptor is closed.
func (l Lock) Take() (*os.File, error) {
	file, err := os.OpenFile(string(l), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	// A shared lock is only somebody in Held, who is gone in a moment.
	const attempts = 1000
	for range attempts {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) || l.Held() {
			break
		}
		time.Sleep(time.Millisecond)
	}
	if err == nil {
		return file, nil
	}
	file.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, ErrLocked
	}
	return nil, fmt.Errorf("cannot lock %s: %w", string(l), err)
}

// Held reports whether somebody has taken the lock. It creates nothing.
func (l Lock) Held() bool {
	file, err := os.Open(string(l))
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
