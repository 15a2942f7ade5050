package bus

import (
	"context"
	"time"
)

// These interfaces are all that the fleet sees of NATS, so its logic can be tested without a server.

// Bus keeps one node connected.
type Bus interface {
	// Run connects, and does so again whenever the connection is lost, until ctx ends.
	Run(ctx context.Context)
	// Conn returns the connection, or why there is none. It waits only for the first attempt to connect.
	Conn(ctx context.Context) (Conn, error)
	// Failure returns why there is no connection, once an attempt has failed.
	Failure() error
}

// Conn is one connection to a server.
type Conn interface {
	// Context ends with the connection.
	Context() context.Context
	// Prepare makes the streams that are missing.
	Prepare(ctx context.Context) error

	// Open returns a link to a node, which learns of it with the first value. The caller closes it.
	Open(to Address) (Link, error)
	// Broadcast tells every node that is connected now.
	Broadcast(news []byte) error

	// Register replaces this node's record.
	Register(ctx context.Context, record []byte) error
	// Lookup returns a node's record and when the server got it, or ErrNoNode.
	Lookup(ctx context.Context, node string) (record []byte, at time.Time, err error)
	// Names returns the nodes that have a record, in order.
	Names(ctx context.Context) ([]string, error)

	// Enqueue puts a ticket in a selector's queue, unless it is there.
	//
	// A ticket cannot be taken back: on nats-server 2.9.10, purging one subject makes the queue's
	// consumer skip the other tickets too. The requester turns down the claim of a stale ticket instead.
	Enqueue(ctx context.Context, selector, id string) error
	// Queue returns a selector's queue.
	Queue(ctx context.Context, selector string) (Queue, error)

	// PublishEnding stores an ending for its requester.
	PublishEnding(ctx context.Context, requester string, ending []byte) error
	// TakeEndings passes each ending that is meant for this node to take, and offers it again if take fails.
	// It returns when ctx ends or the stream cannot be read.
	TakeEndings(ctx context.Context, take func(worker string, ending []byte) error) error
}

// Link carries values between two nodes, whole and in order, until it breaks. It never
// repeats a value. One goroutine may Send while another is in Receive.
type Link interface {
	// Peer is the node at the other end.
	Peer() Address
	// Context ends when the link breaks, or either end closes it.
	Context() context.Context
	// Send passes on a value as JSON, and blocks while the peer is behind.
	Send(value any) error
	// Receive decodes the next value.
	Receive(value any) error
	// Close ends the link. The peer can still read what has been sent.
	Close()
}

// Queue is the tickets of one selector.
type Queue interface {
	// Next waits for the oldest ticket, and returns nil if none comes in a while. Workers that wait take turns.
	Next(ctx context.Context) (Ticket, error)
}

// Ticket stands for one piece of work, which stays with its requester until a worker claims it.
type Ticket interface {
	// ID is the id of the work.
	ID() string
	// Requester is the node that has the work.
	Requester() Address
	// Done removes the ticket. If that fails the ticket comes again, which is harmless.
	Done()
	// Return leaves the ticket to the next worker.
	Return()
	// Postpone offers the ticket again later, for a requester that does not answer. After a few times it is dropped.
	Postpone()
}
