package mcpserver

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/approvals/policy"
	"github.com/drover/drover/internal/command/shell"
)

// rootsTimeout is far above what a client takes to list its folders.
const rootsTimeout = 5 * time.Second

// Workspace returns the folder that a client has named on the command line. It is "" if the
// client has no folder open, and so has left a variable such as ${workspaceFolder} unexpanded.
func Workspace(named string, caller wire.Caller) string {
	if named == "" || strings.HasPrefix(named, "${") {
		return ""
	}
	if rest, inHome := strings.CutPrefix(named+"/", "~/"); inHome {
		env := shell.Env(caller.Env)
		return filepath.Join(env.Get("HOME"), rest)
	}
	if filepath.IsAbs(named) {
		return filepath.Clean(named)
	}
	return filepath.Join(caller.Dir, named)
}

// workspace finds the folder that a client works in. Some clients start their
// servers elsewhere, such as in the home folder, and name the project as a root.
type workspace struct {
	// current is false until the client has been asked, and again once its roots have changed.
	current atomic.Bool

	mu  sync.Mutex
	dir string
}

func (w *workspace) rootsChanged(context.Context, *mcp.RootsListChangedRequest) {
	w.current.Store(false)
}

// folder returns the default folder of a call. started is the one that the server was started in.
func (w *workspace) folder(ctx context.Context, request *mcp.CallToolRequest, started string) string {
	client := request.ClientCapabilities()
	if client == nil || client.RootsV2 == nil { //nolint:staticcheck // see below
		return started
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.current.Swap(true) {
		return w.dir
	}
	// The answer serves later calls too, so this call's cancellation must not cut it short.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rootsTimeout)
	defer cancel()
	w.dir = started
	list, err := request.Session.ListRoots(ctx, nil) //nolint:staticcheck // the protocols that clients speak have roots
	if err == nil {
		w.dir = chooseFolder(list, started)
	}
	return w.dir
}

// chooseFolder returns started if that is within a root, and else the first root that is a folder on this machine.
func chooseFolder(list *mcp.ListRootsResult, started string) string { //nolint:staticcheck // as above
	var folders []string
	for _, root := range list.Roots {
		if root == nil {
			continue
		}
		address, err := url.Parse(root.URI)
		if err != nil || address.Scheme != "file" || !filepath.IsAbs(address.Path) {
			continue
		}
		if address.Host != "" && address.Host != "localhost" {
			continue
		}
		if info, err := os.Stat(address.Path); err != nil || !info.IsDir() {
			continue
		}
		if policy.Inside(address.Path, started) {
			return started
		}
		folders = append(folders, filepath.Clean(address.Path))
	}
	if len(folders) == 0 {
		return started
	}
	return folders[0]
}
