package daemon

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"

	ignition "github.com/coreos/ignition/v2/config/v3_5"
	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"github.com/vincent-petithory/dataurl"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

// Where a node's folder shows what is not a file of its config.
const (
	unitDir        = "/etc/systemd/system"
	kernelArgsFile = "/proc/cmdline"
	sshKeysFile    = "/home/core/.ssh/authorized_keys.d/ignition"
)

// config is a rendered MachineConfig, parsed once for all nodes.
type config struct {
	name     string
	spec     mcfgv1.MachineConfigSpec
	ignition igntypes.Config
	// contents holds all that goes into a node's folder, by path on the node.
	contents map[string][]byte
	// order holds those paths as the daemon writes them: files, units, and then the rest.
	order []string
}

func (c *config) add(nodePath string, contents []byte) {
	c.contents[nodePath] = contents
	c.order = append(c.order, nodePath)
}

func (d *Daemon) config(ctx context.Context, name string) (*config, error) {
	if name == "" {
		return nil, errors.New("the node names no MachineConfig")
	}
	object := d.configs.Get(name)
	for object == nil {
		// The cache may only be late.
		live, err := d.clients.MachineConfigs.Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			object = live
		} else if apierrors.IsNotFound(err) || kube.Sleep(ctx, outagePause) != nil {
			return nil, err
		}
	}
	parse, _ := d.parsed.LoadOrStore(fmt.Sprint(object.UID, "/", object.Generation), sync.OnceValues(func() (*config, error) {
		return parseConfig(object)
	}))
	return parse.(func() (*config, error))()
}

func parseConfig(object *mcfgv1.MachineConfig) (*config, error) {
	c := &config{name: object.Name, spec: object.Spec, contents: map[string][]byte{}}
	if raw := object.Spec.Config.Raw; raw != nil {
		var err error
		if c.ignition, _, err = ignition.ParseCompatibleVersion(raw); err != nil {
			return nil, fmt.Errorf("parsing %s: %w", c.name, err)
		}
	}
	for _, file := range c.ignition.Storage.Files {
		contents, err := decode(file.Contents)
		if err != nil {
			return nil, fmt.Errorf("could not decode file %s of %s: %w", file.Path, c.name, err)
		}
		c.add(file.Path, contents)
	}
	for _, unit := range c.ignition.Systemd.Units {
		if text := ptr.Deref(unit.Contents, ""); text != "" {
			c.add(path.Join(unitDir, unit.Name), []byte(text))
		}
		for _, dropin := range unit.Dropins {
			if text := ptr.Deref(dropin.Contents, ""); text != "" {
				c.add(path.Join(unitDir, unit.Name+".d", dropin.Name), []byte(text))
			}
		}
	}
	var keys []byte
	for _, user := range c.ignition.Passwd.Users {
		for _, key := range user.SSHAuthorizedKeys {
			keys = append(keys, key+"\n"...)
		}
	}
	if keys != nil {
		c.add(sshKeysFile, keys)
	}
	c.add(kernelArgsFile, []byte(strings.Join(c.spec.KernelArguments, " ")+"\n"))
	return c, nil
}

func decode(resource igntypes.Resource) ([]byte, error) {
	if resource.Source == nil {
		return nil, nil
	}
	url, err := dataurl.DecodeString(*resource.Source)
	if err != nil {
		// The library's message quotes the contents, and this one goes on the node.
		return nil, errors.New("its source is not a valid data URL")
	}
	if ptr.Deref(resource.Compression, "") != "gzip" {
		return url.Data, nil
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(url.Data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unzipped)
}
