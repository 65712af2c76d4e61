package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/gitsource/forge"
	"github.com/poolsync/poolsync/internal/cron"
	"github.com/poolsync/poolsync/internal/pace"
)

// RunOptions configure the agent.
type RunOptions struct {
	Options
	// Schedule is a cron expression, in Timezone or UTC.
	Schedule, Timezone string
	// Listen is the address of the webhook, the metrics and the probes. Empty serves nothing.
	Listen                  string
	TLSCertFile, TLSKeyFile string
	// With neither a WebhookSecret nor a WebhookSecretFile the webhook is off.
	WebhookSecret, WebhookSecretFile string
}

func (o RunOptions) schedule() (*cron.Schedule, error) {
	return cron.ParseSchedule(cmp.Or(o.Schedule, DefaultSchedule), o.Timezone)
}

// CheckSchedule says what is wrong with the schedule or its time zone.
func (o RunOptions) CheckSchedule() error {
	_, err := o.schedule()
	return err
}

// service is a running agent.
type service struct {
	*agent
	schedule *cron.Schedule
	// hint asks the leader to fetch. A standby passes it on.
	hint      pace.Signal
	fetch     pace.Signal
	leading   atomic.Bool
	connected atomic.Bool
}

// Run syncs at start, on the schedule, on a webhook and on drift, and rolls
// nodes, for as long as it holds the Lease. It stands by while another agent
// does. It returns nil once ctx ends, and an error only if it cannot work at all.
func Run(ctx context.Context, options RunOptions) error {
	when, err := options.schedule()
	if err != nil {
		return err
	}
	a, err := newAgent(options.Options)
	if err != nil {
		return err
	}
	defer a.close()
	s := &service{agent: a, schedule: when, hint: pace.NewSignal(), fetch: pace.NewSignal()}
	a.publisher.Metrics.SetLeader(false)

	group, groupCtx := errgroup.WithContext(ctx)
	if options.Listen != "" {
		listener, err := s.listen(options)
		if err != nil {
			return err
		}
		group.Go(func() error { return listener.Run(groupCtx) })
	}
	group.Go(func() error { return s.serve(groupCtx) })
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (s *service) listen(options RunOptions) (*httpServer, error) {
	webhook, err := s.webhook(options)
	if err != nil {
		return nil, err
	}
	listener, err := listenHTTP(serverOptions{
		Address: options.Listen, Webhook: webhook, Metrics: s.publisher.Metrics.Handler(),
		CertFile: options.TLSCertFile, KeyFile: options.TLSKeyFile, Log: s.Log,
		Ready: func() error {
			if !s.connected.Load() {
				return errors.New("not connected to the cluster yet")
			}
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	s.Log.Info().Str("address", listener.Address()).Bool("webhook", webhook != nil).Msg("listening")
	return listener, nil
}

func (s *service) webhook(options RunOptions) (http.Handler, error) {
	secret := func() ([]byte, error) { return []byte(options.WebhookSecret), nil }
	if options.WebhookSecretFile != "" {
		secret = func() ([]byte, error) { return os.ReadFile(options.WebhookSecretFile) }
		if value, err := secret(); err != nil {
			return nil, fmt.Errorf("reading the webhook secret: %w", err)
		} else if len(bytes.TrimSpace(value)) == 0 {
			return nil, fmt.Errorf("the webhook secret in %s is empty", options.WebhookSecretFile)
		}
	} else if options.WebhookSecret == "" {
		return nil, nil
	}
	webhook := forge.WebhookOptions{Secret: secret, Trigger: s.hint.Raise, Observe: s.publisher.Metrics.Webhook}
	// In a repository of its own, the rendered branch may have the source branch's name.
	if s.RenderedBranch != s.Revision.Branch {
		webhook.IgnoreBranch = s.RenderedBranch
	}
	return forge.Webhook(webhook), nil
}

// serve bids for the Lease again and again: losing it is no reason to stop.
func (s *service) serve(ctx context.Context) error {
	client, err := kube.Connect(ctx, s.Kubeconfig, s.Namespace, s.Log)
	if err == nil {
		err = client.EnsureNamespace(ctx)
	}
	if err != nil {
		return err
	}
	s.connected.Store(true)
	defer s.startPublishing(ctx)()
	var relaying sync.WaitGroup
	defer relaying.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	relaying.Go(func() { s.relayHints(ctx, client) })

	election := kube.Election{Identity: s.identity, Duration: s.LeaseDuration, Wait: true, Woken: s.fetch.Raise}
	retry := pace.Backoff(pace.Moment, 10*time.Second)
	for ctx.Err() == nil {
		started := time.Now()
		err := client.Lead(ctx, election, func(ctx context.Context) error { return s.lead(ctx, client) })
		if errors.As(err, new(*state.NewerFormatError)) || errors.Is(err, state.ErrStockRunning) {
			return err
		}
		if time.Since(started) > time.Minute {
			retry = pace.Backoff(pace.Moment, 10*time.Second)
		}
		if ctx.Err() == nil {
			s.Log.Warn().Err(err).Msg("not leading")
			pace.Sleep(ctx, retry.Step())
		}
	}
	return nil
}

// relayHints hands webhooks to whichever agent leads.
func (s *service) relayHints(ctx context.Context, client *kube.Client) {
	retry := pace.Backoff(pace.Moment, time.Minute)
	for s.hint.Await(ctx, time.Time{}); ctx.Err() == nil; s.hint.Await(ctx, time.Time{}) {
		if s.leading.Load() {
			s.fetch.Raise()
		} else if err := client.WakeLeader(ctx); err != nil {
			s.Log.Warn().Err(err).Msg("passing a webhook to the leader: trying again")
			pace.Sleep(ctx, retry.Step())
			s.hint.Raise()
			continue
		}
		retry = pace.Backoff(pace.Moment, time.Minute)
	}
}
