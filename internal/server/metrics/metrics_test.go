package metrics

import "testing"

func TestPage(t *testing.T) {
	var (
		page  Page
		tally Tally
	)
	tally.Count(Labels{"b", "say \"\\\n"})
	tally.Count(Labels{"b", "say \"\\\n"})
	page.Add("calls_total", "Calls.", tally.Samples(Labels{"a", "ok"}), "name", "outcome")
	page.Add("size_bytes", "Size.", One(int64(4<<30)))
	const want = `# HELP calls_total Calls.
# TYPE calls_total counter
calls_total{name="a",outcome="ok"} 0
calls_total{name="b",outcome="say \"\\\n"} 2
# HELP size_bytes Size.
# TYPE size_bytes gauge
size_bytes 4294967296
`
	if page.String() != want {
		t.Errorf("got:\n%s", &page)
	}
}
