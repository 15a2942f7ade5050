package edit

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover/drover/internal/testing/testenv"
)

func TestLimits(t *testing.T) {
	testenv.Slow(t, "its inputs are large")
	path := filepath.Join(t.TempDir(), "file")
	for last, try := range map[int]func(int) error{
		64 << 20: func(bytes int) error {
			written := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, int64(bytes)))
			_, err := Read(path)
			return errors.Join(written, err)
		},
		1000: func(depth int) error {
			_, err := JSON(`{"a":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}").Text()
			return err
		},
	} {
		if at, past := try(last), try(last+1); at != nil || past == nil {
			t.Errorf("%d gives %v, and one more %v", last, at, past)
		}
	}
}
