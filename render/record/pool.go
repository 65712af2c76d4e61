package record

import (
	"bytes"
	"cmp"
	"slices"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	"go.yaml.in/yaml/v3"

	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/withhold"
)

// node is node.yaml: all about a pool's nodes that is not the text of a file.
type node struct {
	Config          string     `yaml:"config"`
	NodeSelector    string     `yaml:"nodeSelector"`
	OSImage         string     `yaml:"osImage"`
	KernelType      string     `yaml:"kernelType"`
	KernelArguments []string   `yaml:"kernelArguments"`
	Extensions      []string   `yaml:"extensions"`
	FIPS            bool       `yaml:"fips"`
	Users           []nodeUser `yaml:"users"`
	Files           []nodePath `yaml:"files"`
	Units           []nodeUnit `yaml:"units"`
}

type nodeUser struct {
	Name     string                      `yaml:"name"`
	Password *string                     `yaml:"password,omitempty"`
	SSHKeys  []igntypes.SSHAuthorizedKey `yaml:"sshAuthorizedKeys,omitempty"`
}

type nodePath struct {
	Path   string `yaml:"path"`
	Mode   string `yaml:"mode"`
	Owner  string `yaml:"owner"`
	Source string `yaml:"source,omitempty"`
	// StoredAs is the file's name under files/, if its path could not be.
	StoredAs   string `yaml:"storedAs,omitempty"`
	Withheld   bool   `yaml:"withheld,omitempty"`
	Unreadable bool   `yaml:"unreadable,omitempty"`
}

type nodeUnit struct {
	Name    string   `yaml:"name"`
	State   string   `yaml:"state"`
	Sources []string `yaml:"sources,flow,omitempty"`
}

func (w *writer) pool(dir string, pool *render.PoolRender, filter *withhold.Filter) error {
	spec := filter.Spec(pool.Rendered.Spec)
	summary := node{
		Config: pool.Rendered.Name, NodeSelector: diff.Selector(pool.Object), OSImage: spec.OSImageURL,
		KernelType: spec.KernelType, KernelArguments: spec.KernelArguments, Extensions: spec.Extensions, FIPS: spec.FIPS,
		Files: w.nodeFiles(dir+"/files/", pool, filter),
		Units: w.nodeUnits(dir+"/units/", pool, filter),
	}
	for _, user := range pool.Ignition.Passwd.Users {
		user = filter.User(user)
		summary.Users = append(summary.Users, nodeUser{user.Name, user.PasswordHash, user.SSHAuthorizedKeys})
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(summary); err != nil {
		return err
	}
	w.files[dir+nodeFile] = text.Bytes()

	config, err := machineConfigYAML(pool.Rendered, pool.Ignition, filter)
	w.files[dir+configFile] = config
	return err
}

func (w *writer) nodeFiles(dir string, pool *render.PoolRender, filter *withhold.Filter) []nodePath {
	winners := map[string]string{}
	for _, input := range pool.Inputs {
		if input.Ignition != nil {
			for _, file := range input.Ignition.Storage.Files {
				winners[file.Path] = input.Config.Name
			}
		}
	}
	var paths []string
	for _, file := range pool.Ignition.Storage.Files {
		paths = append(paths, file.Path)
	}
	placed := place(paths)
	var entries []nodePath
	for _, file := range pool.Ignition.Storage.Files {
		contents := filter.Contents(file)
		entry := nodePath{
			Path: file.Path, Mode: diff.Mode(file), Owner: diff.Owner(file), Source: winners[file.Path],
			Withheld: contents.Withheld, Unreadable: contents.Unreadable,
		}
		if "/"+placed[file.Path] != file.Path {
			entry.StoredAs = placed[file.Path]
		}
		if !contents.Unreadable {
			w.files[dir+placed[file.Path]] = contents.Bytes
		}
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, b nodePath) int { return cmp.Compare(a.Path, b.Path) })
	return entries
}

func (w *writer) nodeUnits(dir string, pool *render.PoolRender, filter *withhold.Filter) []nodeUnit {
	sources := map[string][]string{}
	for _, input := range pool.Inputs {
		if input.Ignition != nil {
			for _, unit := range input.Ignition.Systemd.Units {
				sources[unit.Name] = append(sources[unit.Name], input.Config.Name)
			}
		}
	}
	var entries []nodeUnit
	var paths []string
	texts := map[string]string{}
	add := func(path string, text *string) {
		if text != nil {
			paths, texts[path] = append(paths, path), *text
		}
	}
	for _, unit := range pool.Ignition.Systemd.Units {
		unit = filter.Unit(unit)
		entries = append(entries, nodeUnit{unit.Name, diff.State(unit), sources[unit.Name]})
		add("/"+unit.Name, unit.Contents)
		for _, dropin := range unit.Dropins {
			add("/"+unit.Name+".d/"+dropin.Name, dropin.Contents)
		}
	}
	for path, relative := range place(paths) {
		w.files[dir+relative] = []byte(texts[path])
	}
	slices.SortFunc(entries, func(a, b nodeUnit) int { return cmp.Compare(a.Name, b.Name) })
	return entries
}
