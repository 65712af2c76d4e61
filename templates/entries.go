package templates

import (
	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/vincent-petithory/dataurl"
	"sigs.k8s.io/yaml"
)

// fileOutput is what a template under files/ gives.
type fileOutput struct {
	Path     string             `json:"path"`
	Mode     *int               `json:"mode"`
	User     igntypes.NodeUser  `json:"user"`
	Group    igntypes.NodeGroup `json:"group"`
	Contents contentsOutput     `json:"contents"`
	Append   []contentsOutput   `json:"append"`
}

type contentsOutput struct {
	Inline       *string               `json:"inline"`
	Source       *string               `json:"source"`
	Compression  *string               `json:"compression"`
	Verification igntypes.Verification `json:"verification"`
}

func (c contentsOutput) resource() igntypes.Resource {
	resource := igntypes.Resource{Source: c.Source, Compression: c.Compression, Verification: c.Verification}
	if c.Inline != nil {
		resource.Source = new("data:," + dataurl.EscapeString(*c.Inline))
	}
	return resource
}

func decodeFile(text string) (igntypes.File, error) {
	var out fileOutput
	if err := yaml.Unmarshal([]byte(text), &out); err != nil {
		return igntypes.File{}, err
	}
	file := igntypes.File{
		Node:          igntypes.Node{Path: out.Path, User: out.User, Group: out.Group, Overwrite: new(true)},
		FileEmbedded1: igntypes.FileEmbedded1{Mode: out.Mode, Contents: out.Contents.resource()},
	}
	for _, contents := range out.Append {
		file.Append = append(file.Append, contents.resource())
	}
	return file, nil
}

func decodeUnit(text string) (igntypes.Unit, error) {
	var unit igntypes.Unit
	err := yaml.Unmarshal([]byte(text), &unit)
	return unit, err
}
