//go:build !crashpoints

package crashpoint

// Watch does nothing in this build.
func Watch(string) {}

// Reach does nothing in this build.
func Reach(Point) {}
