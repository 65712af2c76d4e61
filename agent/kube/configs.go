package kube

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
)

// maxSingleReads is where reading every MachineConfig gets cheaper than reading
// the changed ones.
const maxSingleReads = 40

// bodyCache holds the MachineConfigs of the last inventory.
type bodyCache struct {
	mutex   sync.Mutex
	configs map[string]*cluster.Live
}

// listConfigs lists metadata and reads only the bodies that changed. A cluster
// keeps hundreds of rendered configs of half a megabyte each.
func (c *Client) listConfigs(ctx context.Context, kind decl.Kind) ([]*cluster.Live, error) {
	c.bodies.mutex.Lock()
	defer c.bodies.mutex.Unlock()
	list, err := c.metadata.Resource(kind.Resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var configs []*cluster.Live
	var changed []decl.Ref
	for _, item := range list.Items {
		live := &cluster.Live{Ref: decl.ConfigRef(item.Name), Meta: item.ObjectMeta}
		switch cached := c.bodies.configs[item.Name]; {
		case live.Rendered():
			configs = append(configs, live)
		case cached != nil && cached.Meta.ResourceVersion == item.ResourceVersion:
			configs = append(configs, cached)
		default:
			changed = append(changed, live.Ref)
		}
	}
	if len(changed) > maxSingleReads {
		changed = nil
		if configs, err = c.list(ctx, kind); err != nil {
			return nil, err
		}
	}
	for _, ref := range changed {
		live, err := c.Get(ctx, ref)
		if err != nil {
			return nil, err
		} else if live != nil {
			configs = append(configs, live)
		}
	}
	c.bodies.configs = make(map[string]*cluster.Live, len(configs))
	for _, live := range configs {
		c.bodies.configs[live.Name] = live
	}
	return configs, nil
}
