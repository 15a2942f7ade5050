package sandbox

import "testing"

func TestRightsOnlyNarrow(t *testing.T) {
	all := []Rights{{Workspace: "/w"}}
	for bits := range 1 << 5 {
		r := Rights{Workspace: "/w", Confined: true, ReadOnly: bits&1 != 0, Network: bits&2 != 0, Declared: bits&4 != 0}
		if bits&8 != 0 {
			r.Writable = []string{"/out"}
		}
		if bits&16 != 0 {
			r.Hidden = []string{"/keys"}
		}
		all = append(all, r)
	}
	for _, a := range all {
		for _, b := range all {
			if both := Narrow(a, b); !Covers(a, both) || !Covers(b, both) {
				t.Errorf("%+v and %+v come to %+v", a, b, both)
			}
		}
	}
}

func TestWiderRightsAreNotCovered(t *testing.T) {
	rights := Rights{Workspace: "/w", Confined: true, Hidden: []string{"/keys"}, Declared: true}
	for name, widen := range map[string]func(*Rights){
		"unconfined": func(r *Rights) { r.Confined = false },
		"elsewhere":  func(r *Rights) { r.Workspace = "/other" },
		"writable":   func(r *Rights) { r.Writable = []string{"/out"} },
		"hidden":     func(r *Rights) { r.Hidden = nil },
		"network":    func(r *Rights) { r.Network = true },
		"repository": func(r *Rights) { r.Declared = false },
	} {
		wider := rights
		if widen(&wider); Covers(rights, wider) {
			t.Errorf("%s is covered", name)
		}
	}
	readOnly := rights
	if readOnly.ReadOnly = true; Covers(readOnly, rights) {
		t.Error("writing is covered")
	}
}
