package doctor

import (
	"fmt"

	"github.com/drover/drover/internal/config"
	"github.com/drover/drover/internal/server/httpserver"
)

// ReadConfig returns a file's settings as the daemon would take them, and what they name that will not
// work. With an error, nothing runs under the file, and the settings are the defaults. home is the user's.
func ReadConfig(file *config.File, home string) (settings *config.Config, unusable []error, err error) {
	if settings, err = file.Load(); err != nil {
		return settings, nil, err
	}
	unusable = settings.Dangling(home)
	if listen := settings.Listen(); listen.Address != "" {
		listen.CertFile = file.Resolve(listen.CertFile, home)
		listen.KeyFile = file.Resolve(listen.KeyFile, home)
		if err := httpserver.CheckListen(listen); err != nil {
			unusable = append(unusable, fmt.Errorf("cannot listen on %s: %w", listen.Address, err))
		}
	}
	return settings, unusable, nil
}
