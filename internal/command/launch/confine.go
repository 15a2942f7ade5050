package launch

import (
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/sandbox"
	"github.com/drover/drover/internal/keeper/protocol"
)

func rightsOf(call *api.Call, command wire.Command) (sandbox.Rights, error) {
	if command.Elevated {
		return call.ElevatedRights()
	}
	return call.Rights(), nil
}

// confine is the last step before a start, since its mounts follow the disk as it is then.
func confine(call *api.Call, start *protocol.Start) (err error) {
	start.Program, err = sandbox.Confine(call.Config.Home(), start.Record.Rights, start.Program)
	if err != nil {
		return wire.Refuse(wire.Denied, "%v", err)
	}
	return nil
}
