package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/drover/drover/internal/approvals/policy"
)

// The values of security and askFallback, and then those of ask.
const (
	Deny      = "deny"
	Allowlist = "allowlist"
	Full      = "full"

	AskOff    = "off"
	AskOnMiss = "on-miss"
	AskAlways = "always"
)

// Policy says which commands run, and which wait for a person. The zero value is full trust.
type Policy struct {
	Rules                   []policy.Rule
	security, ask, fallback string
	// impliedAsk is the value that one of OpenClaw's modes implies. An explicit ask overrides it.
	impliedAsk string
}

// Security returns Deny, Allowlist or Full.
func (p Policy) Security() string { return cmp.Or(p.security, Full) }

// Ask returns AskOff, AskOnMiss or AskAlways.
func (p Policy) Ask() string { return cmp.Or(p.ask, p.impliedAsk, AskOff) }

// Fallback returns the security that applies to a request that nobody answers.
func (p Policy) Fallback() string { return cmp.Or(p.fallback, Deny) }

// IsOn reports whether there is anything to decide.
func (p Policy) IsOn() bool { return p.Security() != Full || p.ask == AskAlways }

// policyUse records what the whole file says of approvals, to find mistakes that involve two keys.
type policyUse struct {
	hasSecurity, hasAllowlistSecurity bool
	// ineffective is the error for the first setting that does nothing without the security "allowlist".
	ineffective error
	// unsupported is the error for the first setting of OpenClaw's that drover's allowlist cannot honour.
	unsupported error
}

func (u policyUse) check() error {
	switch {
	case !u.hasSecurity:
		return u.ineffective
	case u.hasAllowlistSecurity:
		return u.unsupported
	}
	return nil
}

func (u *policyUse) needsAllowlist(m member) {
	err := m.errorf(`has no effect under the default security; add security: "allowlist" beside it`)
	u.ineffective = cmp.Or(u.ineffective, err)
}

func policyKeys() []key {
	const exec = "tools.exec."
	const listThem = "list the programs in allowlist"
	securityShape := wordShape(Full, Allowlist, Deny, "ask", "auto")
	readFallback := func(m member) (string, error) { return m.oneOf(Deny, Allowlist, Full) }
	return []key{
		key{path: exec + "security", read: readSecurity, shape: securityShape}.or("mode"),
		{path: exec + "ask", read: readAsk, shape: wordShape(AskOff, AskOnMiss, AskAlways)},
		{path: exec + "allowlist", read: readAllowlist, shape: allowlistShape},
		setting(exec+"askFallback", wordShape(Deny, Allowlist, Full), readFallback,
			func(s *Settings, word string) { s.Policy.fallback = word }),
		unsupported(exec+"strictInlineEval",
			"telling an interpreter's inline code from a script, but by a rule's words", "false"),
		allowlistExtra(exec+"safeBins", listThem),
		allowlistExtra(exec+"safeBinProfiles", listThem+", with an argPattern"),
		allowlistExtra(exec+"safeBinTrustedDirs", listThem+", by a pattern"),
		allowlistExtra(exec+"grantExpiryDays", "`drover policy remove` removes a saved rule"),
	}
}

// allowlistExtra is a key of OpenClaw's that changes what an allowlist means. Without one it is only ignored.
func allowlistExtra(path, advice string) key {
	return key{path: path, decoy: true, read: func(r *reader, m member) error {
		if text := m.String(); text != "[]" && text != "{}" {
			err := m.errorf("is not supported; remove it, and %s", advice)
			r.config.policy.unsupported = cmp.Or(r.config.policy.unsupported, err)
		}
		r.ignore(m)
		return nil
	}}
}

// readSecurity also takes OpenClaw's modes. drover has no reviewer, so "auto" asks a person.
func readSecurity(r *reader, m member) error {
	security, _ := m.value.(string)
	deniedBy, impliedAsk := "", ""
	switch security {
	case Full, Allowlist:
	case Deny:
		deniedBy = m.path
	case "ask", "auto":
		security, impliedAsk = Allowlist, AskOnMiss
	default:
		return m.mustBe(`"full" or "deny" or "allowlist"`)
	}
	use := &r.config.policy
	use.hasSecurity = true
	if security == Allowlist {
		use.hasAllowlistSecurity = true
	}
	r.change(func(s *Settings) {
		s.execDeniedBy = deniedBy
		s.Policy.security = security
		s.Policy.impliedAsk = impliedAsk
	})
	return nil
}

func readAsk(r *reader, m member) error {
	ask, err := m.oneOf(AskOff, AskOnMiss, AskAlways)
	if ask == AskOnMiss {
		r.config.policy.needsAllowlist(m)
	}
	r.change(func(s *Settings) { s.Policy.ask = ask })
	return err
}

func readAllowlist(r *reader, m member) error {
	if _, ok := m.value.(list); !ok {
		return m.mustBe(`a list, such as ["ls", "git status"]`)
	}
	var rules []policy.Rule
	for _, entry := range m.children() {
		rule, err := readRule(entry)
		if err != nil {
			return err
		}
		rules = append(rules, rule)
		r.config.policy.needsAllowlist(m)
	}
	rules = slices.Clip(rules)
	r.change(func(s *Settings) { s.Policy.Rules = rules })
	return nil
}

// ruleBookkeeping lists the fields that OpenClaw adds to a rule for its own records. drover ignores them.
const ruleBookkeeping = "id source commandText lastUsedAt lastUsedCommand lastResolvedPath"

func readRule(m member) (rule policy.Rule, err error) {
	switch value := m.value.(type) {
	case string:
		rule, err = policy.Prefix(value)
	case object:
		var glob, arguments string
		readers := map[string]func(member) error{
			"pattern":    into(&glob, member.text),
			"argPattern": into(&arguments, member.text),
		}
		for note := range strings.FieldsSeq(ruleBookkeeping) {
			readers[note] = func(member) error { return nil }
		}
		if err := m.fields(readers); err != nil {
			return rule, err
		}
		rule, err = policy.Pattern(glob, arguments)
	default:
		return rule, m.mustBe(`a command's first words in quotes, or {pattern, argPattern}`)
	}
	if err != nil {
		return rule, m.errorf("is no rule: %v", err)
	}
	return rule, nil
}
