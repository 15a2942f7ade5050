package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover/drover/internal/testing/testenv"
)

func TestAScheduledCommandRunsInItsZoneAfterARestart(t *testing.T) {
	b := newLedgerBox(t)
	tokyo, err := os.ReadFile("/usr/share/zoneinfo/Asia/Tokyo")
	if err != nil {
		testenv.Missing(t, "tzdata")
	}
	b.write("zone", string(tokyo))
	plain := b.env
	offsets := map[string]string{}
	add := func(tz, offset string, timing ...string) ran {
		b.env = append(slices.Clone(plain), "TZ="+tz)
		added := b.cli(append([]string{"cron", "add", "--command", "date +%z"}, timing...)...)
		offsets[strings.TrimSpace(added.stdout)] = offset
		return added
	}
	contains(t, add("<+03>-3", "+0300", "--at", "tomorrow 9am").stderr, " 09:00:00 +03")
	add(filepath.Join(b.work, "zone"), "+0900", "--cron", "0 3 29 2 *")
	add(":Asia/Kathmandu", "+0545", "--every", "24h")
	add("JST-9", "+0530", "--at", "48h", "--tz", "Asia/Kolkata")

	must(t, os.Remove(filepath.Join(b.work, "zone")))
	b.env = append(slices.Clone(plain), "TZ=HST10")
	b.stopDaemon()
	equal(t, "the schedules", len(offsets), 4)
	for id, offset := range offsets {
		equal(t, "the exit code of a run", b.cli("cron", "run", id).code, 0)
		contains(t, b.nthRun(id, 1).Summary, offset)
	}
}
