package codex

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/internal/keeper/jobdir"
)

// metadataFolders are kept read-only by Codex in each writable folder, even if they do not exist.
var metadataFolders = []string{".git", ".codex", ".agents", ".aws"}

// profile is Codex's permission profile.
type profile struct {
	Type       string `json:"type"`
	FileSystem struct {
		Type    string  `json:"type"`
		Entries []entry `json:"entries"`
		// GlobDepth is not used: it only makes Codex deny less.
		GlobDepth int `json:"glob_scan_max_depth"`
	} `json:"file_system"`
	Network string `json:"network"`
}

type entry struct {
	Path struct {
		Type    string `json:"type"`
		Path    string `json:"path"`
		Pattern string `json:"pattern"`
		Value   struct {
			Kind string `json:"kind"`
		} `json:"value"`
	} `json:"path"`
	Access string `json:"access"`
	// WhenMissing is not used: it concerns only the folders that are protected anyway.
	WhenMissing string `json:"missing_path_behavior"`
}

// Limits returns what the call's profile allows a command in a workspace.
// A profile that drover's own sandbox cannot express is kept whole, for Codex's to enforce.
func (c Call) Limits(workspace string) jobdir.Rights {
	var p profile
	if err := json.Unmarshal([]byte(c.Profile), &p); err != nil {
		return refused(fmt.Errorf("cannot read Codex's permission profile: %w", err))
	}
	if p.Type == "disabled" || p.Type == "external" { // Codex confines nothing
		return jobdir.Rights{}
	}
	layers, err := readLayers(c.Origin)
	if err != nil {
		return refused(err)
	}
	network := p.Network == "enabled" && !slices.ContainsFunc(layers, layer.filtersNetwork)
	if p.Type == "managed" && p.FileSystem.Type == "unrestricted" && network {
		return jobdir.Rights{}
	}
	limits, ok := translate(c.Profile, workspace)
	if !ok {
		limits = jobdir.Rights{ReadOnly: true, CodexProfile: c.Profile}
	}
	limits.Confined = true
	limits.Declared = true
	limits.Network = network
	return limits
}

func refused(cause error) jobdir.Rights {
	return jobdir.Rights{Confined: true, Declared: true, ReadOnly: true, Unenforceable: cause.Error()}
}

// translate turns a profile's paths into rights. It fails on whatever it does not know, which may be a limit.
func translate(text, workspace string) (limits jobdir.Rights, ok bool) {
	var p profile
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&p) != nil || p.Type != "managed" || p.FileSystem.Type != "restricted" {
		return limits, false
	}
	readsRoot := false
	for _, e := range p.FileSystem.Entries {
		path, kind := filepath.Clean(e.Path.Path), e.Path.Value.Kind
		denied := e.Access == "deny" || e.Access == "none"
		switch {
		case (kind == "root" || path == "/") && e.Access == "read":
			readsRoot = true
		case kind == "minimal" && e.Access == "read": // the root includes it
		case kind == "slash_tmp", path == "/tmp": // a command has its own
		case kind == "tmpdir" && !denied:
		case e.Path.Type == "glob_pattern" && denied && filepath.IsAbs(e.Path.Pattern) &&
			!strings.Contains(e.Path.Pattern, "{"):
			limits.HiddenGlobs = append(limits.HiddenGlobs, e.Path.Pattern)
		case e.Path.Type != "path" || !filepath.IsAbs(path) || path == "/":
			return limits, false
		case denied:
			limits.Hidden = append(limits.Hidden, path)
			limits.Protected = append(limits.Protected, path)
		case e.Access == "read":
			limits.Protected = append(limits.Protected, path)
		case e.Access == "write":
			limits.Writable = append(limits.Writable, path)
		default:
			return limits, false
		}
	}
	for _, root := range limits.Writable {
		for _, name := range metadataFolders {
			if path := filepath.Join(root, name); !slices.Contains(limits.Writable, path) {
				limits.Protected = append(limits.Protected, path)
			}
		}
	}
	decides := nearest(workspace, slices.Concat(limits.Protected, limits.Writable))
	limits.ReadOnly = decides == "" || slices.Contains(limits.Protected, decides)
	limits.Writable = slices.DeleteFunc(limits.Writable, func(path string) bool { return path == workspace })
	for _, paths := range []*[]string{&limits.Writable, &limits.Protected, &limits.Hidden} {
		*paths = slices.Compact(slices.Sorted(slices.Values(*paths)))
	}
	return limits, readsRoot && !slices.Contains(limits.Hidden, decides)
}

// nearest returns the deepest of the paths that is dir or lies above it, or "".
func nearest(dir string, paths []string) string {
	for ; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		if slices.Contains(paths, dir) {
			return dir
		}
	}
	return ""
}
