package launch

import "github.com/drover/drover/internal/api"

// Folder resolves and checks a workdir as Plan does, for work that is no command.
func Folder(call *api.Call, given string) (string, error) { return workdir(call, given) }
