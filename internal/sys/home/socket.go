package home

import "path/filepath"

// maxSocketPath fits sun_path on both Linux (108 bytes) and macOS (104).
const maxSocketPath = 103

// SocketAddress returns a name for the socket at path that is short enough to
// bind or dial. Any process of this user can use it until release is called.
func SocketAddress(path string) (address string, release func(), err error) {
	if len(path) <= maxSocketPath {
		return path, func() {}, nil
	}
	dir, release, err := shortcut(filepath.Dir(path))
	return filepath.Join(dir, filepath.Base(path)), release, err
}
