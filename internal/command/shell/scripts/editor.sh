# git's editor for a command that has no terminal. $1 is the file to edit.
# It travels in a variable of every such command, on one line and less these comments.

# An editor that the command chose is run, in git's order of precedence. Of git's
# settings, only those given with -c count: the others name the person's editor.
given() { git config --show-scope --get "$1" 2>/dev/null | sed -n 's/^command.//p'; }
case $1 in */git-rebase-todo) chosen=$(given sequence.editor) ;; *) chosen= ;; esac
for editor in "$chosen" "$GIT_EDITOR" "$(given core.editor)" "$VISUAL" "$EDITOR"; do
	case $editor in '' | *DROVER_EDITOR* | *needs-a-terminal*) ;; *) exec sh -c "$editor \"\$@\"" "$editor" "$@" ;; esac
done

refuse() { echo "drover: an editor needs a terminal, and this command has none. $1" >&2; exit 1; }
case $1 in
*/git-rebase-todo)
	# A list of nothing but picks would succeed without the change that -i was meant for.
	grep -Eq '^(fixup|squash|exec|[fsx]) ' "$1" || refuse 'Set GIT_SEQUENCE_EDITOR to a command that edits the list, or to true.'
	echo 'drover: the list that git prepared is used unedited.' >&2
	;;
*/COMMIT_EDITMSG | */MERGE_MSG | */TAG_EDITMSG)
	# git runs a reword's editor from a rebase. An amend by hand, after that has stopped, is refused as well.
	tail -n 1 "${1%/*}/rebase-merge/done" 2>/dev/null | grep -Eq '^(reword|r) ' &&
		refuse 'To reword, use git commit --amend -m; to keep the message, set GIT_EDITOR=true.'
	sed '/^. -* >8 -*$/,$d' "$1" | grep -q '^[[:space:]]*[^#[:space:]]' || refuse 'Give the message with -m or -F.'
	echo 'drover: the message that git prepared is used unedited.' >&2
	;;
*) refuse ;;
esac
