package kube

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
)

const (
	digestKeyName     = "poolsync-digest-key"
	declarationsLabel = "poolsync.io/declarations"
	partsKey          = "parts"
	dataKey           = "data"
	// partSize leaves room below a Secret's limit of 1 MiB.
	partSize = 900 << 10
)

// ErrNotStored is a set of declarations whose Secrets are gone.
var ErrNotStored = errors.New("its stored declarations are gone")

// DigestKey gives the key of the digests that stand in for withheld content.
// With create it makes one if there is none; otherwise it then gives nil.
func (c *Client) DigestKey(ctx context.Context, create bool) ([]byte, error) {
	secrets := c.core.Secrets(c.namespace)
	secret, err := secrets.Get(ctx, digestKeyName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		if !create {
			return nil, nil
		}
		secret = &corev1.Secret{ObjectMeta: c.ownMeta(digestKeyName), Data: map[string][]byte{dataKey: []byte(rand.Text() + rand.Text())}}
		secret, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("getting the digest key: %w", err)
	}
	return secret.Data[dataKey], nil
}

func partName(digest string, part int) string {
	return fmt.Sprintf("poolsync-declarations-%s-%d", digest, part)
}

// SaveDeclarations stores a set under its digest, unless it is there already.
// The first part is written last, so that it vouches for the others.
func (c *Client) SaveDeclarations(ctx context.Context, digest string, objects []*decl.Object) error {
	secrets := c.core.Secrets(c.namespace)
	if _, err := secrets.Get(ctx, partName(digest, 0), metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	data, err := state.EncodeDeclarations(objects)
	if err != nil {
		return err
	}
	parts := slices.Collect(slices.Chunk(data, partSize))
	for i, part := range slices.Backward(parts) {
		secret := &corev1.Secret{
			ObjectMeta: c.ownMeta(partName(digest, i)),
			Data:       map[string][]byte{dataKey: part, partsKey: []byte(strconv.Itoa(len(parts)))},
		}
		secret.Labels[declarationsLabel] = digest
		_, err := secrets.Create(ctx, secret, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
		}
		if err != nil {
			return fmt.Errorf("storing the declarations: %w", err)
		}
	}
	return nil
}

// LoadDeclarations reads a stored set.
func (c *Client) LoadDeclarations(ctx context.Context, digest string) ([]*decl.Object, error) {
	var data []byte
	for part, parts := 0, 1; part < parts; part++ {
		secret, err := c.core.Secrets(c.namespace).Get(ctx, partName(digest, part), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, ErrNotStored
		}
		if err == nil {
			parts, err = strconv.Atoi(string(secret.Data[partsKey]))
		}
		if err != nil {
			return nil, fmt.Errorf("reading the Secret %s: %w", partName(digest, part), err)
		}
		data = append(data, secret.Data[dataKey]...)
	}
	return state.DecodeDeclarations(data)
}

// DropDeclarations deletes every stored set but the given ones.
func (c *Client) DropDeclarations(ctx context.Context, keep []string) error {
	secrets := c.metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(c.namespace)
	list, err := secrets.List(ctx, metav1.ListOptions{LabelSelector: declarationsLabel + "," + cluster.ManagedByLabel + "=" + cluster.ManagedByValue})
	if err != nil {
		return fmt.Errorf("listing the stored declarations: %w", err)
	}
	// Part 0 sorts first and so goes first: a set that is half gone is not vouched for.
	for _, secret := range list.Items {
		if slices.Contains(keep, secret.Labels[declarationsLabel]) {
			continue
		}
		if err := secrets.Delete(ctx, secret.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting the Secret %s: %w", secret.Name, err)
		}
	}
	return nil
}
