package output

import "testing"

func TestWhichFailuresGetAdviceToUseATerminal(t *testing.T) {
	for message, want := range map[string]bool{
		"sudo: a terminal is required to read the password":                  true,
		"sudo: no tty present and no askpass program specified":              true,
		"su: must be run from a terminal":                                    true,
		"the input device is not a TTY":                                      true,
		"gpg: signing failed: Inappropriate ioctl for device":                true,
		"gpg: cannot open '/dev/tty': No such device or address":             true,
		"gpg: signing failed: Operation cancelled":                           true,
		"gpg: signing failed: No secret key":                                 false,
		"error: gpg failed to sign the data":                                 true,
		"gpg failed to sign the data:\ngpg: signing failed: No secret key":   false,
		"Host key verification failed.":                                      true,
		"me@host: Permission denied (publickey,password).":                   true,
		"git@host: Permission denied (publickey).":                           true,
		"error: There was a problem with the editor 'vi'.":                   true,
		"open terminal failed: not a terminal":                               true,
		"cat: key: Permission denied":                                        false,
		"--- FAIL: TestTerminal":                                             false,
		"you have requested strict checking.\nHost key verification failed.": false,
	} {
		if advice := TerminalAdvice(message); (advice != "") != want {
			t.Errorf("%q gives %q", message, advice)
		}
	}
}
