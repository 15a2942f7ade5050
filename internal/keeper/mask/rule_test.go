package mask

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"strings"
	"testing"
)

const token = "ghp_madeup0123456789abcdefghijklmnop"

func TestTheNamesThatPeopleUse(t *testing.T) {
	for name := range strings.FieldsSeq(`API_KEY gh_token A_SECRET PGPASSWORD TOKEN SECRET_KEY_BASE GITHUB_TOKEN_WORK
		GITHUB_PAT MYSQL_PWD DB_PASS DB_PW DB_PASSWD OPENAI_APIKEY GPG_PASSPHRASE AWS_SECRET_ACCESS_KEY NGROK_AUTHTOKEN
		npm_config__authToken SSHPASS REDISCLI_AUTH DEPLOY_KEY API_KEY_2 TOKEN2 VAULT_SECRET_ID TF_VAR_db_password`) {
		if got := NewSet(FromEnv([]string{name + "=" + token})).Text(token); got != Placeholder(name) {
			t.Errorf("%s is shown as %s", name, got)
		}
	}
}

func TestWhatIsNoSecret(t *testing.T) {
	for _, entry := range []string{
		"MONKEY=" + token, "KEY_FILE=" + token, "PATH=" + token, "AWS_ACCESS_KEY_ID=AKIA0123456789MADEUP", "STRIPE_PUBLIC_KEY=" + token,
		"SHORT_KEY=0123456789a", "USE_TOKEN=true", "MAX_TOKENS=100000", "API_KEY=<your-key-goes-here>",
		"PWD=/tmp/x9Zq81mmA0/b", "PASSWORD_STORE_DIR=/home/me/.password-store", "SSH_AUTH_SOCK=/tmp/ssh-XXa1b2/agent.1",
		"DEPLOY_SSH_KEY=/tmp/box-a81x0q/deploy_id", "API_KEY=~/.keys/x81", "PRIVATE_KEY=certs/server", "API_TOKEN=service-a1b2c3.json",
		"PARTITION_KEY=some_column_name", "SORT_KEY=createdAtUtc", "CACHE_KEY=linux-x86_64-node20-v2", "S3_KEY=reports/2024/q1.csv",
		"GIT_CONFIG_KEY_0=credential.helper", "GPG_KEY=0123456789ABCDEF0123456789ABCDEF01234567",
		"TOKEN_URL=https://example.com/oauth2/token", "REMOTE=ssh://git@example.com:22/a", "URL=http://localhost:8080/@me",
	} {
		if secrets := FromEnv([]string{entry}); secrets != nil {
			t.Errorf("%s has the secret %q", entry, secrets[0].Value)
		}
	}
}

func TestSecretsInValues(t *testing.T) {
	for _, c := range []struct{ entry, text, want string }{
		{"DB_PASSWORD=correct-horse-battery", "correct-horse-battery", "[masked:DB_PASSWORD]"},
		{"API_KEY=/wJ4lrXUtnFEMI/K7MDENG+madeup", "/wJ4lrXUtnFEMI/K7MDENG+madeup", "[masked:API_KEY]"},
		{"A_TOKEN=" + token + "\r\n", token, "[masked:A_TOKEN]"},
		{"DB_PASS=s3cr3t!x", "is s3cr3t!x", "is [masked:DB_PASS]"},
		{"DB_PASS=postgres", `postgres DB_PASS=postgres DB_PASS="postgres"`, `postgres DB_PASS=[masked:DB_PASS] DB_PASS="[masked:DB_PASS]"`},
		{"DB=postgres://app:postgres@db/x", "postgres://app:postgres@db/x", "postgres://app:[masked:DB]@db/x"},
		{"DB=redis://:p%40ss0123456789@db", "p%40ss0123456789 p@ss0123456789", "[masked:DB] [masked:DB]"},
		{"REPO=https://" + token + "@example.com/a", token, "[masked:REPO]"},
		{"DSN=Server=db;Password=x81k0q2mmz7aa;", "Password=x81k0q2mmz7aa;", "Password=[masked:DSN];"},
		{"PRIVATE_KEY=-----BEGIN-----\nb3BlbnNzaC1rZXktdjEAAAAA\n-----END-----", "2: b3BlbnNzaC1rZXktdjEAAAAA", "2: [masked:PRIVATE_KEY]"},
	} {
		if got := NewSet(FromEnv([]string{c.entry})).Text(c.text); got != c.want {
			t.Errorf("with %q, %q gives %q, want %q", c.entry, c.text, got, c.want)
		}
	}
}

