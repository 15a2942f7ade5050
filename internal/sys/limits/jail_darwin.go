package limits

// JailOf returns nil: macOS does not tell whether a process is in a sandbox.
func JailOf(*Limits) Jail { return nil }
