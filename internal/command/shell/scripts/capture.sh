# Runs start-up files on a machine without bash. capture.go says what it defines first.
if [ -z "$__source" ]; then
	# A system's profile may replace PATH, which must not cost the client its own.
	__path=$PATH
	if [ -r /etc/profile ]; then . /etc/profile; fi
	PATH=$__path:$PATH
	if [ -r ~/.profile ]; then . ~/.profile; fi
fi
/bin/sh -c "$__variables" >>"$__report"
if [ -n "$__source" ]; then . "$__source"; fi
set +eu
trap - EXIT
{
	/bin/sh -c "$__variables"
	/bin/sh -c "$__sockets"
	printf 'process\0%s\0\0' "$$" "$!"
	printf 'end\0\0\0'
} >>"$__report"