func TestSecretsInCommands(t *testing.T) {
	for _, command := range []string{
		"TOKEN=%s deploy", "export A=1 API_KEY='%s'; deploy", `X_SECRET="%s" deploy`, "docker run -e DB_PASS=%s image",
		`ssh host "TOKEN=\"%s\" deploy"`, `echo "export TOKEN=%s" >>rc; echo "done"`, "cat >.env <<E\nAPI_KEY=%s\nE",
		`printf 'A=1\nTOKEN=%s\n'`, "login --password=%s", "psql postgres://me:%s@db/x", "curl 'https://h/?access_token=%s&a=b'",
		`curl -H "Authorization: Bearer %s"`,
	} {
		command = fmt.Sprintf(command, token)
		if secrets := FromCommand(command); len(secrets) != 1 || string(secrets[0].Value) != token {
			t.Errorf("%s has the secrets %q", command, secrets)
		}
	}
	for _, command := range []string{
		"TOKEN=$(cat /run/the-token-file) deploy", `API_KEY="$ANOTHER_VARIABLE" deploy`, `grep "API_KEY=" some-long-name "x"`,
		"sorted(rows, key=operator.itemgetter(1))", "login(password=args.password_value, a=1)", `SECRET_KEY=os.environ["SECRET"]`,
		`pat="*.(#i)tiff(-.)"`, `print("token=" + repr(raw), "token=" + repr(result))`,
		"SSH_KEY=~/.ssh/id_ed25519 deploy", "PARTITION_KEY=some_column_name load", "psql postgres://me:$PASSWORD@db/x", "TOKEN=",
	} {
		if secrets := FromCommand(command); secrets != nil {
			t.Errorf("%s has the secret %q", command, secrets[0].Value)
		}
	}
}

var awkwardSecrets = []string{
	`zq81 it's "a" $x\y!z,~=#&<qz`, "zq81`(a)*;?[b]^{c}|/+:@%qz", "#zq81madeup0123qz", "zq81 first\nsecond\tline's qz",
}

func TestAsShellsQuoteIt(t *testing.T) {
	for shell, script := range map[string]string{
		"bash": `declare -p A_TOKEN; export -p; set | grep ^A_TOKEN; printf '%q\n' "$A_TOKEN"; set -x; : "$A_TOKEN"`,
		"sh":   `export -p; set -x; : "$A_TOKEN"`,
		"zsh":  `typeset -p A_TOKEN; [[ $A_TOKEN = *$'\n'* ]] || printf '%q\n' "$A_TOKEN"; set -x; : "$A_TOKEN"`,
	} {
		t.Run(shell, func(t *testing.T) {
			if _, err := exec.LookPath(shell); err != nil {
				t.Skip(err)
			}
			for _, value := range awkwardSecrets {
				command := exec.Command(shell, "-c", script)
				command.Env = []string{"A_TOKEN=" + value, "PATH=/usr/bin:/bin"}
				printed, err := command.CombinedOutput()
				if err != nil {
					t.Fatal(err, string(printed))
				}
				got := NewSet(FromEnv(command.Env)).Text(string(printed))
				if strings.Contains(got, "zq81") || strings.Contains(got, "qz") || !HasPlaceholder(got) {
					t.Errorf("%q shows in\n%s", value, got)
				}
			}
		})
	}
}

func TestAsURLsAndJSONQuoteIt(t *testing.T) {
	for _, value := range awkwardSecrets {
		set := NewSet(FromEnv([]string{"A_TOKEN=" + value}))
		if got := set.Text(url.QueryEscape(value)); got != "[masked:A_TOKEN]" {
			t.Errorf("%q shows in a URL as %s", value, got)
		}
		encoded, _ := json.Marshal(value)
		if got := string(set.JSON(encoded)); got != `"[masked:A_TOKEN]"` {
			t.Errorf("%q shows in JSON as %s", value, got)
		}
	}
}

func TestWithinAndRecover(t *testing.T) {
	const text = "a " + token + " b 'two words 0123456789'"
	secrets := FromEnv([]string{"A_TOKEN=" + token, "B_TOKEN=two words 0123456789", "C_TOKEN=not-in-the-text"})
	want := fmt.Sprint(secrets[:2])
	if got := fmt.Sprint(Within(secrets, text)); got != want {
		t.Errorf("Within gives %s, want %s", got, want)
	}
	if got := fmt.Sprint(Recover(text, NewSet(secrets).Text(text))); got != want {
		t.Errorf("Recover gives %s, want %s", got, want)
	}
}

// BenchmarkFromEnv is on the path of every command.
func BenchmarkFromEnv(b *testing.B) {
	env := []string{"GITHUB_TOKEN=" + token, "LS_COLORS=" + strings.Repeat("*.tar=01;31:", 150)}
	for i := range 60 {
		env = append(env, fmt.Sprintf("XDG_SOME_SETTING_%d=/usr/local/share:/usr/share", i))
	}
	for b.Loop() {
		FromEnv(env)
	}
}

func FuzzFromCommand(f *testing.F) {
	f.Add(`A_TOKEN="\"x" B_PASS=$'a\n' https://a:%4@b Bearer '` + token + "' [masked:A] \x1b]\b \r")
	f.Fuzz(func(t *testing.T, command string) {
		secrets := FromCommand(command)
		masked := NewSet(secrets).Text(command)
		for _, secret := range Recover(command, masked) {
			if !strings.Contains(command, string(secret.Value)) {
				t.Errorf("%q is not in the command", secret.Value)
			}
		}
	})
}
