package e2e

import "testing"

// A leaf node also tells its clients a cluster's name, and cannot hold replicas.
func TestFleetWorksOnALoneServerThatNamesACluster(t *testing.T) {
	t.Parallel()
	f := &fleet{t: t, server: startNATS(t, "cluster {name: alone}")}
	equal(t, "whether the node is listed", f.worker("big", "").sees("big").Serves, true)
}
