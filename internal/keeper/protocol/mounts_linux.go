package protocol

import "golang.org/x/sys/unix"

// Look returns what is at a path now, which may have no symbolic link in it.
func Look(path string) (seen Mount, isMount bool, err error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return seen, false, err
	}
	defer unix.Close(fd)
	var file unix.Statx_t
	if err := unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO, &file); err != nil {
		return seen, false, err
	}
	var system unix.Statfs_t
	err = unix.Fstatfs(fd, &system)
	seen = Mount{Path: []byte(path), Device: unix.Mkdev(file.Dev_major, file.Dev_minor), Inode: file.Ino, ReadOnly: system.Flags&unix.ST_RDONLY != 0}
	return seen, file.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0, err
}
