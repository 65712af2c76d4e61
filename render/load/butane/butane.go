// Package butane translates Butane's openshift variant into a MachineConfig.
package butane

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/clarketm/json"
	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/load/source"
)

// Result is one translated document.
type Result struct {
	// Name is the MachineConfig's, and is known even if the translation failed.
	Name string
	// Object is nil if there are Errors.
	Object *decl.Object
	Errors decl.Findings
	// Embedded are the files of the repository whose content went in.
	Embedded []string
}

// translation is the state of one Translate.
type translation struct {
	Result
	// repository is nil when there are no local files.
	repository *source.Tree
	file       string
	place      document.Place
	release    release
	// embeddedSize bounds a config that names one large file many times.
	embeddedSize int
	// treeOf gives, by the index of a file that a tree made, the index of the tree.
	treeOf map[string]string
}

// Translate builds a document of the named file. Its local files and trees are
// looked for beside that file in the repository, which may be nil.
func Translate(repository *source.Tree, file string, doc document.Document) Result {
	t := &translation{repository: repository, file: file, place: doc.Place, treeOf: map[string]string{}}
	t.Name = document.Get[string](doc.Value, "metadata", "name")
	var c config
	if err := doc.Decode(&c); err != nil {
		t.Errors = append(t.Errors, err.Finding(file))
		return t.Result
	}
	t.Name = c.Metadata.Name
	if !t.checkHeader(c) {
		return t.Result
	}
	t.checkKeys(doc.Value)
	ignition := igntypes.Config{
		Ignition: igntypes.Ignition{Version: t.release.ignition},
		Storage:  igntypes.Storage{Files: t.files(c)},
		Systemd:  igntypes.Systemd{Units: t.units(c)},
		Passwd:   igntypes.Passwd{Users: t.users(c)},
	}
	if len(t.Errors) == 0 {
		t.build(c, ignition)
	}
	return t.Result
}

func (t *translation) fail(code, message, fix string, field ...string) {
	finding := decl.Finding{Severity: decl.Error, Code: code, Message: message, Fix: fix, File: t.file, Line: t.place.Line(field...)}
	if t.Name != "" {
		finding.Object = decl.KindMachineConfig + "/" + t.Name
	}
	t.Errors = append(t.Errors, finding)
}

func (t *translation) checkHeader(c config) bool {
	var known bool
	t.release, known = releases[c.Version]
	switch {
	case c.Variant != "openshift":
		t.fail(decl.CodeButaneUnsupported, fmt.Sprintf("Butane variant %q does not describe a MachineConfig", c.Variant),
			"write variant: openshift, or keep the file in another directory", "variant")
	case !known:
		t.fail(decl.CodeButaneUnsupported, fmt.Sprintf("version %q of Butane's openshift variant is not supported", c.Version),
			"write a version from 4.8.0 to 4.22.0 that ends in .0", "version")
	case c.Metadata.Name == "":
		t.fail(decl.CodeButaneInvalid, "metadata.name is missing", "add the MachineConfig's name", "metadata")
	case c.Metadata.Labels[mco.RoleLabel] == "":
		t.fail(decl.CodeButaneInvalid, "the label "+mco.RoleLabel+" is missing", "add it under metadata.labels, with the pool's role", "metadata", "labels")
	}
	return c.Variant == "openshift" && known
}

func (t *translation) checkKeys(value any) {
	shape := document.ShapeOf[config]()
	for _, unknown := range shape.Unknown(value) {
		name := document.FieldName(unknown.Field)
		general := strings.Join(slices.DeleteFunc(slices.Clone(unknown.Field), isIndex), ".")
		switch {
		case general == "kernel_arguments":
			t.fail(decl.CodeButaneUnsupported, "kernel_arguments cannot change on a running node", "list the arguments under openshift.kernel_arguments", unknown.Field...)
		case slices.Contains(installOnly, general):
			t.fail(decl.CodeButaneUnsupported, name+" is not supported, because it cannot change on a running node",
				"remove it; if the cluster was installed with it, commit the MachineConfig that butane builds", unknown.Field...)
		default:
			t.fail(decl.CodeButaneInvalid, name+" is not a key that poolsync reads in Butane", shape.Fix(unknown), unknown.Field...)
		}
	}
}

func isIndex(step string) bool {
	_, err := strconv.Atoi(step)
	return err == nil
}

func (t *translation) build(c config, ignition igntypes.Config) {
	type spec struct {
		Config          igntypes.Config `json:"config"`
		KernelArguments []string        `json:"kernelArguments,omitempty"`
		Extensions      []string        `json:"extensions,omitempty"`
		FIPS            *bool           `json:"fips,omitempty"`
		KernelType      *string         `json:"kernelType,omitempty"`
	}
	kind, _ := decl.KindNamed(decl.KindMachineConfig)
	// Unlike encoding/json, this encoder leaves out empty structs, as Butane does.
	data, err := json.Marshal(map[string]any{
		"apiVersion": kind.APIVersion(),
		"kind":       kind.Name,
		"metadata":   map[string]any{"name": c.Metadata.Name, "labels": c.Metadata.Labels, "annotations": c.Metadata.Annotations},
		"spec":       spec{ignition, c.OpenShift.KernelArguments, c.OpenShift.Extensions, c.OpenShift.FIPS, c.OpenShift.KernelType},
	})
	if err == nil {
		t.Object, err = decl.NewObject(data)
	}
	if err != nil {
		t.fail(decl.CodeButaneInvalid, err.Error(), "")
		return
	}
	t.Object.Locator = t.locate
	t.Object.Origin = t.locate()
}

var butaneKeys = map[string]string{
	"kernelArguments": "kernel_arguments", "kernelType": "kernel_type",
	"passwordHash": "password_hash", "sshAuthorizedKeys": "ssh_authorized_keys",
}

// locate finds a field of the MachineConfig in the Butane file.
func (t *translation) locate(field ...string) decl.Origin {
	field = slices.Clone(field)
	for i, step := range field {
		if key, ok := butaneKeys[step]; ok {
			field[i] = key
		}
	}
	if len(field) > 1 && field[0] == "spec" {
		field[0] = "openshift"
		if field[1] == "config" {
			field = field[2:]
		}
	}
	if len(field) > 2 && field[1] == "files" {
		if tree, ok := t.treeOf[field[2]]; ok {
			field = []string{"storage", "trees", tree}
		}
	}
	return decl.Origin{File: t.file, Line: t.place.Line(field...)}
}
