# Runs start-up files in bash. capture.go says what it defines first, and report.go what is reported.

# An alias that replaces a program is dropped at once, or it would be expanded into the functions that follow.
alias() {
	builtin alias "$@" || return
	local __word
	for __word; do
		[[ $__word == ?*=* ]] || continue
		__word=${__word%%=*}
		if builtin type -P -- "$__word" >/dev/null || builtin enable -- "$__word" 2>/dev/null; then
			builtin unalias -- "$__word"
		fi
	done
}
__own=$'\n'$(compgen -v)$'\n'

# Before 4.1, bash traces only to its standard error, which start-up files may capture.
if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 401)); then
	exec 97>>"$__trace"
	BASH_XTRACEFD=97
	PS4=$'+\t${PWD-}\t${BASH_SOURCE-}\t'
	set -x
fi

if [[ -z $__source ]]; then
	# A system's profile may replace PATH, which must not cost the client its own.
	__path=$PATH
	if [[ -r /etc/profile ]]; then . /etc/profile; fi
	PATH=$__path:$PATH
	__rc=~/.bashrc
	for __file in ~/.bash_profile ~/.bash_login ~/.profile; do
		if [[ -r $__file ]]; then
			if [[ $(<"$__file") == *.bashrc* ]]; then __rc=; fi
			. "$__file"
			break
		fi
	done
	if [[ -r $__rc ]]; then . "$__rc"; fi
fi
/bin/sh -c "$__variables" >>"$__report"
if [[ -z $__source ]]; then
	HISTFILE=/dev/null
	for __hook in ${PROMPT_COMMAND+"${PROMPT_COMMAND[@]}"}; do eval "$__hook"; done
else
	. "$__source"
fi

set +eux
trap - DEBUG EXIT ERR
unset -f alias
__record() { builtin printf '%s\0%s\0%s\0' "$@"; }
{
	/bin/sh -c "$__variables"
	/bin/sh -c "$__sockets"
	__record process "$$" ''
	__record process "$!" ''
	for __name in dotglob nullglob failglob nocaseglob nocasematch lastpipe xpg_echo inherit_errexit; do
		if shopt -q "$__name" 2>/dev/null; then __record option "$__name" ''; fi
	done
	for __name in pipefail noclobber; do
		if shopt -qo "$__name"; then __record option "-o $__name" ''; fi
	done
	shopt -u nocasematch
	# These two give a meaning to what was an error, or a plain star, so the command may have them too.
	for __name in extglob globstar; do
		if shopt -q "$__name" 2>/dev/null; then __record setting '' "shopt -s $__name"$'\n'; fi
	done

	set -f
	IFS=$'\n'
	for __name in $(compgen -v); do
		case $__name in
		__own | __path | __rc | __file | __hook | __name | BASH* | COMP_* | HIST* | FUNCNAME | PIPESTATUS) continue ;;
		PS1) continue ;; # scripts take it for the sign of an interactive shell
		PROMPT_COMMAND) ;;
		*) if [[ $__own == *$'\n'$__name$'\n'* ]]; then continue; fi ;;
		esac
		__record value "$__name" "${!__name}"
		builtin printf 'variable\0%s\0' "$__name"
		declare -p -- "$__name"
		builtin printf '\0'
	done
	for __name in $(compgen -A function -X __record); do
		builtin printf 'function\0%s\0' "$__name"
		declare -f -- "$__name"
		builtin printf '\0'
	done
	for __name in $(compgen -a); do
		if ((BASH_VERSINFO[0] >= 4)); then
			__line=${BASH_ALIASES[$__name]}
		else
			__line=$(builtin alias -- "$__name")
			eval "__line=${__line#*=}"
		fi
		__record alias "$__name" "$__line"
	done
	__record end '' ''
} >>"$__report"
