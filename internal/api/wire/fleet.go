package wire

// ListNodes is the operation that describes a fleet.
const ListNodes = "node.list"

// Nodes is the result of node.list.
type Nodes[Node any] struct {
	Nodes []Node `json:"nodes"`
}

// NoFleet refuses what needs a fleet in a daemon that has none.
func NoFleet() *Refusal {
	return Refuse(Invalid,
		"this daemon is in no fleet, so there are no nodes; set fleet in config.json5 and run `drover restart`")
}
