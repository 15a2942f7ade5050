package claude_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover/drover/claude"
	"github.com/drover/drover/internal/testing/fakemodel"
)

var errNotLaunched = errors.New("not launched")

// commandFor returns what would be launched.
func commandFor(t *testing.T, config claude.Config) (command claude.Command, err error) {
	config.Launch = func(_ context.Context, c claude.Command) (claude.Process, error) {
		command = c
		return nil, errNotLaunched
	}
	if _, err = claude.Run(t.Context(), config, claude.Prompt{Text: "a prompt"}); errors.Is(err, errNotLaunched) {
		err = nil
	}
	return command, err
}

const fixedArgs = "--output-format=stream-json --verbose --input-format=stream-json --permission-prompt-tool=stdio --permission-mode=default " +
	`--settings={"env":{"CLAUDE_CODE_SIMPLE":"0"}} `

func TestFlagTable(t *testing.T) {
	const user = "--setting-sources=user"
	for _, c := range []struct{ args, want string }{
		{"", user},
		{"-p --print --verbose --include-partial-messages", user},
		{"--output-format json --input-format=text --model m --session-id s --resume x -r y -r=z --permission-mode bypassPermissions", user},
		{"--system-prompt a --system-prompt-file b --append-system-prompt -c --append-system-prompt-file=d", user},
		{"--setting-sources=", "--setting-sources="},
		{"--setting-sources= --setting-sources user", user},
		{"--allowedTools Bash,mcp__host__a mcp__other__b mcp__hostile__c --allowed-tools=mcp__host__a,mcp__host__*", user + " --allowedTools=mcp__host__a,mcp__host__*"},
		{"--allowedTools Bash", user},
		{"--disallowedTools A,B C --disallowed-tools=B,,D", user + " --disallowedTools=A,B,C,D"},
		{"--tools A B --tools C,D E", user + " --tools=C,D,E"},
		{"--tools A --tools=", user + " --tools="},
		{"--add-dir /a,b /c --add-dir=/d", user + " --add-dir=/a,b --add-dir=/c --add-dir=/d"},
		{"--effort low --effort=xhigh", user + " --effort=xhigh"},
		{"--max-turns 1", user + " --max-turns=1"},
		{`--mcp-config /no/such/file --mcp-config={"a":"b=c"}`, user + ` --mcp-config=/no/such/file --mcp-config={"a":"b=c"}`},
		{"--plugin-dir a --plugin-dir-no-mcp b --plugin-dir=c", user + " --plugin-dir=a --plugin-dir-no-mcp=b --plugin-dir=c"},
		{"--strict-mcp-config --no-session-persistence", user + " --no-session-persistence --strict-mcp-config"},
		{"--exclude-dynamic-system-prompt-sections", user},
		{"--fork-session --resume-session-at u", user}, // with nothing to resume
		{"--a=1=2 --b 2 --c --d --ab -p", user + " --a=1=2 --b=2 --c --d --ab"},
		{"--a 1 --ab 2 --a", user + " --ab=2 --a"},
		{"--unknown --add-dir d", user + " --add-dir=d --unknown"},
	} {
		command, err := commandFor(t, claude.Config{Options: claude.Options{Args: strings.Fields(c.args), HostServer: "host"}})
		if got := strings.Join(command.Args, " "); err != nil || got != fixedArgs+c.want {
			t.Errorf("%s: got %q and the error %v, want %q", c.args, strings.TrimPrefix(got, fixedArgs), err, c.want)
		}
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"--model":                        `"--model": it needs a value`,
		"--tools":                        `"--tools": it needs a value`,
		"--mcp-config":                   `"--mcp-config": it needs a value`,
		"--setting-sources user,project": `user or empty, not "user,project"`,
		"--effort extreme":               `not "extreme"`,
		"--max-turns 0":                  `not "0"`,
		"--max-turns=1.5":                `not "1.5"`,
		"--max-turns -1":                 `not "-1"`,
		"--fork-session=false":           `"--fork-session": it takes no value`,
		"hello":                          `"hello"`,
		"-x":                             `"-x"`,
		"--":                             `"--"`,
		"--tools=A B":                    `"B"`,
		"--verbose word":                 `"word"`,
		"--bare":                         `"--bare": the host must decide every tool call`,
		"--dangerously-skip-permissions": "the host must decide",
		"--permission-prompt-tool=x":     `"--permission-prompt-tool"`,
	} {
		_, err := commandFor(t, claude.Config{Options: claude.Options{Args: strings.Fields(args)}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want %s", args, err, want)
		}
	}
}

func TestToolAvailabilityInArguments(t *testing.T) {
	tools := &claude.Tools{Native: []string{"Read", "Bash"}, Host: []string{"a", "b"}}
	for _, c := range []struct {
		tools *claude.Tools
		args  []string
		want  string
	}{
		{tools, []string{"--tools", "Write"}, "--tools=Read,Bash"},
		{tools, []string{"--allowedTools", " mcp__host__b , mcp__host__c, Bash"}, "--tools=Read,Bash --allowedTools=mcp__host__b"},
		{tools, []string{"--allowedTools=mcp__host__*"}, "--tools=Read,Bash --allowedTools=mcp__host__a,mcp__host__b"},
		{&claude.Tools{}, []string{"--allowedTools=mcp__host__*"}, "--tools="},
	} {
		command, err := commandFor(t, claude.Config{Options: claude.Options{Args: c.args, HostServer: "host", Tools: c.tools}})
		check(t, err)
		equal(t, strings.Join(command.Args, " "), fixedArgs+"--setting-sources=user "+c.want)
	}
}

func TestHostSetsConversationAndModel(t *testing.T) {
	command, err := commandFor(t, claude.Config{Resume: "old", SessionID: "new", Options: claude.Options{
		Model: "m", PartialMessages: true, Args: []string{"--fork-session", "--resume-session-at", "u"},
	}})
	check(t, err)
	equal(t, command.Path, "claude")
	equal(t, strings.Join(command.Args, " "), "--resume=old --fork-session --resume-session-at=u --session-id=new "+
		fixedArgs+"--setting-sources=user --model=m --include-partial-messages")
}

func TestEnvironment(t *testing.T) {
	options := claude.Options{Env: []string{
		"A=1", "A=2", "NODE_OPTIONS=x", "DEBUG=1", "CLAUDE_CODE_SIMPLE=1", "ANTHROPIC_API_KEY=k", "CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR=9",
	}}
	const fixed = "BUN_ENABLE_CRASH_REPORTING=0 CLAUDE_CODE_ENTRYPOINT=sdk-go "
	command, err := commandFor(t, claude.Config{Options: options})
	check(t, err)
	equal(t, strings.Join(command.Env, " "), "A=2 ANTHROPIC_API_KEY=k "+fixed+"CLAUDE_CODE_SDK_READS_SESSION_STATE=1")

	secret := []byte("token")
	options.OAuthToken = func() ([]byte, error) { return secret, nil }
	command, err = commandFor(t, claude.Config{Options: options})
	check(t, err)
	equal(t, strings.Join(command.Env, " "), "A=2 "+fixed+"CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR=3 CLAUDE_CODE_SDK_READS_SESSION_STATE=1")
	equal(t, string(slices.Concat(secret, command.Credential)), string(make([]byte, 10)))
}

func TestBadCredentialLaunchesNothing(t *testing.T) {
	give := func(secret string, err error) func() ([]byte, error) {
		return func() ([]byte, error) { return []byte(secret), err }
	}
	for want, options := range map[string]claude.Options{
		"it is empty":      {APIKey: give(" \n", nil)},
		"longer than 8192": {APIKey: give(strings.Repeat("k", 8193), nil)},
		"no key file":      {OAuthToken: give("", errors.New("no key file"))},
		"both":             {APIKey: give("a", nil), OAuthToken: give("b", nil)},
	} {
		_, err := commandFor(t, claude.Config{Options: options})
		wantError(t, err, nil, "cannot read the credential", want)
	}
	_, err := commandFor(t, claude.Config{Options: claude.Options{APIKey: give(strings.Repeat("k", 8192), nil)}})
	check(t, err)
}

func TestCredentialReachesOnlyTheAPI(t *testing.T) {
	bothCLIs(t, func(r *rig) {
		r.Options.Env = append(r.Options.Env, "ANTHROPIC_API_KEY=sk-ant-inherited")
		s := r.session()
		r.wantReply(s, "@@credential", fakemodel.Credential("key", madeUpKey))
		env := r.run(s, fakemodel.Bash("env")).Text
		contains(r, env, "HOME=")
		if strings.Contains(env, "sk-ant") || strings.Contains(env, "FILE_DESCRIPTOR") {
			r.Fatalf("a command can find a credential: %s", env)
		}

		r.Options.APIKey, r.Options.OAuthToken = nil, r.Options.APIKey
		s.SetOptions(r.Options)
		r.wantReply(s, "@@credential", fakemodel.Credential("oauth", madeUpKey))
		check(r, s.Close())
		check(r, filepath.WalkDir(r.home, func(path string, _ fs.DirEntry, err error) error {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(madeUpKey)) {
				r.Errorf("%s holds the credential", path)
			}
			return err
		}))
	})
}

func TestRealCLIAcceptsTheFlagsAsTheyAreWritten(t *testing.T) {
	r := realCLI(t)
	r.Options.Args = []string{
		"--add-dir", r.home, r.Options.Dir, "--effort", "low", "--max-turns", "1", "--tools", "Bash,Read", "--disallowedTools", "Write", "Edit",
		"--plugin-dir", r.home, "--plugin-dir-no-mcp", r.Options.Dir, "--strict-mcp-config", "--setting-sources=",
		"--exclude-dynamic-system-prompt-sections", "--no-session-persistence", "--settings", `{"model":"claude-haiku-4-5"}`,
	}
	s := r.session()
	contains(t, r.run(s, "@@model").Text, "haiku")
	_, err := r.start(s, fakemodel.Bash("true")+fakemodel.Bash("true")).Wait()
	wantError(t, err, claude.ErrFailed, "maximum number of turns")
}
