package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"

	"github.com/poolsync/poolsync/agent/state"
)

const (
	stateName   = "poolsync-state"
	stateKey    = "state.json"
	historyName = "poolsync-history"
	historyKey  = "history.json.gz"
)

// ErrStateChanged refuses an update that was decided from an older state.
var ErrStateChanged = errors.New("the stored state has changed")

type storedState struct {
	version string
	data    []byte
	value   *state.State
	err     error
}

func trimState(object runtime.Object) *storedState {
	configMap := object.(*corev1.ConfigMap)
	stored := &storedState{version: configMap.ResourceVersion, data: []byte(configMap.Data[stateKey])}
	stored.value, stored.err = state.Decode(stored.data)
	if stored.err != nil {
		stored.err = fmt.Errorf("cannot read the ConfigMap %s/%s: %w", configMap.Namespace, stateName, stored.err)
	}
	return stored
}

func (s *storedState) same(other *storedState) bool { return s.version == other.version }

var noState = trimState(&corev1.ConfigMap{})

func (w *Watch) storedState() *storedState {
	if stored, exists := w.stored.get(w.namespace + "/" + stateName); exists {
		return stored
	}
	return noState
}

// State gives the stored state, which the caller must not change. Two calls
// give the same pointer unless it was stored again between them.
func (w *Watch) State() (*state.State, error) {
	stored := w.storedState()
	return stored.value, stored.err
}

// RefreshState reads the state afresh.
func (w *Watch) RefreshState(ctx context.Context) (*state.State, error) {
	if err := w.stored.load(ctx); err != nil {
		return nil, fmt.Errorf("reading the state: %w", err)
	}
	return w.State()
}

// UpdateState lets change edit a copy of the state, and stores the copy if it
// differs. If someone else was quicker, change is called again on theirs.
func (w *Watch) UpdateState(ctx context.Context, change func(*state.State) error) error {
	w.storing.Lock()
	defer w.storing.Unlock()
	return retry.OnError(retry.DefaultRetry, Stale, func() error { return w.store(ctx, w.storedState(), change) })
}

// SwapState is UpdateState for a change that only fits the state it was made from.
func (w *Watch) SwapState(ctx context.Context, from *state.State, change func(*state.State)) error {
	w.storing.Lock()
	defer w.storing.Unlock()
	stored := w.storedState()
	if stored.value != from {
		return ErrStateChanged
	}
	err := w.store(ctx, stored, func(next *state.State) error { change(next); return nil })
	if Stale(err) {
		return ErrStateChanged
	}
	return err
}

func (w *Watch) store(ctx context.Context, stored *storedState, change func(*state.State) error) error {
	if stored.err != nil {
		return stored.err
	}
	next, err := state.Decode(stored.data)
	if err != nil {
		return err
	}
	if err := change(next); err != nil {
		return err
	}
	before, beforeErr := stored.value.Encode()
	data, err := next.Encode()
	if err = errors.Join(beforeErr, err); err != nil || bytes.Equal(before, data) {
		return err
	}
	configMap := &corev1.ConfigMap{ObjectMeta: w.ownMeta(stateName), Data: map[string]string{stateKey: string(data)}}
	configMap.ResourceVersion = stored.version
	written, err := w.saveConfigMap(ctx, configMap)
	if err != nil {
		// The write may have met a newer state, or taken effect unanswered.
		return errors.Join(fmt.Errorf("storing the state: %w", err), w.stored.load(ctx))
	}
	w.stored.put(written, true)
	return nil
}

func (c *Client) saveConfigMap(ctx context.Context, configMap *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	if configMap.ResourceVersion == "" {
		return c.core.ConfigMaps(c.namespace).Create(ctx, configMap, metav1.CreateOptions{})
	}
	return c.core.ConfigMaps(c.namespace).Update(ctx, configMap, metav1.UpdateOptions{})
}

// History reads which commit reached which node when.
func (c *Client) History(ctx context.Context) (*state.History, error) {
	history, _, err := c.readHistory(ctx)
	return history, err
}

func (c *Client) readHistory(ctx context.Context) (history *state.History, version string, err error) {
	configMap, err := c.core.ConfigMaps(c.namespace).Get(ctx, historyName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		configMap = &corev1.ConfigMap{}
	} else if err != nil {
		return nil, "", fmt.Errorf("reading the history: %w", err)
	}
	if history, err = state.DecodeHistory(configMap.BinaryData[historyKey]); err != nil {
		return nil, "", fmt.Errorf("cannot read the ConfigMap %s/%s: %w", c.namespace, historyName, err)
	}
	return history, configMap.ResourceVersion, nil
}

// AddHistory stores the visits that the history lacks.
func (c *Client) AddHistory(ctx context.Context, visits []state.Visit) error {
	history, version, err := c.readHistory(ctx)
	if err != nil || !history.Add(visits) {
		return err
	}
	data, err := history.Encode()
	if err != nil {
		return err
	}
	configMap := &corev1.ConfigMap{ObjectMeta: c.ownMeta(historyName), BinaryData: map[string][]byte{historyKey: data}}
	configMap.ResourceVersion = version
	if _, err := c.saveConfigMap(ctx, configMap); err != nil {
		return fmt.Errorf("storing the history: %w", err)
	}
	return nil
}
