package e2e

import "testing"

func TestAConfinedCallersProfileIsConfined(t *testing.T) {
	b := newConfinedBox(t, confineAll+`, tools: {exec: {shellInit: "profile"}}`)
	outside := b.outside()
	b.env = append(b.env, "HOME="+b.work)
	b.write(".bashrc", "touch "+outside+"/file; export WAS=$("+whereAmI+"); tell() { echo $WAS; }")
	equal(t, "where it ran", b.mcp().exec("tell").Aggregated, "confined\n")
	isEmpty(t, outside)
}
