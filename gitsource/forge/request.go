package forge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/poolsync/poolsync/gitsource/remote"
)

const (
	requestTimeout = 30 * time.Second
	maxReply       = 64 << 20
	// maxAttempts bounds the tries of one request, and of one operation.
	maxAttempts = 4
	// maxRateWait is the longest that a caller is kept waiting for a rate limit.
	maxRateWait = 90 * time.Second
	// unstatedRateWait is what GitHub asks for when a reply names no time.
	unstatedRateWait = time.Minute
	firstRetry       = 250 * time.Millisecond
)

// apiError is a reply other than success.
type apiError struct {
	status  int
	message string
	// wait is set if the reply is a rate limit.
	wait time.Duration
}

func (e *apiError) Error() string {
	detail := fmt.Sprintf("HTTP %d", e.status)
	if e.message != "" {
		detail += ": " + e.message
	}
	switch {
	case e.wait > 0:
		return fmt.Sprintf("the rate limit is reached for %s (%s)", e.wait.Round(time.Second), detail)
	case e.status == http.StatusUnauthorized:
		return fmt.Sprintf("authentication failed: the token was refused (%s)", detail)
	case e.status == http.StatusForbidden:
		return fmt.Sprintf("the token lacks the permission (%s)", detail)
	case e.status == http.StatusNotFound:
		return fmt.Sprintf("it was not found, or the token may not see it (%s)", detail)
	}
	return "the forge answered " + detail
}

// refusedWith reports whether err is a reply with one of the statuses, and no rate limit.
func refusedWith(err error, statuses ...int) bool {
	reply, ok := errors.AsType[*apiError](err)
	return ok && reply.wait == 0 && slices.Contains(statuses, reply.status)
}

// transient reports whether the same request may well succeed in a moment.
func transient(err error) bool {
	if reply, ok := errors.AsType[*apiError](err); ok {
		// GitLab answers 409 to two updates of a status at once.
		return reply.wait == 0 && (reply.status >= http.StatusInternalServerError || reply.status == http.StatusConflict)
	}
	return !remote.IsPermanent(err)
}

// retry repeats a whole operation, which must be safe to repeat after a lost reply.
func retry(ctx context.Context, operation func() error) error {
	backoff := wait.Backoff{Duration: firstRetry, Factor: 2, Steps: maxAttempts - 1}
	for {
		err := operation()
		worthRepeating := err != nil && transient(err) && backoff.Steps > 0
		if !worthRepeating {
			return err
		}
		if !sleep(ctx, backoff.Step()) {
			return err
		}
	}
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, duration time.Duration) bool {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < duration {
		return false
	}
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}

// send makes a request whose reply is of no interest.
func (c *Client) send(ctx context.Context, method, path string, body any) error {
	_, err := c.call(ctx, method, path, body, nil)
	return err
}

// call makes a request, and waits out short rate limits.
func (c *Client) call(ctx context.Context, method, path string, body, reply any) (http.Header, error) {
	for attempt := 1; ; attempt++ {
		header, err := c.callOnce(ctx, method, path, body, reply)
		limit, ok := errors.AsType[*apiError](err)
		shortLimit := ok && limit.wait > 0 && limit.wait <= maxRateWait
		if !shortLimit || attempt == maxAttempts {
			return header, err
		}
		if !sleep(ctx, limit.wait) {
			return header, err
		}
	}
}

func (c *Client) callOnce(ctx context.Context, method, path string, body, reply any) (http.Header, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, requestTimeout, fmt.Errorf("the forge did not answer within %s", requestTimeout))
	defer cancel()
	token, err := c.token(ctx)
	if err != nil {
		return nil, err
	}
	token = strings.TrimSpace(token)
	request, err := c.newRequest(ctx, method, path, token, body)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	switch {
	case err != nil:
		return nil, remote.Explain(ctx, request.URL.Host, err)
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, newAPIError(response, content, token)
	case len(content) > 0 && !json.Valid(content), reply != nil && json.Unmarshal(content, reply) != nil:
		return nil, remote.Permanentf("the reply is not what %s's API sends: check the forge's URL", c.name)
	}
	return response.Header, nil
}

func (c *Client) newRequest(ctx context.Context, method, path, token string, body any) (*http.Request, error) {
	if token == "" {
		return nil, remote.Permanentf("the forge's API needs a token, and none is given")
	}
	var content []byte
	if body != nil {
		var err error
		if content, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.root+path, bytes.NewReader(content))
	if err != nil {
		return nil, remote.Permanentf("%w", err)
	}
	request.Header.Set("Accept", "application/json")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	c.api.authorize(request.Header, token)
	return request, nil
}

func newAPIError(response *http.Response, content []byte, token string) *apiError {
	// GitLab's message is sometimes an object, by field.
	var said struct{ Message, Error json.RawMessage }
	_ = json.Unmarshal(content, &said)
	message := cmp.Or(string(said.Message), string(said.Error))
	_ = json.Unmarshal([]byte(message), &message)
	return &apiError{
		status:  response.StatusCode,
		message: remote.Quote(message, token),
		wait:    rateWait(response, bytes.Contains(content, []byte("rate limit"))),
	}
}

// rateWait is how long a reply asks us to wait, or 0 if it is no rate limit.
// GitHub's come as 403 as well as 429.
func rateWait(response *http.Response, saysSo bool) time.Duration {
	header := response.Header
	// Times are the server's, so they are measured against its clock.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	within := func(asked time.Duration) time.Duration { return min(max(asked, firstRetry), time.Hour) }
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		return within(time.Duration(seconds) * time.Second)
	}
	if until, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return within(until.Sub(now))
	}
	remaining := firstHeader(header, "X-RateLimit-Remaining", "RateLimit-Remaining")
	if response.StatusCode != http.StatusTooManyRequests && (response.StatusCode != http.StatusForbidden || (remaining != "0" && !saysSo)) {
		return 0
	}
	reset, err := strconv.ParseInt(firstHeader(header, "X-RateLimit-Reset", "RateLimit-Reset"), 10, 64)
	if err != nil || (remaining != "0" && remaining != "") {
		return unstatedRateWait
	}
	return within(time.Unix(reset, 0).Sub(now))
}
