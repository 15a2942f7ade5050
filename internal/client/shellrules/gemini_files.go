package shellrules

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover/internal/command/shell"
)

// The priorities that Gemini CLI 0.61 gives its policy folders, and the lists in its settings.
const (
	extensionTier = 2000
	userTier      = 4000
	adminTier     = 5000

	corePriority    = userTier + 250
	allowedPriority = userTier + 300
	confirmPriority = userTier + 350
	excludePriority = userTier + 400
	// restStep is how far the rule that denies all other commands ranks below a list of allowed ones.
	restStep = 10
)

// geminiSettings is the part of a settings.json that bears on the shell.
type geminiSettings struct {
	Tools struct {
		Core                 []string `json:"core"`
		Allowed              []string `json:"allowed"`
		ConfirmationRequired []string `json:"confirmationRequired"`
		Exclude              []string `json:"exclude"`
	} `json:"tools"`
	Security struct {
		ToolSandboxing bool `json:"toolSandboxing"`
	} `json:"security"`
	PolicyPaths      []string `json:"policyPaths"`
	AdminPolicyPaths []string `json:"adminPolicyPaths"`
	geminiHooks
}

type geminiHooks struct {
	Hooks struct {
		BeforeTool []struct {
			Matcher string `json:"matcher"`
			Hooks   []struct {
				Command   string `json:"command"`
				TimeoutMs int64  `json:"timeout"`
			} `json:"hooks"`
		} `json:"BeforeTool"`
	} `json:"hooks"`
}

// geminiPolicy is a [[rule]] of a policy file. The members of type any are a text or a list of texts.
type geminiPolicy struct {
	ToolName         any            `toml:"toolName"`
	CommandPrefix    any            `toml:"commandPrefix"`
	CommandRegex     string         `toml:"commandRegex"`
	ArgsPattern      string         `toml:"argsPattern"`
	Decision         string         `toml:"decision"`
	Priority         float64        `toml:"priority"`
	AllowRedirection bool           `toml:"allowRedirection"`
	McpName          string         `toml:"mcpName"`
	ToolAnnotations  map[string]any `toml:"toolAnnotations"`
	Modes            []string       `toml:"modes"`
	Subagent         string         `toml:"subagent"`
	Interactive      *bool          `toml:"interactive"`
}

// geminiLoader gathers the rules from all the places where Gemini CLI looks.
type geminiLoader struct {
	geminiRules
	env shell.Env
	dir string
}

