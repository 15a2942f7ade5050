package console

import (
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover/drover/internal/api/wire"
)

const (
	// LinkLife is how long a link waits to be opened.
	LinkLife = 10 * time.Minute
	// reloadTime is how long a page that has left may take to come back.
	reloadTime = time.Minute
	// maxPasses is far above the tabs of one person. Past it, the oldest is dropped.
	maxPasses = 256
)

// passes are the secrets that let a browser in. None is a cookie, which would go to
// every port of the host, and so to any server that a command starts.
//
// A page keeps its pass in memory, because commands can read a browser's files. It stores the
// pass only to get over a reload, and says so: the pass is then good for one more sign-in.
type passes struct {
	mu   sync.Mutex
	held []pass
}

type pass struct {
	hash [sha256.Size]byte
	// expires is set for a pass that is good only for signing in.
	expires time.Time
}

// secret is a new pass, as a page gets it.
type secret struct {
	Pass string `json:"pass"`
}

func (p *passes) issue(expires time.Time) string {
	text := rand.Text()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = slices.DeleteFunc(p.held, pass.hasExpired)
	p.held = append(p.held[max(len(p.held)+1-maxPasses, 0):], pass{sha256.Sum256([]byte(text)), expires})
	return text
}

func (p pass) hasExpired() bool { return !p.expires.IsZero() && time.Now().After(p.expires) }

func (p *passes) invite() string { return p.issue(time.Now().Add(LinkLife)) }

// withPass calls use with the pass that a request carries, and reports whether there is one and use accepts it.
func (p *passes) withPass(r *http.Request, use func(*pass) bool) bool {
	hash := sha256.Sum256([]byte(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")))
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.held, func(held pass) bool { return held.hash == hash && !held.hasExpired() })
	return i >= 0 && use(&p.held[i])
}

// signIn trades any pass for a new one.
func (p *passes) signIn(w http.ResponseWriter, r *http.Request) {
	useUp := func(old *pass) bool {
		old.expires = time.Unix(0, 0)
		return true
	}
	if !p.withPass(r, useUp) {
		refuse(w, wire.Refuse(wire.Unauthenticated, "this link has been used, or has expired"))
		return
	}
	reply(w, http.StatusOK, secret{p.issue(time.Time{})})
}

// required admits only a page that is signed in.
func (p *passes) required(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !p.withPass(r, func(held *pass) bool { return held.expires.IsZero() }) {
			refuse(w, wire.Refuse(wire.Unauthenticated, "sign in with a link from drover ui"))
			return
		}
		next(w, r)
	}
}

// inviteTab gives a page a pass with which another tab can sign in.
func (p *passes) inviteTab(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, secret{p.issue(time.Now().Add(reloadTime))})
}

// leave is called by a page that unloads. Its pass is then good only for signing in after a reload.
func (p *passes) leave(w http.ResponseWriter, r *http.Request) {
	p.withPass(r, func(held *pass) bool {
		held.expires = time.Now().Add(reloadTime)
		return true
	})
	reply(w, http.StatusOK, wire.None{})
}
