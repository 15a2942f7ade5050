package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
)

// errDamaged marks damage that SQLite does not report as such.
var errDamaged = errors.New("it is malformed")

// header is the start of a database, as SQLite's file format lays it out.
type header struct {
	Magic       [16]byte
	_           [5]byte
	Fractions   [3]byte
	_           [36]byte
	UserVersion int32
	_           [8]byte
	Reserved    [20]byte
}

// inspect returns the format that the main file has, and whether a log may hold
// a later one. SQLite cannot be asked: it makes files beside a database that it
// only reads, overlooks a ruined file whose first page is in the log, and deletes
// the log of an emptied one. No connection may be open, or this would drop its locks.
func inspect(path string) (version int, logged bool, err error) {
	log, err := os.Stat(path + "-wal")
	logged = err == nil && log.Size() > 0
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, nil
	} else if err != nil {
		return 0, false, err
	}
	defer file.Close()
	var h header
	switch err := binary.Read(file, binary.BigEndian, &h); {
	case errors.Is(err, io.EOF) && !logged:
		return 0, false, nil
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return 0, false, fmt.Errorf("%w: the file is cut short", errDamaged)
	case err != nil:
		return 0, false, err
	case !strings.HasPrefix(string(h.Magic[:]), "SQLite format 3"),
		h.Fractions != [3]byte{64, 32, 32},
		h.Reserved != [20]byte{}:
		return 0, false, fmt.Errorf("%w: its header is not SQLite's", errDamaged)
	}
	return int(h.UserVersion), logged, nil
}
