package protocol

import "errors"

// Look is for a sandbox, which macOS does not have.
func Look(string) (seen Mount, isMount bool, err error) { return seen, false, errors.ErrUnsupported }
