package daemon

import (
	"context"
	"runtime"
	runtimemetrics "runtime/metrics"
	"syscall"
	"time"

	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/ledger/store"
	"github.com/drover/drover/internal/server/metrics"
	"github.com/drover/drover/internal/sys/version"
)

func (d *daemon) metricsOperation(table *api.Table) api.Operation {
	return api.Unary(wire.GetMetrics, "Give the daemon's metrics, as GET /metrics does.",
		func(ctx context.Context, call *api.Call, _ wire.None) (wire.Metrics, error) {
			var page metrics.Page
			page.Add("drover_build_info", "The daemon's version.", metrics.Samples{{version.String(), runtime.Version()}: 1}, "version", "goversion")
			page.Add("drover_config_valid", "0 while an error in config.json5 keeps commands from starting.", metrics.Flag(call.ConfigErr == nil))
			page.Add("drover_commands_limit", "tools.exec.maxRunning.", metrics.One(call.Settings.MaxRunningInAll))
			page.Add("drover_output_limit_bytes", "tools.exec.maxTotalLogBytes.", metrics.One(call.Config.MaxTotalLogBytes()))
			d.jobs.Measure(&page)
			table.Measure(&page)
			d.measureLedger(ctx, &page)
			d.measureProcess(&page)
			return wire.Metrics{Text: page.String()}, nil
		}).ForOperator()
}

// measureLedger leaves out what it cannot read, so that the rest is there when it is most needed.
func (d *daemon) measureLedger(ctx context.Context, page *metrics.Page) {
	d.ledger.CatchUp(ctx, "")
	healthy := d.tracker.Failure() == nil
	for _, gauge := range []struct {
		name, help, query string
		labels            []string
	}{
		{"drover_tasks", "Tasks in the ledger.", `SELECT runtime, status, count(*) FROM tasks GROUP BY 1, 2`, []string{"runtime", "status"}},
		{"drover_notices_unread", "Notices that no session has acknowledged.", `SELECT '', '', count(*) FROM notices`, nil},
		{"drover_approvals_pending", "Commands and questions that wait for a person.",
			`SELECT '', '', count(*) FROM approvals WHERE decision = '' AND expires_at > unixepoch('subsec') * 1000`, nil},
		{"drover_schedules", "Schedules that have a next run.", `SELECT '', '', count(*) FROM schedules WHERE next_at NOT NULL AND retired_at IS NULL`, nil},
		{"drover_webhook_posts_pending", "Posts that the webhook has yet to take.", `SELECT '', '', count(*) FROM posts`, nil},
	} {
		samples, err := store.Read(d.store, func(q store.Querier) (metrics.Samples, error) { return querySamples(q, gauge.query) })
		if healthy = healthy && err == nil; err == nil {
			page.Add(gauge.name, gauge.help, samples, gauge.labels...)
		}
	}
	page.Add("drover_agent_runs", "Runs of hosted agents that are queued or running.", metrics.One(d.host.Live()))
	page.Add("drover_ledger_healthy", "0 while the database cannot be read or written.", metrics.Flag(healthy))
}

// querySamples takes a query for two labels and a value.
func querySamples(q store.Querier, query string) (metrics.Samples, error) {
	rows, err := q.Query(query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	samples := metrics.Samples{}
	for rows.Next() {
		var (
			labels metrics.Labels
			value  float64
		)
		if err := rows.Scan(&labels[0], &labels[1], &value); err != nil {
			return nil, err
		}
		samples[labels] = value
	}
	return samples, rows.Err()
}

func (d *daemon) measureProcess(page *metrics.Page) {
	page.Add("process_start_time_seconds", "When the daemon started, since the epoch.", metrics.One(d.started.Unix()))
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		page.Add("process_cpu_seconds_total", "The daemon's own CPU time.", metrics.One(time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds()))
	}
	memory := []runtimemetrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	runtimemetrics.Read(memory)
	page.Add("drover_daemon_memory_bytes", "Memory that the daemon's Go runtime holds.", metrics.One(memory[0].Value.Uint64()-memory[1].Value.Uint64()))
	page.Add("go_goroutines", "The daemon's goroutines.", metrics.One(runtime.NumGoroutine()))
}
