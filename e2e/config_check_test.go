package e2e

import (
	"encoding/json"
	"testing"
)

func TestConfigCheck(t *testing.T) {
	b := newBox(t)
	contains(t, b.cli("config", "check").stdout, b.home+"/config.json5 does not exist")
	equal(t, "the path", b.cli("config", "path").stdout, b.home+"/config.json5\n")
	for _, c := range []struct {
		file, says string
		code       int
	}{
		{"", "is valid", 0},
		{"\ufeff// mine\r\n{tools: {exec: {timeoutSec: 5}}}\r\n", "is valid", 0},
		{"{channels: {}}", "does not use: channels", 0},
		{"{\n tools: {exec: {securty: 'deny'}}}", "config.json5:2:17: tools.exec.securty is not a setting; did you mean", 1},
		{"{runtimes: {claude: {apiKeyFile: 'absent'}}}", "runtimes.claude.apiKeyFile: open " + b.home + "/absent", 1},
		{"{agents: {entries: {ci: {runtime: 'gemini'}}}}", `no runtime is named "gemini"`, 1},
		{"{listen: {address: '0.0.0.0:7433'}}", "needs TLS", 1},
	} {
		b.configure(c.file)
		result := b.cli("config", "check")
		contains(t, result.stdout+result.stderr, c.says)
		equal(t, "the code for "+c.file, result.code, c.code)
	}
	b.write("next.json5", "{channels: {}}")
	equal(t, "the code for another file", b.cli("config", "check", "next.json5").code, 0)
	equal(t, "the same when strict", b.cli("config", "check", "--strict", "next.json5").code, 1)
	contains(t, b.cli("config", "check", "absent.json5").stderr, "no such file")
	equal(t, "the schema is JSON", json.Valid([]byte(b.cli("config", "schema").stdout)), true)
	equal(t, "the code of status", b.cli("status").code, 3)
}
