package status

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"github.com/poolsync/poolsync/internal/pace"
)

const (
	queueLength = 100
	maxAttempts = 5
)

// NotifyOptions say where messages go. The URL is a secret, and is never in an error or a log.
type NotifyOptions struct {
	// URLFile holds the URL, and is read for each message. It beats URL.
	URLFile string
	// URL is the URL as taken from the environment.
	URL string
	// Log hears of messages that are given up.
	Log zerolog.Logger
}

// Notifier delivers messages in order. It is safe to share between goroutines.
// A nil Notifier sends nothing.
type Notifier struct {
	options NotifyOptions
	client  *http.Client
	backoff time.Duration

	queue chan string
	wake  chan struct{}
	// inHand is a lock that holds the message whose delivery was cut short, or "".
	inHand chan string
}

// NewNotifier gives a Notifier, or nil if o names no URL.
func NewNotifier(o NotifyOptions) (*Notifier, error) {
	if o.URL == "" && o.URLFile == "" {
		return nil, nil
	}
	n := &Notifier{
		options: o,
		client: &http.Client{
			Timeout: 10 * time.Second,
			// A redirect would drop the body, and tell the next host the URL.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		backoff: time.Second,
		queue:   make(chan string, queueLength),
		wake:    make(chan struct{}, 1),
		inHand:  make(chan string, 1),
	}
	n.inHand <- ""
	if _, err := n.target(); err != nil {
		return nil, err
	}
	return n, nil
}

// Send queues plain text, which cannot mention anyone or hide a link. It never
// blocks: a full queue loses its oldest message.
func (n *Notifier) Send(text string) {
	if n == nil || text == "" {
		return
	}
	for queued := false; !queued; {
		select {
		case n.queue <- text:
			queued = true
		default:
			if n.next() != "" {
				n.options.Log.Warn().Msg("dropped a notification: too many are waiting")
			}
		}
	}
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

// Run delivers messages until ctx ends. What is left then stays for Flush.
func (n *Notifier) Run(ctx context.Context) {
	for n != nil && n.Flush(ctx) == nil {
		select {
		case <-n.wake:
		case <-ctx.Done():
			return
		}
	}
}

// Flush returns once every queued message is delivered or given up, whether or
// not Run is running. Its only error is that of ctx.
func (n *Notifier) Flush(ctx context.Context) error {
	if n == nil {
		return nil
	}
	var text string
	select {
	case text = <-n.inHand:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { n.inHand <- text }()
	if text == "" {
		text = n.next()
	}
	for ; text != ""; text = n.next() {
		err := n.deliver(ctx, text)
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			n.options.Log.Warn().Err(err).Msg("gave up on a notification")
		}
	}
	return nil
}

func (n *Notifier) next() string {
	select {
	case text := <-n.queue:
		return text
	default:
		return ""
	}
}

func (n *Notifier) deliver(ctx context.Context, text string) error {
	backoff := pace.Backoff(n.backoff, time.Minute)
	for attempt := 1; ; attempt++ {
		err := n.post(ctx, text)
		var refusal refusal
		hopeless := errors.As(err, &refusal) && refusal.final()
		if err == nil || hopeless || attempt == maxAttempts {
			return err
		}
		select {
		case <-time.After(max(backoff.Step(), refusal.retryAfter)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
