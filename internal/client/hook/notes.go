package hook

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/drover/drover/internal/sys/home"
)

// Notes is the folder in which the hook tells one Claude Code's `drover mcp` who makes each call.
//
// The call's arguments are a poor place for that. When several hooks change them, the last to finish wins,
// so either drover would lose the caller, or a hook of the user's would lose its change.
type Notes string

func notesOf(dir home.Dir, clientPID int) Notes {
	return Notes(filepath.Join(dir.Hooks(), strconv.Itoa(clientPID)))
}

// OpenNotes makes the folder of a Claude Code, which tells its hook that a server reads notes.
// It also removes the folders that killed servers have left.
func OpenNotes(dir home.Dir, clientPID int) (Notes, error) {
	err := dir.Create()
	if err != nil {
		return "", err
	}
	entries, _ := os.ReadDir(dir.Hooks()) // without the folder there is nothing to remove
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err == nil && syscall.Kill(pid, 0) == syscall.ESRCH {
			notesOf(dir, pid).Close()
		}
	}
	notes := notesOf(dir, clientPID)
	return notes, os.MkdirAll(string(notes), 0o700)
}

// Close removes the folder, with the notes of calls that were denied and so never arrived.
func (n Notes) Close() {
	_ = os.RemoveAll(string(n)) // the next server tries again
}

func (n Notes) path(toolUseID string) string {
	sum := sha256.Sum256([]byte(toolUseID))
	return filepath.Join(string(n), hex.EncodeToString(sum[:16]))
}

// write fails if no server has made the folder.
func (n Notes) write(toolUseID string, caller json.RawMessage) error {
	return os.WriteFile(n.path(toolUseID), caller, 0o600)
}

// Read returns the _caller of a call, or nil if the hook has left none.
func (n Notes) Read(toolUseID string) json.RawMessage {
	caller, err := os.ReadFile(n.path(toolUseID))
	if err != nil || !json.Valid(caller) { // the hook could not write it, and has put it in the arguments
		return nil
	}
	return caller
}

// Remove removes the note of a call that has been answered.
func (n Notes) Remove(toolUseID string) {
	_ = os.Remove(n.path(toolUseID)) // Close removes what is left
}
