package timezone

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/drover/drover/internal/testing/testenv"
)

var (
	winter = time.Date(2027, time.January, 15, 12, 0, 0, 0, time.UTC)
	summer = time.Date(2027, time.July, 15, 12, 0, 0, 0, time.UTC)
)

// copyOf copies one of the system's zones into a folder, under another name.
func copyOf(t *testing.T, zone, folder, name string) string {
	t.Helper()
	content, err := os.ReadFile("/usr/share/zoneinfo/" + zone)
	if err != nil {
		testenv.Missing(t, "tzdata")
	}
	path := filepath.Join(folder, name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEachFormOfTZGetsANameThatLasts(t *testing.T) {
	folder := t.TempDir()
	berlin := copyOf(t, "Europe/Berlin", folder, "office")
	copyOf(t, "Asia/Tokyo", folder, "Iceland")
	for env, want := range map[string]string{
		"TZ=":                               "UTC +0000 +0000",
		"TZ=:":                              "UTC +0000 +0000",
		"TZ=Asia/Tokyo":                     "Asia/Tokyo +0900 +0900",
		"TZ=:Asia/Tokyo":                    "Asia/Tokyo +0900 +0900",
		"TZ=/usr/share/zoneinfo/Asia/Tokyo": "Asia/Tokyo +0900 +0900",
		"TZ=JST-9":                          "JST-9 +0900 +0900",
		"TZ=UTC+3":                          "UTC+3 -0300 -0300",
		"TZ=<+0545>-5:45":                   "<+0545>-5:45 +0545 +0545",
		"TZ=EST5EDT,M3.2.0,M11.1.0":         "EST5EDT,M3.2.0,M11.1.0 -0500 -0400",
		"TZ=NZST-12NZDT,M9.5.0,M4.1.0/3":    "NZST-12NZDT,M9.5.0,M4.1.0/3 +1300 +1200",
		"TZ=AAA3BBB1,J60/-1,300":            "AAA3BBB1,J60/-1,300 -0300 -0100",
		"TZ=:" + berlin:                     "CET-1CEST,M3.5.0,M10.5.0/3 +0100 +0200",
		"TZ=office TZDIR=" + folder:         "CET-1CEST,M3.5.0,M10.5.0/3 +0100 +0200",
		"TZ=Iceland TZDIR=" + folder:        "JST-9 +0900 +0900",

		"TZ=Asia/Tokyo TZDIR=/usr/share/zoneinfo": "Asia/Tokyo +0900 +0900",
	} {
		name := FromEnv(strings.Fields(env), winter)
		zone, err := Load(name)
		if err != nil {
			t.Errorf("%s: %v", env, err)
			continue
		}
		if got := name + winter.In(zone).Format(" -0700") + summer.In(zone).Format(" -0700"); got != want {
			t.Errorf("%s is %s, want %s", env, got, want)
		}
	}
	for _, env := range []string{"", "TZ=:/etc/localtime", "TZ=localtime TZDIR=/etc"} {
		if name := FromEnv(strings.Fields(env), winter); name != Machine {
			t.Errorf("%q is %s, and not the machine's zone", env, name)
		}
	}
}

func TestAFileThatNoRuleDescribesKeepsItsPath(t *testing.T) {
	path := copyOf(t, "America/Sao_Paulo", t.TempDir(), "office")
	beforeItsLastChange := time.Date(2017, time.July, 1, 0, 0, 0, 0, time.UTC)
	if name := Name(path, "", beforeItsLastChange); name != path {
		t.Errorf("its name is %s", name)
	}
}

func TestWhatIsNoZoneIsRefused(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, tz := range []string{
		"Asia/Tokio", "JST", "+09:00", "Etc/GMT+15", "JST-99", "EST5EDT,M3.2.0", "EST5EDT,M13.2.0,M11.1.0",
		"../passwd", "/etc/passwd", "/no/such/file", "/dev/zero", pipe,
	} {
		if zone, err := Load(Name(tz, "", winter)); err == nil {
			t.Errorf("%s is taken for %v", tz, zone)
		}
	}
}
