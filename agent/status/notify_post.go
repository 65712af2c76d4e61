package status

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/poolsync/poolsync/internal/document"
)

const (
	maxRunes          = 3000
	maxRetryAfterSecs = 60
)

type payload struct {
	Text        string `json:"text"`
	Markdown    bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
}

// refusal is an answer that is not a success. Its body is not kept: it may echo the URL.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r refusal) Error() string {
	return fmt.Sprintf("the notification webhook answered %d %s", r.status, http.StatusText(r.status))
}

func (r refusal) final() bool {
	return r.status < http.StatusInternalServerError && r.status != http.StatusTooManyRequests && r.status != http.StatusRequestTimeout
}

func (n *Notifier) post(ctx context.Context, text string) error {
	target, err := n.target()
	if err != nil {
		return err
	}
	body, err := json.Marshal(payload{Text: escape(text)})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return withoutURL(err, target)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := n.client.Do(request)
	if err != nil {
		return withoutURL(err, target)
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return refusal{response.StatusCode, time.Duration(min(max(seconds, 0), maxRetryAfterSecs)) * time.Second}
}

func (n *Notifier) target() (*url.URL, error) {
	text := n.options.URL
	if n.options.URLFile != "" {
		content, err := os.ReadFile(n.options.URLFile)
		// The path is left out: it may be the URL, given in the wrong place.
		if failure := new(fs.PathError); errors.As(err, &failure) {
			err = failure.Err
		}
		if err != nil {
			return nil, fmt.Errorf("read the file with the notification URL: %w", err)
		}
		text = string(document.Text(content))
	}
	target, err := url.Parse(strings.TrimSpace(text))
	if err != nil || target.Hostname() == "" || !slices.Contains([]string{"https", "http"}, target.Scheme) {
		return nil, errors.New("the notification URL is not one line that starts with https:// or http://")
	}
	return target, nil
}

// withoutURL drops the host too, which with some services is the secret.
func withoutURL(err error, target *url.URL) error {
	if failure := new(url.Error); errors.As(err, &failure) {
		err = failure.Err
	}
	return errors.New("reach the notification webhook: " + strings.ReplaceAll(err.Error(), target.Hostname(), "<host>"))
}

// Slack needs only the three entities. Others that take its format act on a bare
// @name or a Markdown link, which a zero-width space breaks.
var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "](", "]\u200b(")

func escape(text string) string {
	runes := []rune(text)
	if len(runes) > maxRunes {
		runes = append(runes[:maxRunes], '…')
	}
	for i, r := range runes {
		if r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			runes[i] = ' '
		}
	}
	return escaper.Replace(string(runes))
}
