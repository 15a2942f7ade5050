package shell

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// fallbackLocale is the one UTF-8 locale that needs no installing.
	fallbackLocale = "C.UTF-8"
	// localeFolder is where glibc keeps the others.
	localeFolder = "/usr/lib/locale"
	// listTimeout bounds the program that lists them.
	listTimeout = 5 * time.Second
)

var systemLocales = locales{folder: localeFolder, list: listLocales}

// ReplaceMissingLocales puts C.UTF-8 in the place of each UTF-8 locale that is not installed, as is common in a
// container or over ssh. One missing locale, for whichever category, makes programs take all text for ASCII.
func (e *Env) ReplaceMissingLocales() {
	if runtime.GOOS == "linux" {
		e.replaceLocalesNotIn(&systemLocales)
	}
}

func (e *Env) replaceLocalesNotIn(installed *locales) {
	if e.Get("LOCPATH") != "" || e.Get("LOCALE_ARCHIVE") != "" { // the caller has locales of its own
		return
	}
	for i, entry := range *e {
		name, value, _ := strings.Cut(entry, "=")
		if name != "LANG" && !strings.HasPrefix(name, "LC_") || value == fallbackLocale {
			continue
		}
		locale := normalLocale(value)
		if strings.Contains(locale, "utf8") && installed.lack(locale) {
			(*e)[i] = name + "=" + fallbackLocale
		}
	}
}

// normalLocale makes en_US.UTF-8 and en_US.utf8 one name.
func normalLocale(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "") }

// locales remembers which locales are installed, so that a command does not pay for a listing.
type locales struct {
	folder string
	list   func() []string

	mu    sync.Mutex
	names []string
	// version is that of the folder when names was listed.
	version string
}

// lack reports whether a locale is known to be missing. It reads no file for one that has been seen.
func (l *locales) lack(locale string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.Contains(l.names, locale) {
		return false
	}
	version := modified(l.folder) + ", " + modified(l.folder+"/locale-archive")
	if version != l.version {
		l.names = l.list()
		l.version = version
	}
	// If even the fallback is not listed, the system has none to offer, or the listing failed.
	return slices.Contains(l.names, normalLocale(fallbackLocale)) && !slices.Contains(l.names, locale)
}

func modified(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return "never"
	}
	return info.ModTime().String()
}

// listLocales returns nothing where there is no locale program, as with musl, for which all locales are UTF-8.
func listLocales() []string {
	ctx, cancel := context.WithTimeout(context.Background(), listTimeout)
	defer cancel()
	listed, err := exec.CommandContext(ctx, "/usr/bin/locale", "-a").Output()
	if err != nil {
		return nil
	}
	// An alias may leave out the codeset, as en_IN does for en_IN.UTF-8.
	names := strings.Fields(normalLocale(string(listed)))
	for _, name := range names {
		language, modifier, _ := strings.Cut(name, "@")
		if strings.Contains(language, "_") && !strings.Contains(language, ".") {
			names = append(names, strings.TrimSuffix(language+".utf8@"+modifier, "@"))
		}
	}
	return names
}
