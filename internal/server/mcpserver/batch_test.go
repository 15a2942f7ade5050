package mcpserver

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

func TestABatchIsAnsweredInOneArray(t *testing.T) {
	const (
		greeting = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":%q}}` + "\n"
		cancel   = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}`
		calls    = `[{"jsonrpc":"2.0","id":1,"method":"ping"},{"jsonrpc":"2.0","id":2,"method":"ping"},7,` +
			cancel + `,{"jsonrpc":"2.0","id":3,"method":"ping"}]` + "\n"
		end = `{"jsonrpc":"2.0","method":"end"}` + "\n"
	)
	// serve answers every call but the greeting, and returns the output and the ids that count as delivered.
	serve := func(version, input string) (string, []any) {
		var out strings.Builder
		var delivered []any
		c := newConnection(strings.NewReader(fmt.Sprintf(greeting, version)+input+end), &out)
		verdicts := make(chan any, 8)
		for {
			message, err := c.Read(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			request := message.(*jsonrpc.Request)
			if request.Method == "end" {
				break
			}
			if request.Method != "ping" {
				continue
			}
			c.afterResponse(c.byID[request.ID].extra, func(ok bool) {
				if ok {
					verdicts <- request.ID.Raw()
				}
			})
			if err := c.Write(t.Context(), &jsonrpc.Response{ID: request.ID, Result: []byte("{}")}); err != nil {
				t.Fatal(err)
			}
		}
		c.receipts.Wait()
		close(verdicts)
		for id := range verdicts {
			delivered = append(delivered, id)
		}
		return out.String(), delivered
	}

	out, delivered := serve(batchVersion, calls+"["+cancel+"]\n")
	const results = `}},{"jsonrpc":"2.0","id":1,"result":{}},{"jsonrpc":"2.0","id":3,"result":{}}]` + "\n"
	if !strings.HasPrefix(out, `[{"jsonrpc":"2.0","id":null,"error":{"code":-32600`) || !strings.HasSuffix(out, results) {
		t.Errorf("the output is %s", out)
	}
	if len(delivered) != 2 || slices.Contains(delivered, any(int64(2))) {
		t.Errorf("%v count as delivered", delivered)
	}
	for _, c := range []struct{ version, input, want string }{
		{"2025-06-18", calls, "only MCP 2025-03-26 has batches"},
		{batchVersion, "[]\n", "from 1 to 4096"},
		{batchVersion, "[" + strings.Repeat("1,", 4096) + "1]\n", "from 1 to 4096"},
		{batchVersion, "[{\n", "-32700"},
	} {
		out, _ := serve(c.version, c.input)
		if !strings.HasPrefix(out, "{") || !strings.Contains(out, c.want) {
			t.Errorf("%.40q gives %.200s", c.input, out)
		}
	}
}
