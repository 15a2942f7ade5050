# Reports fish's variables once it has read its start-up files. capture.go says what it defines first.
/bin/sh -c $__variables >>$__report
# The first prompt would also greet, and start to build completions.
functions --erase __fish_on_interactive
emit fish_prompt
set --erase fish_trace
begin
	/bin/sh -c $__variables
	/bin/sh -c $__sockets
	printf 'process\0%s\0\0' $fish_pid $last_pid
	printf 'end\0\0\0'
end >>$__report
