package e2e

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/drover/drover"
)

// benchNode starts a daemon in a fleet, and returns a client for one of its sessions.
func benchNode(b *testing.B, server *natsServer, name, members string) *drover.Client {
	dir := b.TempDir()
	settings := fmt.Appendf(nil, "{fleet: {url: %q, name: %q, workspace: %q, %s}}", server.url(), name, dir, server.login()+members)
	if err := os.WriteFile(filepath.Join(dir, "config.json5"), settings, 0o600); err != nil {
		b.Fatal(err)
	}
	b.Setenv("HOME", dir)
	client, err := drover.Dial(drover.Options{Home: dir, Binary: binary})
	if err == nil {
		_, err = client.Nodes(b.Context())
	}
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		defer client.Close()
		if err := client.StopAll(context.Background()); err != nil {
			b.Error(err)
		}
	})
	return client.As(drover.Caller{Session: testSession, Dir: dir, Env: []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}})
}

// runTrue returns the node that it ran on.
func runTrue(b *testing.B, client *drover.Client, node string) string {
	r, err := client.Exec(b.Context(), drover.Command{Line: "true", Node: node}, drover.ExecOptions{Until: drover.Until{Timeout: patience}})
	if err != nil || r.ExitCode == nil || *r.ExitCode != 0 {
		b.Errorf("true gave %+v, %v", r, err)
		return ""
	}
	return r.Node
}

// BenchmarkFleetTrue alternates between a local and a remote true, and reports their medians.
func BenchmarkFleetTrue(b *testing.B) {
	server := startNATS(b, "")
	laptop := benchNode(b, server, "laptop", "")
	benchNode(b, server, "big", "serve: true")
	times := map[string][]time.Duration{}
	for b.Loop() {
		for _, node := range []string{"", "big", "*"} {
			began := time.Now()
			runTrue(b, laptop, node)
			times[node] = append(times[node], time.Since(began))
		}
	}
	median := func(node string) float64 {
		return slices.Sorted(slices.Values(times[node]))[len(times[node])/2].Seconds() * 1000
	}
	b.ReportMetric(median(""), "local-ms")
	b.ReportMetric(median("big")-median(""), "added-by-name-ms")
	b.ReportMetric(median("*")-median(""), "added-by-selector-ms")
}

// BenchmarkFleetSpread asks for 1,000 commands at once, of 20 nodes with room for two each.
func BenchmarkFleetSpread(b *testing.B) {
	const nodes, commands = 20, 1000
	server := startNATS(b, "")
	laptop := benchNode(b, server, "laptop", "")
	for i := range nodes {
		benchNode(b, server, fmt.Sprint("worker-", i), `serve: true, maxRunning: 2, labels: {pool: "ci"}`)
	}
	shares := map[string]int{}
	for b.Loop() {
		var calls sync.WaitGroup
		ranOn := make([]string, commands)
		for i := range ranOn {
			calls.Go(func() { ranOn[i] = runTrue(b, laptop, "pool=ci") })
		}
		calls.Wait()
		for _, node := range ranOn {
			shares[node]++
		}
	}
	counts := slices.Sorted(maps.Values(shares))
	b.ReportMetric(float64(len(counts)), "nodes")
	b.ReportMetric(float64(counts[0])/float64(b.N), "least-share")
	b.ReportMetric(float64(counts[len(counts)-1])/float64(b.N), "largest-share")
}

// BenchmarkFleetMessages counts what the nodes publish, and what JetStream answers, for each kind of call.
func BenchmarkFleetMessages(b *testing.B) {
	server := startNATS(b, "")
	laptop := benchNode(b, server, "laptop", "")
	benchNode(b, server, "big", "serve: true")
	onlooker, err := nats.Connect(server.url(), nats.Token(natsToken))
	if err != nil {
		b.Fatal(err)
	}
	defer onlooker.Close()
	var messages, bytes atomic.Int64
	if _, err := onlooker.Subscribe(">", func(m *nats.Msg) {
		messages.Add(1)
		bytes.Add(int64(m.Size()))
	}); err != nil {
		b.Fatal(err)
	}
	background := func(b *testing.B, node string) {
		_, err := laptop.Exec(b.Context(), drover.Command{Line: "sleep 0.05; false", Node: node}, drover.ExecOptions{Background: true})
		if notices, noticeErr := laptop.Notices(b.Context(), patience); err != nil || noticeErr != nil || laptop.Acknowledge(b.Context(), notices[0].ID) != nil {
			b.Fatal(err, noticeErr)
		}
	}
	for _, c := range []struct {
		name string
		call func(*testing.B)
	}{
		{"an idle second of 2 nodes", func(*testing.B) { time.Sleep(time.Second) }},
		{"by name", func(b *testing.B) { runTrue(b, laptop, "big") }},
		{"by selector", func(b *testing.B) { runTrue(b, laptop, "*") }},
		{"by name in the background", func(b *testing.B) { background(b, "big") }},
		{"by selector in the background", func(b *testing.B) { background(b, "*") }},
		{"list of 2 nodes", func(b *testing.B) { _, _ = laptop.Nodes(b.Context()) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			_ = onlooker.Flush() // it fails only without a server, and then so do the calls
			messagesBefore, bytesBefore := messages.Load(), bytes.Load()
			for b.Loop() {
				c.call(b)
			}
			_ = onlooker.Flush()
			b.ReportMetric(float64(messages.Load()-messagesBefore)/float64(b.N), "messages/op")
			b.ReportMetric(float64(bytes.Load()-bytesBefore)/float64(b.N), "bytes/op")
		})
	}
}
