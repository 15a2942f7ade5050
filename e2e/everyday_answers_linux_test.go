package e2e

import (
	"net"
	"strings"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/testenv"
)

// gpg waits on its agent's socket while the agent's pinentry, outside the command's tree, reads the terminal.
func TestAPassphraseThatAnAgentAsksForIsAPrompt(t *testing.T) {
	testenv.Need(t, "python3")
	b := newBox(t)
	m := b.mcp()
	agent, err := net.Listen("unix", b.work+"/agent")
	must(t, err)
	defer agent.Close()
	const awaitAgent = `; python3 -c 'from socket import *; s = socket(AF_UNIX); s.connect("agent"); s.recv(1)'`

	r := endedBy(t, drover.WaitedInput, m.exec(`stty -echo; printf 'Passphrase: '`+awaitAgent, onPty, unhurried))
	equal(t, "its input", inputState(r.Job), "secret")

	r = endedBy(t, drover.WaitedMatch, m.exec(`stty -echo; echo Signing`+awaitAgent, onPty, obj{"until": "Signing"}))
	endedBy(t, drover.WaitedTimeout, m.process("wait", r.ID, longEnoughForAPrompt))
}

func TestASuccessThatEndsAtAQuestionSaysSo(t *testing.T) {
	m := newBox(t).mcp()
	contains(t, m.exec(`printf 'Stage this hunk [y,n,q,?]? '; read answer; echo`, unhurried).Text, "pty:true")
	answered := m.exec(`printf 'Go on? [y/N] '; echo done`, unhurried)
	equal(t, "advice after an answer", strings.Contains(answered.Text, "pty:true"), false)
}

func TestAPollWaitsPastAClearedScreen(t *testing.T) {
	m := newBox(t).mcp()
	r := m.exec(`printf '\033c'; sleep 0.5; echo RERUN; read line`, onPty, obj{"background": true})
	contains(t, r.Text+m.process("poll", r.ID, patiently).Text, "RERUN")
}
