package wire

import (
	"net/http"
	"strconv"
	"strings"
)

// FetchOutput is the operation by which a caller of exec.run reads its command's true output.
const FetchOutput = "exec.fetch"

// The headers of exec.run that join a command to its caller.
const (
	// OutputHeader asks for the true bytes in place of the log: OutputMerged or OutputApart.
	OutputHeader = "Drover-Output"
	// DescriptorsHeader lists, with commas, the numbers that the command is to have for the
	// descriptors that come with the request's bytes, as SCM_RIGHTS on the Unix socket.
	DescriptorsHeader = "Drover-Descriptors"
)

// The values of OutputHeader.
const (
	OutputMerged = "merged"
	OutputApart  = "apart"
)

// maxDescriptorNumber is above the numbers that shells give to redirections.
const maxDescriptorNumber = 1023

// Fetch is the arguments of exec.fetch.
type Fetch struct {
	SessionID string `json:"sessionId" required:"true" doc:"The command."`
	Stdout    int64  `json:"stdout,omitempty" doc:"How many bytes of standard output the caller has."`
	Stderr    int64  `json:"stderr,omitempty" doc:"How many bytes of standard error the caller has."`
}

// NotItsCaller refuses exec.fetch to a session other than the one that runs the command.
func NotItsCaller(id string) *Refusal {
	return Refuse(Denied, "only the session that runs %s may fetch its true output; exec.output gives its log", id)
}

// CanPass reports whether a descriptor's number is one that a command can be given.
func CanPass(number int) bool { return number >= 0 && number <= maxDescriptorNumber }

// NamedDescriptors returns those that a command names by a path, as it does where a shell has replaced <(...).
func NamedDescriptors(line string) (numbers []int) {
	for _, folder := range []string{"/dev/fd/", "/proc/self/fd/"} {
		for _, rest := range strings.Split(line, folder)[1:] {
			digits := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
			if number, err := strconv.Atoi(digits); err == nil {
				numbers = append(numbers, number)
			}
		}
	}
	return numbers
}

// FormatDescriptors returns the value of DescriptorsHeader.
func FormatDescriptors(numbers []int) string {
	texts := make([]string, len(numbers))
	for i, number := range numbers {
		texts[i] = strconv.Itoa(number)
	}
	return strings.Join(texts, ",")
}

// ReadDescriptors is the inverse of FormatDescriptors.
func ReadDescriptors(header http.Header) (numbers []int, err error) {
	list := header.Get(DescriptorsHeader)
	if list == "" {
		return nil, nil
	}
	seen := map[int]bool{}
	for text := range strings.SplitSeq(list, ",") {
		number, err := strconv.Atoi(text)
		if err != nil || !CanPass(number) || seen[number] {
			return nil, Refuse(Invalid, "the header %s must list different numbers from 0 to %d, not %.80q",
				DescriptorsHeader, maxDescriptorNumber, list)
		}
		seen[number] = true
		numbers = append(numbers, number)
	}
	return numbers, nil
}

// ReadOutputHeader returns the value of OutputHeader, or "".
func ReadOutputHeader(header http.Header) (string, error) {
	value := header.Get(OutputHeader)
	if value != "" && value != OutputMerged && value != OutputApart {
		return "", Refuse(Invalid,
			"the header %s must be %s or %s, not %.40q", OutputHeader, OutputMerged, OutputApart, value)
	}
	return value, nil
}
