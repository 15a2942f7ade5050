package keeper

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"slices"
	"syscall"
	"testing"

	"github.com/drover/drover/internal/keeper/protocol"
)

// served sends stream over a socket, in pieces of that size, and hangs up. It
// returns what the keeper acted on, and the error that ended the connection.
func served(t *testing.T, stream []byte, piece int) (requests []protocol.Request, err error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	p, daemon := newPeer(fds[0]), fds[1]
	defer p.close()
	defer closeFD(&daemon)
	buffer := make([]byte, piece)
	serve := func(request protocol.Request) {
		requests = append(requests, request)
		clear(buffer) // as a request that drains the command's output overwrites it
	}
	for part := range slices.Chunk(stream, piece) {
		if _, err := syscall.Write(daemon, part); err != nil {
			t.Fatal(err)
		}
		err := p.receive(buffer, serve)
		if bytes.Count(buffer, []byte{0}) != piece {
			t.Fatalf("the buffer keeps %q, which could be a credential", buffer)
		}
		if err != nil {
			return requests, err
		}
	}
	closeFD(&daemon)
	err = p.receive(buffer, serve)
	return requests, err
}

// However a stream is cut into reads, the keeper acts on its whole lines, in order, up to the first bad one.
func FuzzFrames(f *testing.F) {
	for _, seed := range []string{
		`{"job":"a","start":{"record":{"id":"a"},"program":{"path":"/x","args":["x"],"env":"QT0x","dir":"Lw==","confined":{"mounts":[{"inode":1}]}},"mask":[{}]}}` + "\n",
		`{"job":"a","call":"1","input":{"steps":[{"data":"AP8K"},{"eof":true,"apart":true}],"stallMs":5}}` + "\n" + `{"job":"a","signal":9}`,
		`{"resize":{"cols":80,"rows":24},"later":[1]}` + "\r\n" + `{"stop":{"reason":"aborted","detail":"é\n"}}` + "\n",
		`{"commit":1}` + "\n" + `{"commit":"x"}` + "\n" + `{"commit":3}` + "\n",
		"null\n\n",
	} {
		f.Add([]byte(seed), uint8(6))
	}
	f.Fuzz(func(t *testing.T, stream []byte, piece uint8) {
		var want []protocol.Request
		sound := true
		for line := range bytes.Lines(stream[:bytes.LastIndexByte(stream, '\n')+1]) {
			var request protocol.Request
			if sound = json.Unmarshal(line, &request) == nil; !sound {
				break
			}
			want = append(want, request)
		}
		got, err := served(t, stream, int(piece)+1)
		if !reflect.DeepEqual(got, want) || err == nil || errors.Is(err, io.EOF) != sound {
			t.Fatalf("served %+v and ended with %v; want %+v", got, err, want)
		}
		// Whatever a request holds, the daemon's encoding of it is one frame that means the same.
		frames := encoded(t, want)
		if again, _ := served(t, frames, 256); !bytes.Equal(encoded(t, again), frames) {
			t.Fatalf("%s is served as %+v", frames, again)
		}
	})
}

func encoded(t *testing.T, requests []protocol.Request) []byte {
	var frames bytes.Buffer
	for _, request := range requests {
		if err := json.NewEncoder(&frames).Encode(request); err != nil {
			t.Fatal(err)
		}
	}
	return frames.Bytes()
}