// loadGemini takes the client's command line, since that may name more policy files.
func loadGemini(env shell.Env, dir string, commandLine []string) (rules, error) {
	user := filepath.Join(cmp.Or(env.Get("GEMINI_CLI_HOME"), env.Get("HOME")), ".gemini")
	system := "/etc/gemini-cli"
	if runtime.GOOS == "darwin" {
		system = "/Library/Application Support/GeminiCli"
	}
	systemSettings := cmp.Or(env.Get("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), filepath.Join(system, "settings.json"))
	systemDefaults := filepath.Join(filepath.Dir(systemSettings), "system-defaults.json")
	files := slices.Compact([]string{
		cmp.Or(env.Get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), systemDefaults),
		filepath.Join(user, "settings.json"),
		filepath.Join(dir, ".gemini", "settings.json"),
		systemSettings,
	})

	l := &geminiLoader{env: env, dir: dir}
	userPolicies := flagValues(commandLine, "--policy")
	adminPolicies := append(flagValues(commandLine, "--admin-policy"), filepath.Join(system, "policies"))
	var core, allowed toolList // a later file's list replaces an earlier one's
	for _, file := range files {
		var settings geminiSettings
		if err := readJSON(file, &settings); err != nil {
			return nil, err
		}
		if settings.Tools.Core != nil {
			core = toolList{settings.Tools.Core, "tools.core in " + file}
		}
		if settings.Tools.Allowed != nil {
			allowed = toolList{settings.Tools.Allowed, "tools.allowed in " + file}
		}
		if settings.Security.ToolSandboxing {
			l.sandboxed = file
		}
		l.addList(toolList{settings.Tools.Exclude, "tools.exclude in " + file}, geminiDeny, excludePriority)
		confirm := toolList{settings.Tools.ConfirmationRequired, "tools.confirmationRequired in " + file}
		l.addList(confirm, geminiAsk, confirmPriority)
		l.addHooks(settings.geminiHooks, env)
		userPolicies = append(userPolicies, settings.PolicyPaths...)
		adminPolicies = append(adminPolicies, settings.AdminPolicyPaths...)
	}
	if entries := flagValues(commandLine, "--allowed-tools"); len(entries) > 0 {
		allowed = toolList{entries, "--allowed-tools"}
	}
	l.addAllowlists(core, allowed)

	if len(userPolicies) == 0 {
		userPolicies = []string{filepath.Join(user, "policies")}
	}
	err := cmp.Or(
		l.addPolicies(adminPolicies, adminTier),
		l.addPolicies(userPolicies, userTier),
		l.addExtensions(filepath.Join(user, "extensions")),
	)
	// Between equals, the stricter rule goes first.
	order := []string{geminiDeny, geminiAsk, geminiAllow}
	slices.SortStableFunc(l.rules, func(a, b geminiRule) int {
		return cmp.Or(b.priority-a.priority, slices.Index(order, a.decision)-slices.Index(order, b.decision))
	})
	return &l.geminiRules, err
}

// flagValues returns the values of a flag that may be repeated, and may hold a list with commas.
func flagValues(commandLine []string, flag string) (values []string) {
	for i, word := range commandLine {
		value, joined := strings.CutPrefix(word, flag+"=")
		if word == flag && i+1 < len(commandLine) {
			value = commandLine[i+1]
		} else if !joined {
			continue
		}
		for item := range strings.SplitSeq(value, ",") {
			values = append(values, strings.TrimSpace(item))
		}
	}
	return values
}

// toolList is a setting with entries such as run_shell_command and run_shell_command(git).
type toolList struct {
	entries []string
	source  string
}

func isGeminiShell(tool string) bool {
	return tool == geminiShell || tool == "ShellTool" || tool == "*"
}

// addList reports whether any of the entries names a command.
func (l *geminiLoader) addList(list toolList, decision string, priority int) (namesCommand bool) {
	for _, entry := range list.entries {
		tool, prefix, hasPrefix := strings.Cut(strings.TrimSuffix(entry, ")"), "(")
		if !isGeminiShell(tool) {
			continue
		}
		rule := geminiRule{decision: decision, priority: priority, source: entry + " of " + list.source}
		if hasPrefix {
			rule.pattern = regexp.MustCompile(prefixPattern(prefix))
			namesCommand = true
		}
		l.rules = append(l.rules, rule)
	}
	return namesCommand
}

// addAllowlists adds the two lists that also deny what they leave out.
func (l *geminiLoader) addAllowlists(core, allowed toolList) {
	denyRest := func(list toolList, priority int) {
		l.rules = append(l.rules, geminiRule{decision: geminiDeny, priority: priority - restStep, source: list.source})
	}
	if core.entries != nil {
		l.addList(core, geminiAllow, corePriority)
		denyRest(core, corePriority)
	}
	if namesCommand := l.addList(allowed, geminiAllow, allowedPriority); namesCommand {
		denyRest(allowed, allowedPriority)
	}
}

func prefixPattern(prefix string) string {
	return regexp.QuoteMeta(`"command":`+strings.TrimSuffix(jsonString(prefix), `"`)) + `(?:[\s"]|\\")`
}

func (l *geminiLoader) addHooks(declared geminiHooks, env shell.Env) {
	env = append(slices.Clone(env), "GEMINI_PROJECT_DIR="+l.dir, "GEMINI_CWD="+l.dir, "CLAUDE_PROJECT_DIR="+l.dir)
	for _, group := range declared.Hooks.BeforeTool {
		// A matcher that Go cannot read, such as "*", is taken to match.
		if matches, err := regexp.MatchString(group.Matcher, geminiShell); err == nil && !matches {
			continue
		}
		for _, hook := range group.Hooks {
			timeout := cmp.Or(time.Duration(hook.TimeoutMs)*time.Millisecond, hookTimeout)
			l.hooks = append(l.hooks, guardHook{command: hook.Command, dir: l.dir, env: env, timeout: timeout})
		}
	}
}

func (l *geminiLoader) addExtensions(folder string) error {
	entries, _ := os.ReadDir(folder) // most users have none
	for _, entry := range entries {
		extension := filepath.Join(folder, entry.Name())
		if info, err := os.Stat(extension); err != nil || !info.IsDir() {
			continue
		}
		var manifest struct {
			ExcludeTools []string `json:"excludeTools"`
		}
		var hooks geminiHooks
		err := cmp.Or(
			readJSON(filepath.Join(extension, "gemini-extension.json"), &manifest),
			readJSON(filepath.Join(extension, "hooks", "hooks.json"), &hooks),
			l.addPolicies([]string{filepath.Join(extension, "policies")}, extensionTier),
		)
		if err != nil {
			return err
		}
		l.addList(toolList{manifest.ExcludeTools, "excludeTools in " + extension}, geminiDeny, excludePriority)
		// An extension's hook says ${extensionPath}, which the shell can expand as well as Gemini CLI.
		l.addHooks(hooks, append(slices.Clone(l.env), "extensionPath="+extension, "workspacePath="+l.dir))
	}
	return nil
}

// addPolicies reads policy files, and folders of them.
func (l *geminiLoader) addPolicies(paths []string, tier int) error {
	for _, path := range paths {
		path = resolve(path, l.dir, l.env.Get("HOME"))
		files := []string{path}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			files, _ = fs.Glob(os.DirFS(path), "*.toml") // the pattern is sound
		}
		for _, file := range files {
			if err := l.addPolicyFile(resolve(file, path, ""), tier); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *geminiLoader) addPolicyFile(file string, tier int) error {
	var content struct {
		Rules []geminiPolicy `toml:"rule"`
	}
	if err := readTOML(file, &content); err != nil {
		return err
	}
	for i, declared := range content.Rules {
		if !declared.applies(tier) {
			continue
		}
		rule := geminiRule{
			decision: declared.Decision, priority: tier + int(declared.Priority),
			allowRedirection: declared.AllowRedirection, source: fmt.Sprintf("rule %d in %s", i+1, file),
		}
		if pattern := declared.pattern(); pattern != "" {
			compiled, err := regexp.Compile(pattern)
			if err != nil && declared.Decision == geminiAllow {
				continue
			}
			if err != nil { // JavaScript's regexps have features that Go's lack, such as lookahead
				return fmt.Errorf("%s: %w", rule.source, err)
			}
			rule.pattern = compiled
		}
		l.rules = append(l.rules, rule)
	}
	return nil
}

// applies reports whether the rule counts for the shell. drover does not know the mode or the
// sub-agent, so a rule that depends on those counts if it restricts, and not if it allows.
func (p geminiPolicy) applies(tier int) bool {
	if p.McpName != "" || p.ToolAnnotations != nil || !slices.ContainsFunc(textList(p.ToolName), isGeminiShell) {
		return false
	}
	// In the remaining mode, plan, Gemini CLI itself keeps drover from running commands.
	modes := []string{"default", "autoEdit", "yolo"}
	holdsIn := func(mode string) bool { return len(p.Modes) == 0 || slices.Contains(p.Modes, mode) }
	if p.Decision != geminiAllow {
		return slices.ContainsFunc(modes, holdsIn)
	}
	inEveryMode := !slices.ContainsFunc(modes, func(mode string) bool { return !holdsIn(mode) })
	return inEveryMode && p.Subagent == "" && p.Interactive == nil && tier != extensionTier
}

func (p geminiPolicy) pattern() string {
	var alternatives []string
	for _, prefix := range textList(p.CommandPrefix) {
		alternatives = append(alternatives, prefixPattern(prefix))
	}
	switch {
	case len(alternatives) > 0:
		return strings.Join(alternatives, "|")
	case p.CommandRegex != "":
		return `"command":"` + p.CommandRegex
	default:
		return p.ArgsPattern
	}
}

func textList(value any) (texts []string) {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		if text, isText := item.(string); isText {
			texts = append(texts, text)
		}
	}
	return texts
}
