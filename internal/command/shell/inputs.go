package shell

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// coarseTick is the longest time in which a file system may give two changes the same stamp.
const coarseTick = 2 * time.Second

// Inputs are the files that a capture depended on, as they were when it ended. Some may not exist.
type Inputs struct {
	files    []inputFile
	patterns []inputPattern
	// unsettled has the files that changed while the capture ran, and so perhaps after it had read them.
	unsettled []string
	// own has the files that changed during two captures in a row. The capture
	// writes them itself, as when a hook keeps a list of visited folders.
	own []string
	// unsure says that the capture may be out of date already.
	unsure bool
}

type inputFile struct {
	path   string
	listed bool // it is a folder whose list of names matters
	stamp  stamp
}

type inputPattern struct {
	pattern string
	matches []string
	folder  stamp // zero unless only the pattern's last part has a wildcard
}

// A stamp differs after any change to a file. That of a missing file is zero.
type stamp struct {
	inode uint64
	size  int64
	// changed is the inode's time, which unlike the modification time cannot be set back.
	changed unix.Timespec
}

// stampOf returns a file's stamp. Unless it is a regular file or a listed folder, only its inode counts.
func stampOf(path string, listed bool) stamp {
	var info unix.Stat_t
	if unix.Stat(path, &info) != nil {
		return stamp{}
	}
	if !listed && info.Mode&unix.S_IFMT != unix.S_IFREG {
		return stamp{inode: info.Ino}
	}
	return stamp{inode: info.Ino, size: info.Size, changed: info.Ctim}
}

// isCoarse reports whether the stamp's file system counts whole seconds.
func (s stamp) isCoarse() bool { return s.changed.Nsec == 0 }

func (s stamp) changedSince(t time.Time) bool {
	if s.isCoarse() {
		t = t.Add(-coarseTick)
	}
	return time.Unix(s.changed.Unix()).After(t)
}

// Inputs works out what a capture that began at that time has read, from what came through its two pipes.
// The inputs of the run before, if there was one, show which files the capture changes itself.
func (c Capture) Inputs(report, trace string, began time.Time, earlier *Inputs) *Inputs {
	if earlier == nil {
		earlier = &Inputs{}
	}
	found := findInputs(c, parseReport(report), trace)
	in := &Inputs{own: slices.Clone(earlier.own), unsure: found.tooMany}
	for pattern := range found.patterns {
		p := watchPattern(pattern)
		in.patterns = append(in.patterns, p)
		isNew := func(path string) bool { return !found.files[path] && stampOf(path, false).changedSince(began) }
		if slices.ContainsFunc(p.matches, isNew) {
			in.unsettled = append(in.unsettled, pattern)
		}
	}
	for path := range found.files {
		file := inputFile{path: path, listed: found.listed[path], stamp: stampOf(path, found.listed[path])}
		isScript := slices.Contains(found.scripts, path)
		isUnsettled := !file.listed && file.stamp.changedSince(began) && !found.written[path]
		if isUnsettled && slices.Contains(earlier.unsettled, path) && !file.stamp.isCoarse() {
			in.own = append(in.own, path)
		}
		isOwn := slices.Contains(in.own, path)
		if isUnsettled && !isOwn {
			in.unsettled = append(in.unsettled, path)
			in.unsure = in.unsure || isScript
		}
		if isScript || !isOwn {
			in.files = append(in.files, file)
		}
	}
	// An unsettled file that is not a script causes only one more capture, since
	// each capture may create a file with a new name.
	in.unsure = in.unsure || len(in.unsettled) > 0 && len(earlier.unsettled) == 0
	return in
}

func watchPattern(pattern string) inputPattern {
	p := inputPattern{pattern: pattern}
	if folder := filepath.Dir(pattern); !isPattern(folder) {
		p.folder = stampOf(folder, true)
	}
	p.matches, _ = filepath.Glob(pattern) // a malformed pattern never matches
	return p
}

// Changed reports whether the capture must run again. It costs about one stat for each input.
func (in *Inputs) Changed() bool {
	return in.unsure ||
		slices.ContainsFunc(in.files, func(f inputFile) bool { return stampOf(f.path, f.listed) != f.stamp }) ||
		slices.ContainsFunc(in.patterns, inputPattern.changed)
}

func (p inputPattern) changed() bool {
	if !p.folder.isCoarse() && stampOf(filepath.Dir(p.pattern), true) == p.folder {
		return false
	}
	matches, _ := filepath.Glob(p.pattern) // a malformed pattern never matches
	return !slices.Equal(matches, p.matches)
}

func isPattern(path string) bool { return strings.ContainsAny(path, "*?") }
