package config

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

// Each file has a ^ where its error must point.
var brokenFiles = []struct{ file, message string }{
	{"{tools: {exec: {\n  security: 'deny' ^ask: 'off'}}}", "unexpected 'a' in JSON5; look for a missing comma"},
	{"{/* é\n é */ tools: ^“x”}", "unexpected '“' in JSON5; put keys and text in straight quotes"},
	{"^```json5\n{}\n```", "remove the backticks"},
	{"{^\x00}\x00", "save the file as UTF-8"},
	{"^# note\n{}", "start a comment with //"},
	{`{a: "C:\^Users"}`, `write a backslash as \\`},
	{"{a: 'x^\n}", `unexpected '\n'`},
	{"{tools: {^", "the file ends too early"},
	{"{} ^{tools: {deny: ['exec']}}", "unexpected '{'"},
	{"{^/* tools: {}}", "comment is never closed"},
	{"{a: ^1e999}", "cannot read 1e999"},
	{strings.Repeat("[", maxDepth+1) + "^[]" + strings.Repeat("]", maxDepth+1), "nested more than 64 deep"},

	{"^[1]", "the file is [...], but must be an object"},
	{"{^tools: null}", "tools is null, but must be an object"},
	{"{tools: {^exec: false}}", "tools.exec is false, but must be an object"},
	{"{tools: {^deny: 'exec'}}", `tools.deny is "exec", but must be a list`},
	{"{tools: {deny: ['a', ^1]}}", "tools.deny[1] is 1, but must be text"},
	{"{tools: {deny: [^'exec, process']}}", "must be one tool's name"},
	{"{tools: {allow: [^'']}}", "must be one tool's name"},
	{"{tools: {deny: [^'exce']}}", `did you mean "exec"?`},
	{"{tools: {deny: [^'runtime']}}", `did you mean "group:runtime"?`},
	{"{tools: {^profile: 'safe'}}", `tools.profile is "safe", but must be "full" or`},
	{"{tools: {exec: {^timeoutSec: '30'}}}", `tools.exec.timeoutSec is "30", but must be a number`},
	{"{tools: {exec: {^timeoutSec: NaN}}}", "must be a number"},
	{"{tools: {exec: {^timeoutSec: -1}}}", "0 for no limit"},
	{"{tools: {exec: {^notifyOnExit: 0}}}", "must be true or false"},
	{"{tools: {exec: {^leftovers: 'kill'}}}", `must be "keep" or "stop"`},
	{"{tools: {exec: {^security: ['deny']}}}", `must be "full" or "deny"`},
	{"{tools: {exec: {^pathPrepend: ['']}}}", "names no folder"},
	{"{tools: {exec: {^pathPrepend: ['/caf\xe9']}}}", "save the file as UTF-8"},
	{"{agents: {entries: {ci: {tools: {exec: {^maxTotalLogBytes: 1}}}}}}", "move it to tools.exec.maxTotalLogBytes"},
	{"{agents: {entries: {^'*': {}}}}", "is not an agent's id"},
	{"{agents: {^list: {}}}", "agents.list is {}, but must be a list"},
	{"{agents: {list: [^{}]}}", "agents.list[0] names no agent"},
	{"{agents: {list: [{^id: 1}]}}", "agents.list[0].id is 1"},

	{"{tools: {exec: {^ask: 'on-miss'}}}", `add security: "allowlist"`},
	{"{tools: {exec: {^allowlist: ['ls']}}}", `add security: "allowlist"`},
	{"{tools: {exec: {^ask: 'never'}}}", `must be "off" or "on-miss" or "always"`},
	{"{tools: {exec: {^askFallback: 'allow'}}}", `must be "deny" or "allowlist" or "full"`},
	{"{tools: {exec: {mode: 'ask', allowlist: ['ls', ^'git *']}}}", "its words must be plain"},
	{"{tools: {exec: {mode: 'ask', allowlist: [^{pattern: 'git', argPattern: '('}]}}}", "is no rule: error parsing regexp"},
	{"{tools: {exec: {mode: 'ask', allowlist: [{pattern: 'git', ^args: 'a'}]}}}", "is not a setting"},
	{"{tools: {exec: {^safeBins: ['jq'], mode: 'auto'}}}", "list the programs in allowlist"},
	{"{tools: {byProvider: {^a: {exec: {security: 'allowlist'}}}}}", "does not support rules by model provider"},
	{"{tools: {exec: {^strictInlineEval: true}}}", "inline code"},
	{"{tools: {exec: {^host: 'node'}}}", "a default node"},
	{"{tools: {exec: {^inheritSandbox: 'no'}}}", "true or false"},
	{"{tools: {exec: {^shellInit: 'init.sh'}}}", "starts with / or ~/"},
	{"{tools: {elevated: {enabled: true, ^allowFrom: {discord: ['a']}}}}", "may restrict"},
	{"{agents: {defaults: {sandbox: {mode: 'all', ^docker: {memory: '1g'}}}}}", "may restrict"},
	{"{agents: {defaults: {sandbox: {^workspaceAccess: 'none'}}, entries: {ci: {sandbox: {mode: 'all'}}}}}", "may restrict"},
	{"{tools: {exec: {host: 'sandbox'}, sandbox: {^tools: {deny: ['exec']}}}}", "may restrict"},
	{"{agents: {defaults: {sandbox: {^hidden: ['*.pem']}}}}", "name each path in full"},
	{"{agents: {defaults: {sandbox: {^hiden: []}}}}", "did you mean agents.defaults.sandbox.hidden?"},
	{"{agents: {defaults: {sandbox: {^mode: 'on'}}}}", "agents.defaults.sandbox.mode is"},
	{"{agents: {entries: {ci: {sandbox: {^mode: 'nonmain'}}}}}", "agents.entries.ci.sandbox.mode is"},
	{"{fleet: {^url: 'x'}}", "a NATS server's URL"},
	{"{fleet: {^url: 'nats://me:secret@127.0.0.1'}}", "holds credentials"},
	{"{^fleet: {name: 'a'}}", "needs a url"},
	{"{^fleet: {url: 'nats://nats.example.com'}}", "not on loopback, so it needs credentials"},
	{"{^fleet: {url: 'nats://127.0.0.1', serve: true}}", "no workspace"},
	{"{^fleet: {url: 'nats://127.0.0.1', user: 'a'}}", "both user and passwordFile"},
	{"{^fleet: {url: 'nats://127.0.0.1', tokenFile: 'a', credsFile: 'b'}}", "keep one"},
	{"{fleet: {url: 'nats://127.0.0.1', ^name: 'a.b'}}", "lower-case letters"},
	{"{fleet: {url: 'nats://127.0.0.1', labels: {^gpu: true}}}", "a text in quotes"},
	{"{^$include: 'a.json5'}", "$include is not supported"},
	{"{agents: {entries: {^$include: 'a.json5'}}}", "agents.entries.$include is not supported"},
	{"{tools: {byProvider: {^a: {profile: 'minimal'}}}}", "tools.byProvider.a.profile forbids exec"},
	{"{tools: {toolsBySender: {^'*': {deny: ['process']}}}}", "tools.toolsBySender.*.deny forbids process"},
	{"{tools: {subagents: {^tools: {allow: ['read']}}}}", "tools.subagents.tools.allow forbids exec"},

	{"{tools: {exec: {^securty: 'deny'}}}", "tools.exec.securty is not a setting; did you mean tools.exec.security?"},
	{"{tools: {^Deny: []}}", "did you mean tools.deny?"},
	{"{tools: {^dney: []}}", "did you mean tools.deny?"},
	{"{tools: {^denyList: []}}", "did you mean tools.deny?"},
	{"{tools: {exec: {^timeout_sec: 1}}}", "did you mean tools.exec.timeoutSec?"},
	{"{tools: {exec: {^timeout: 1}}}", "did you mean tools.exec.timeoutSec?"},
	{"{tools: {exec: {^timeoutMs: 1}}}", "use timeoutSec"},
	{"{tools: {exec: {^enabled: false}}}", `security: "deny" turns exec off`},
	{"{^tool: {}}", "did you mean tools?"},
	{"{agents: {entries: {ci: {^sandbx: {}}}}}", "did you mean agents.entries.ci.sandbox?"},

	{"{^deny: ['exec']}", "deny is at the wrong level; did you mean tools.deny?"},
	{"{^security: 'deny'}", "did you mean tools.exec.security?"},
	{"{tools: {^securty: 'deny'}}", "did you mean tools.exec.security?"},
	{"{tools: {exec: {^deny: ['rm']}}}", "tools.exec.deny is at the wrong level"},
	{"{tools: {sandbox: {^mode: 'all'}}}", "agents.defaults.sandbox.mode"},
	{"{tools: {^sandbox: true}}", "agents.defaults.sandbox"},
	{"{agents: {defaults: {^tools: {}}}}", "did you mean tools or agents.entries.<id>.tools?"},
	{"{agents: {ci: {^tools: {}}}}", "agents.ci.tools is at the wrong level"},
	{"{policy: [{^deny: []}]}", "policy[0].deny is at the wrong level"},
	{"{^'tools.deny': ['exec']}", "nest it"},

	{"{tools: {deny: ['exec']}, ^tools: {}}", "tools appears twice"},
	{`{tools: {deny: ['exec'], ^"d\u0065ny": []}}`, "tools.deny appears twice"},
	{"{tools: {exec: {mode: 'deny', ^security: 'full'}}}", "sets the same thing as tools.exec.mode"},
	{"{agents: {entries: {ci: {}, ^CI: {}}}}", `second entry for the agent "ci"`},
	{"{agents: {entries: {ci: {}}, list: [^{id: 'ci'}]}}", `second entry for the agent "ci"`},
	{"{agents: {list: [{id: 'a', ^id: 'b'}]}}", "agents.list[0].id appears twice"},
}

func TestErrorsSayWhereAndWhat(t *testing.T) {
	for _, tt := range brokenFiles {
		before, after, _ := strings.Cut(tt.file, "^")
		lines := strings.Split(before, "\n")
		prefix := fmt.Sprintf("config.json5:%d:%d: ", len(lines), utf8.RuneCountInString(lines[len(lines)-1])+1)
		_, err := parse("config.json5", []byte(before+after))
		if err == nil || !strings.HasPrefix(err.Error(), prefix) || !strings.Contains(err.Error(), tt.message) {
			t.Errorf("%s\n got %v\nwant %s... %s", tt.file, err, prefix, tt.message)
		}
	}
}

func FuzzEveryErrorHasAPosition(f *testing.F) {
	for _, tt := range brokenFiles {
		f.Add([]byte(strings.Replace(tt.file, "^", "", 1)))
	}
	positioned := regexp.MustCompile(`^f:\d+:\d+: `)
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := parse("f", data); err != nil && !positioned.MatchString(err.Error()) {
			t.Error(err)
		}
	})
}
