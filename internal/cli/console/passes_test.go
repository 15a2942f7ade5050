package console

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func call(handler http.HandlerFunc, pass string) (succeeded bool) {
	request, response := httptest.NewRequest(http.MethodPost, "/", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+pass)
	handler(response, request)
	return response.Code == http.StatusOK
}

func TestLimitsOnSigningIn(t *testing.T) {
	for name, c := range map[string]struct {
		last int
		pass func(p *passes, n int) string
	}{
		"seconds before a link is opened": {600, func(p *passes, n int) string {
			defer time.Sleep(time.Duration(n) * time.Second)
			return p.invite()
		}},
		"seconds of a reload": {60, func(p *passes, n int) string {
			pass := p.issue(time.Time{})
			call(p.leave, pass)
			time.Sleep(time.Duration(n) * time.Second)
			return pass
		}},
		"links and tabs": {256, func(p *passes, n int) string {
			oldest := p.invite()
			for range n - 1 {
				p.invite()
			}
			return oldest
		}},
	} {
		synctest.Test(t, func(t *testing.T) {
			for _, n := range []int{c.last, c.last + 1} {
				var p passes
				if admitted := call(p.signIn, c.pass(&p, n)); admitted != (n == c.last) {
					t.Errorf("after %d %s, admitted is %t", n, name, admitted)
				}
			}
		})
	}
}
