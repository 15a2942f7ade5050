package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// stallTimeout is how long a consumer may be unavailable while its stream answers. It is above the time of an election.
const stallTimeout = 15 * time.Second

// consumer returns a durable consumer, which it makes if there is none.
//
// In a cluster each consumer elects a leader of its own, and after a partition and the loss of a server
// it may never agree on one again, though its stream has. Its messages would then wait for ever, so such
// a consumer is deleted and made anew. They stay in the stream, and one that comes twice is harmless.
func (c *natsConn) consumer(
	ctx context.Context, stream string, config jetstream.ConsumerConfig,
) (jetstream.Consumer, error) {
	config.AckWait = ackWait
	config.MaxWaiting = maxPullers
	config.MaxAckPending = -1
	key := consumerKey{stream, config.Durable}
	stalledSince := c.takeStall(key) // it starts afresh unless the stream answers and the consumer does not
	var consumer jetstream.Consumer
	err := c.using(ctx, stream, func(ctx context.Context, found jetstream.Stream) (err error) {
		if time.Since(stalledSince) >= stallTimeout {
			c.bus.Log.Warn("a consumer has no leader, and is made anew", "stream", stream, "consumer", config.Durable)
			_ = found.DeleteConsumer(ctx, config.Durable) // with no leader, it may go without an answer
			stalledSince = time.Now()
		}
		consumer, err = found.Consumer(ctx, config.Durable)
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			consumer, err = found.CreateOrUpdateConsumer(ctx, config)
		} else if err != nil {
			c.keepStall(key, stalledSince)
		}
		return err
	})
	return consumer, err
}

type consumerKey struct{ stream, name string }

// takeStall returns since when a consumer has been unavailable, or else the present, and forgets that.
func (c *natsConn) takeStall(key consumerKey) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	since, isStalled := c.stalls[key]
	delete(c.stalls, key)
	if !isStalled {
		return time.Now()
	}
	return since
}

func (c *natsConn) keepStall(key consumerKey, since time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stalls == nil {
		c.stalls = map[consumerKey]time.Time{}
	}
	c.stalls[key] = since
}
