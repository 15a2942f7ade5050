package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover/drover/internal/testing/testenv"
)

func TestCompletionInBashStartsNoDaemon(t *testing.T) {
	b := newBox(t)
	complete := func() string {
		cmd := exec.Command(testenv.Need(t, "bash"), "--norc", "-c", `. /usr/share/bash-completion/bash_completion; . <(drover completion bash)
			COMP_WORDS=(drover kill '') COMP_CWORD=2 COMP_LINE='drover kill ' COMP_POINT=12; __start_drover; echo "${COMPREPLY[*]}"`)
		cmd.Env = b.command().Env
		cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(binary)+":/usr/bin:/bin")
		result := b.run(cmd)
		if strings.Contains(result.stderr, "bash_completion: No such file") {
			testenv.Missing(t, "bash-completion")
		}
		return result.stdout
	}
	equal(t, "what is offered at first", complete(), "\n")
	equal(t, "the code of status", b.cli("status").code, 3)
	id := b.cli("exec", "-d", "sleep 600").stdout
	equal(t, "what is offered", complete(), id)
}
