package status

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/poolsync/poolsync/test/tools"
)

const secretPath = "/services/T0/B0/s3cr3t"

// chat answers with the given statuses in turn, and then with 200.
type chat struct {
	*httptest.Server
	mu    sync.Mutex
	texts []string
}

func startChat(t *testing.T, statuses ...int) *chat {
	c := &chat{}
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var message struct{ Text string }
		if err := json.NewDecoder(r.Body).Decode(&message); err != nil || r.URL.Path != secretPath {
			t.Errorf("bad request to %s: %v", r.URL, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.texts = append(c.texts, message.Text); len(c.texts) <= len(statuses) {
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, r.URL.Path, statuses[len(c.texts)-1])
		}
	}))
	t.Cleanup(c.Close)
	return c
}

func (c *chat) heard() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.texts)
}

func newNotifier(t *testing.T, o NotifyOptions) (*Notifier, *bytes.Buffer) {
	t.Helper()
	var log bytes.Buffer
	o.Log = zerolog.New(&log)
	n, err := NewNotifier(o)
	if err != nil {
		t.Fatal(err)
	}
	n.backoff = time.Millisecond
	return n, &log
}

func sendAll(t *testing.T, n *Notifier, texts ...string) {
	t.Helper()
	for _, text := range texts {
		n.Send(text)
	}
	if err := n.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestRetriesDependOnTheAnswer(t *testing.T) {
	for _, c := range []struct {
		statuses     []int
		heard, inLog string
	}{
		{nil, "ab", ""},
		{[]int{500, 429}, "aaab", ""},
		{[]int{404}, "ab", "404 Not Found"},
		{[]int{307}, "ab", "307"},
		{[]int{503, 503, 503, 503, 503}, "aaaaab", "503"},
	} {
		chat := startChat(t, c.statuses...)
		n, log := newNotifier(t, NotifyOptions{URL: chat.URL + secretPath})
		sendAll(t, n, "a", "b")
		if heard := strings.Join(chat.heard(), ""); heard != c.heard {
			t.Errorf("%v: heard %q, want %q", c.statuses, heard, c.heard)
		}
		if text := log.String(); (text == "") != (c.inLog == "") || !strings.Contains(text, c.inLog) || strings.Contains(text, "s3cr3t") {
			t.Errorf("%v: logged %q, want %q", c.statuses, text, c.inLog)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	chat := startChat(t)
	n, _ := newNotifier(t, NotifyOptions{URL: chat.URL + secretPath})
	sendAll(t, n, "<!channel> & @here [x](y)\x1b\u202e\nnext", strings.Repeat("é", maxRunes+5))
	want := []string{"&lt;!channel&gt; &amp; @\u200bhere [x]\u200b(y)  \nnext", strings.Repeat("é", maxRunes) + "…"}
	if got := chat.heard(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFullQueueLosesItsOldest(t *testing.T) {
	chat := startChat(t)
	n, log := newNotifier(t, NotifyOptions{URL: chat.URL + secretPath})
	var texts []string
	for i := range queueLength + 3 {
		texts = append(texts, strconv.Itoa(i))
	}
	sendAll(t, n, texts...)
	if got := chat.heard(); !slices.Equal(got, texts[3:]) || strings.Count(log.String(), "dropped") != 3 {
		t.Errorf("heard %q, logged %s", got, log)
	}
}

func TestFlushFinishesWhatRunLeft(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		stop()
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer down.Close()
	file := filepath.Join(t.TempDir(), "url")
	tools.WriteFile(t, file, []byte(down.URL))
	n, _ := newNotifier(t, NotifyOptions{URLFile: file})

	var running sync.WaitGroup
	running.Go(func() { n.Run(ctx) })
	n.Send("a")
	running.Wait()

	chat := startChat(t)
	tools.WriteFile(t, file, []byte("\ufeff"+chat.URL+secretPath+"\r\n"))
	sendAll(t, n, "b")
	if got := chat.heard(); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("heard %q", got)
	}
}

func TestTheURLIsInNoError(t *testing.T) {
	for _, o := range []NotifyOptions{{URL: "hooks/s3cr3t"}, {URL: "https://s3cr3t/\n/x"}, {URLFile: "https://127.0.0.1/s3cr3t"}} {
		if _, err := NewNotifier(o); err == nil || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("New(%+v) = %v", o, err)
		}
	}

	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	n, log := newNotifier(t, NotifyOptions{URL: hangsUp.URL + secretPath})
	sendAll(t, n, "a")
	if text := log.String(); !strings.Contains(text, "gave up") || strings.Contains(text, "s3cr3t") || strings.Contains(text, "127.0.0.1") {
		t.Errorf("logged %q", text)
	}
}

func TestWithoutAURLNothingIsSent(t *testing.T) {
	n, err := NewNotifier(NotifyOptions{})
	if n != nil || err != nil {
		t.Fatalf("got %v, %v", n, err)
	}
	n.Run(t.Context())
	sendAll(t, n, "a")
}
