package proctree

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func printedPorts(c *command) (ports []int) {
	for word := range strings.FieldsSeq(c.printed()) {
		if port, err := strconv.Atoi(word); err == nil {
			ports = append(ports, port)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

func TestListeningPortsAreTheTreesOwn(t *testing.T) {
	defer must(net.Listen("tcp", "127.0.0.1:0")).Close()
	for name, addresses := range map[string]string{"none": "", "IPv4": "127.0.0.1:0", "IPv6": "[::1]:0", "many": strings.Repeat("127.0.0.1:0 ", 80)} {
		t.Run(name, func(t *testing.T) {
			if name == "IPv6" {
				probe, err := net.Listen("tcp", addresses)
				if err != nil {
					t.Skipf("this machine has no IPv6: %v", err)
				}
				probe.Close()
			}
			c := start(t, onPipe, "set -f; (fake serve "+addresses+"); exit")
			c.awaitOutput("ready")
			got, want := must(ListeningPorts(c.tree())), printedPorts(c)
			if !slices.Equal(got, want) || len(got) != len(strings.Fields(addresses)) {
				t.Errorf("ports are %v, want %v", got, want)
			}
		})
	}
}

func TestListeningPortsInAnotherNamespace(t *testing.T) {
	c := start(t, onPipe, "fake serve-isolated")
	c.awaitOutput("ready")
	if strings.Contains(c.printed(), "refused") {
		t.Skipf("this user cannot make a network namespace: %s", c.printed())
	}
	if got := must(ListeningPorts(c.tree())); !slices.Equal(got, []int{4242}) {
		t.Errorf("ports are %v, want 4242", got)
	}
}

func BenchmarkListeningPorts(b *testing.B) {
	for name, script := range map[string]string{"no sockets": "echo ready; cat; exit", "server": "fake serve 127.0.0.1:0"} {
		b.Run(name, func(b *testing.B) {
			c := start(b, onPipe, script)
			c.awaitOutput("ready")
			tree := c.tree()
			for b.Loop() {
				must(ListeningPorts(tree))
			}
		})
	}
}
