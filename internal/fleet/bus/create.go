package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// JetStream's codes for a stream that it will not make as asked.
const (
	tooFewPeers      = 10005
	notClustered     = 10074
	maxBytesRequired = 10113
	noTierOfReplicas = 10120
)

const (
	wantedReplicas = 3
	// maxStreamBytes is the size of a stream in an account that demands one.
	maxStreamBytes = 64 << 20
)

// create makes a stream with as many replicas as the servers can hold, up to three.
// Only a refusal tells a lone server: a leaf node names a cluster too.
func (c *natsConn) create(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	for config.Replicas = wantedReplicas; ; config.Replicas-- {
		stream, err := c.createWithinAccount(ctx, config)
		if config.Replicas == 1 || !c.needsFewerReplicas(err) {
			return stream, err
		}
	}
}

// needsFewerReplicas is false for a cluster of three that is short of a server for now.
// A stream keeps its number of replicas, so that server is worth waiting for.
func (c *natsConn) needsFewerReplicas(err error) bool {
	switch codeOf(err) {
	case notClustered, noTierOfReplicas:
		return true
	case tooFewPeers:
		return len(strings.Split(c.bus.URL, ",")) < wantedReplicas && !strings.Contains(err.Error(), "offline")
	}
	return false
}

// createWithinAccount gives the stream a size only if the account demands it, since the server reserves that much.
func (c *natsConn) createWithinAccount(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := c.js.CreateStream(ctx, config)
	if codeOf(err) != maxBytesRequired {
		return stream, err
	}
	account, err := c.js.AccountInfo(ctx)
	if err != nil {
		return nil, err
	}
	limits := account.Limits
	if tier, ok := account.Tiers[fmt.Sprint("R", config.Replicas)]; ok {
		limits = tier.Limits
	}
	const shares = 4 // one for each stream, and one to spare
	config.MaxBytes = maxStreamBytes
	for _, limit := range []int64{limits.StoreMaxStreamBytes, limits.MaxStore / int64(shares*config.Replicas)} {
		if limit > 0 {
			config.MaxBytes = min(config.MaxBytes, limit)
		}
	}
	return c.js.CreateStream(ctx, config)
}

// codeOf returns JetStream's code for a refusal, or 0.
func codeOf(err error) jetstream.ErrorCode {
	if refused, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refused.ErrorCode
	}
	return 0
}
