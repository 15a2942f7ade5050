package inside

import "errors"

// Look is for a sandbox, which macOS does not have.
func Look(string) (File, error) { return File{}, errors.ErrUnsupported }
