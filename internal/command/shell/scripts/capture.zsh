# Prepares zsh to run start-up files. capture.go says what it defines first and calls afterwards,
# and report.go what is reported.

# An alias that replaces a program is dropped at once, or it would be expanded into the functions that follow.
alias() {
	builtin alias "$@" || return
	emulate -L zsh
	local __word
	for __word in ${${(M)@:#?*=*}%%=*}; do
		if (( ${+builtins[$__word]} )) || whence -p -- $__word >/dev/null; then
			builtin unalias -- $__word 2>/dev/null
		fi
	done
	return 0
}

# zsh's own trace goes to its standard error, which start-up files may capture. So this runs before each command,
# and writes its first line as bash's trace would. It expands only the words that cannot run or assign anything.
__note() {
	emulate -L zsh
	local __word
	local -a __words __lines=("${(@f)ZSH_DEBUG_CMD}")
	# Other commands name no file, or have their parts noted one by one.
	[[ $__lines[1] == (*' () {'|case *|if *|while *|return*|shift*|alias *|bindkey *|zstyle *) ]] && return
	for __word in ${(z)__lines[1]}; do
		if [[ $__word == *\$* && $__word != *[\`\'\\=?\(\[]* ]]; then
			eval '__word=${(qq)${(e)${__word//\"}}}' 2>/dev/null
		fi
		__words+=($__word)
	done
	builtin print -r -u $__tracing -- "+"$'\t'$PWD$'\t'$__current$'\t'"$__words"
}

__record() { builtin printf '%s\0%s\0%s\0' "$@"; }

# Reports the first stage, and does what precedes a prompt, which is where direnv and its like work.
__prompt() {
	unset HISTFILE
	/bin/sh -c "$__variables" >>"$__report"
	if [[ -z $__source ]]; then
		for __hook in precmd "${precmd_functions[@]}"; do
			if typeset -f -- "$__hook" >/dev/null; then "$__hook"; fi
		done
	fi
}

__write_report() {
	set +eux
	trap - DEBUG ZERR
	local __options="$(setopt)" __name
	emulate -R zsh
	/bin/sh -c "$__variables"
	/bin/sh -c "$__sockets"
	__record process $$ ''
	__record process $! ''
	for __name in ${(f)__options}; do
		case ${__name#no} in
		(interactive|login|monitor|zle|shinstdin|singlecommand|privileged|restricted|*rcs|verbose|sourcetrace) ;;
		(*) __record option $__name '' ;;
		esac
	done
	for __name in ${(k)modules[(R)loaded]}; do
		[[ $__name == zsh/(main|zle*|comp*|newuser) ]] || __record setting '' "zmodload $__name"$'\n'
	done
	__record setting '' "$(typeset -p fpath; hash -dL; zmodload -e zsh/zutil && zstyle -L)"$'\n'

	for __name in ${(k)parameters}; do
		[[ ${parameters[$__name]} == *(special|local|undefined)* ]] && continue
		[[ $__name == (__own|__hook|__current|__tracing|_(|pat|postpat)comps|_services|HIST*|ZSH_DEBUG_CMD) ]] && continue
		(( ${__own[(Ie)$__name]} )) && continue
		typeset -g +H -- $__name
		__record value $__name "${(P)__name}"
		builtin printf 'variable\0%s\0' $__name
		typeset -p -- $__name
		builtin printf '\0'
	done
	for __name in ${(k)functions}; do
		[[ $__name == (alias|__note|__record|__prompt|__write_report|TRAP*|zshexit) ]] && continue
		builtin printf 'function\0%s\0' $__name
		typeset -f -- $__name
		builtin printf '\0'
	done
	for __name in ${(k)aliases}; do
		__record alias $__name "${aliases[$__name]}"
	done
	__record end '' ''
}

zmodload zsh/parameter
__own=(${(k)parameters})
exec {__tracing}>>$__trace
# The completion system runs too many commands to follow, and commands have no use for it.
trap '__current=${(%):-%x}; [[ $__current == */comp(init|audit|dump) ]] || __note "$@"' DEBUG
