package launch

import (
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/internal/command/shell"
)

// Both limits are several times what a shell with a framework and nvm writes.
const (
	maxReportBytes = 4 << 20
	maxTraceBytes  = 32 << 20
)

// capturePipes keep what a capture's shell writes, which holds the caller's secrets, off the disk.
type capturePipes struct {
	folder        string
	report, trace namedPipe
}

func openCapturePipes() (*capturePipes, error) {
	folder, err := os.MkdirTemp("", "drover-init")
	if err != nil {
		return nil, err
	}
	p := &capturePipes{folder: folder}
	err = p.report.open(filepath.Join(folder, shell.ReportPipe), maxReportBytes)
	if err == nil {
		err = p.trace.open(filepath.Join(folder, shell.TracePipe), maxTraceBytes)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *capturePipes) close() {
	p.report.close()
	p.trace.close()
	_ = os.RemoveAll(p.folder) // it is a temporary folder
}

// namedPipe collects all that is written to a path, up to a limit.
type namedPipe struct {
	reader, writer *os.File // the writer keeps the reader from ending between the shell's writes
	content        chan []byte
}

func (p *namedPipe) open(path string, limit int64) error {
	err := unix.Mkfifo(path, 0o600)
	if err != nil {
		return err
	}
	p.writer, err = os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	p.reader, err = os.Open(path)
	if err != nil {
		return err
	}
	p.content = make(chan []byte, 1)
	go func() {
		content, _ := io.ReadAll(io.LimitReader(p.reader, limit)) // a report that is cut short says so itself
		p.content <- content
		_, _ = io.Copy(io.Discard, p.reader)
	}()
	return nil
}

// read is called once the shell has gone.
func (p *namedPipe) read() string {
	p.writer.Close()
	_ = p.reader.SetReadDeadline(time.Now().Add(captureTimeout)) // in case another process has opened it
	return string(<-p.content)
}

func (p *namedPipe) close() {
	p.writer.Close()
	p.reader.Close()
}
