package mcpserver

import (
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/drover/drover/internal/testing/testenv"
)

func TestLimitsOfAConnection(t *testing.T) {
	testenv.Slow(t, "its inputs are large")
	const ping = `{"jsonrpc":"2.0","id":%d,"method":"ping"}` + "\n"
	for last, input := range map[int]func(int) string{
		32 << 20: func(bytes int) string {
			return strings.Repeat(" ", bytes-len(fmt.Sprintf(ping, 1))) + fmt.Sprintf(ping, 1)
		},
		4096: func(calls int) string {
			var lines strings.Builder
			for id := range calls {
				fmt.Fprintf(&lines, ping, id)
			}
			return lines.String()
		},
	} {
		for _, n := range []int{last, last + 1} {
			// Reading stops at this notification: the end of input would wait for answers.
			const end = `{"jsonrpc":"2.0","method":"end"}` + "\n"
			var rejections strings.Builder
			c := newConnection(strings.NewReader(input(n)+end), &rejections)
			for {
				message, err := c.Read(t.Context())
				if err != nil {
					t.Fatal(err)
				} else if !message.(*jsonrpc.Request).IsCall() {
					break
				}
			}
			if got := strings.Count(rejections.String(), `"error"`); got != n-last {
				t.Errorf("%d gives %q", n, rejections.String())
			}
		}
	}
}
