package policy

import (
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// The variables that choose a program, load code or a configuration, or that a shell evaluates.
const (
	riskyNames = `ENV IFS HOME SHELL SHELLOPTS PS0 PS1 PS2 PS3 PS4 PWD OLDPWD GLOBIGNORE EXECIGNORE
		POSIXLY_CORRECT FCEDIT TMOUT RANDOM SRANDOM SECONDS LINENO OPTIND HISTCMD MAILCHECK UID EUID PPID
		TMPDIR TMPPREFIX ZDOTDIR NULLCMD READNULLCMD ARGV0 STTY VISUAL BROWSER MORE
		CC CXX CPP FC LD AR AS NM RANLIB STRIP MAKE MAKEFILES GCC_EXEC_PREFIX PKG_CONFIG RUSTC RUSTDOC
		GOROOT GOENV GOWORK GOTOOLCHAIN GOTOOLDIR GOPROXY GOSUMDB GONOSUMDB GOINSECURE GOPRIVATE GOAUTH GOVCS
		GOCACHE GOCACHEPROG GOMODCACHE GOBIN GCCGO VIRTUAL_ENV VIMINIT EXINIT VIMRUNTIME
		GZIP BZIP2 ZIPOPT TAPE HOSTALIASES LOCALDOMAIN TERMINFO TERMCAP
		KUBECONFIG SSLKEYLOGFILE WGETRC INPUTRC PSQLRC NETRC MANOPT MANROFFOPT PHPRC`
	riskyPrefixes = `LD_ DYLD_ BASH GIT_ SSH_ SUDO_ XDG_ GLIBC_ GCONV_ MALLOC_ PYTHON PYTEST_ PIP_ UV_ CONDA_
		NODE_ NPM_ YARN_ PNPM_ BUN_ DENO_ COREPACK_ PERL RUBY GEM_ BUNDLE_ LUA_ PHP_ R_
		JAVA_ _JAVA_ JDK_ DOTNET_ CORECLR_ CARGO_ RUSTC_ RUSTUP_ CGO_ CMAKE_ LESS DOCKER_
		OPENSSL_ SSL_ CURL_ RSYNC_ CVS_ SVN_ HG HIST PROMPT TEXTDOMAIN ZSH ZLE_ DROVER_ OPENCLAW_ __`
	riskySuffixes = `PATH PAGER EDITOR ASKPASS PRELOAD
		_SHELL _HOME _COMMAND _CMD _PROGRAM _EXECUTABLE _WRAPPER _LAUNCHER _HELPER _HOOK _PLUGINS
		_OPTIONS _OPTS _OPT FLAGS _CONFIG _CONFIG_FILE _CONFIG_DIR _CONF _RCFILE _STARTUP _PROXY`
	// plainNames match a risky prefix or suffix, but are harmless.
	plainNames = `NODE_ENV NODE_NO_WARNINGS NODE_DISABLE_COLORS
		PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONIOENCODING PYTHONUTF8
		CGO_ENABLED CARGO_TERM_COLOR DOCKER_BUILDKIT GIT_TERMINAL_PROMPT GIT_OPTIONAL_LOCKS
		GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_COMMITTER_DATE`
	zshNames = `path cdpath fpath manpath mailpath module_path commands functions aliases galiases saliases
		options nameddirs argv histchars prompt psvar watch
		COLUMNS LINES SHLVL SAVEHIST GID EGID USERNAME ERRNO FUNCNEST KEYTIMEOUT LISTMAX LOGCHECK
		TRY_BLOCK_ERROR TRY_BLOCK_INTERRUPT DIRSTACKSIZE PERIOD REPORTTIME REPORTMEMORY BAUD`
)

// variableHazard returns why a command may not set a variable, or "".
func (j *judge) variableHazard(name string) string {
	if !syntax.ValidName(name) {
		return fmt.Sprintf("%q is not a plain variable's name", name)
	}
	key := name
	if strings.Contains(name, "_") { // npm and curl also read theirs in lower case
		key = strings.ToUpper(name)
	}
	riskyInZsh := inTable(zshNames, name) || strings.HasSuffix(name, "_functions")
	risky := inTable(riskyNames, name) || j.isZsh() && riskyInZsh
	for prefix := range strings.FieldsSeq(riskyPrefixes) {
		matchesInAnyCase := inTable("NPM_ YARN_ PNPM_", prefix) && strings.HasPrefix(key, prefix)
		risky = risky || strings.HasPrefix(name, prefix) || matchesInAnyCase
	}
	for suffix := range strings.FieldsSeq(riskySuffixes) {
		risky = risky || strings.HasSuffix(name, suffix) || suffix == "_PROXY" && strings.HasSuffix(key, suffix)
	}
	if risky && !inTable(plainNames, name) {
		return name + " can change what runs"
	}
	return ""
}
