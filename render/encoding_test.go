package render_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/load"
)

func TestKeepEncodings(t *testing.T) {
	const metadata = "metadata: {name: 60-time, labels: {machineconfiguration.openshift.io/role: worker}}\n"
	text := strings.Repeat("server a\n", 40)
	objects := func(source string) []*decl.Object {
		d := load.Stream("a.yaml", strings.NewReader(source))
		if len(d.Objects) != 1 {
			t.Fatal(d.Findings)
		}
		return d.Objects
	}
	butane := func(text string) []*decl.Object {
		return objects("variant: openshift\nversion: 4.22.0\n" + metadata + fmt.Sprintf("storage: {files: [{path: /etc/a, contents: {inline: %q}}]}", text))
	}
	manifest := func(contents string) []*decl.Object {
		return objects("apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfig\n" + metadata +
			"spec: {config: {ignition: {version: 3.5.0}, storage: {files: [{path: /etc/a, contents: {" + contents + "}}]}}}")
	}
	rendered := func(objects []*decl.Object) *mcfgv1.MachineConfig {
		result, err := render.Render(&decl.Declarations{Objects: objects}, render.DefaultFacts(), render.Options{})
		if err != nil {
			t.Fatal(err)
		}
		return result.Pool("worker").Rendered
	}
	// Another level stands for the compressor of another Go.
	var zipped bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&zipped, gzip.HuffmanOnly)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	otherGzip := manifest("compression: gzip, source: 'data:;base64," + base64.StdEncoding.EncodeToString(zipped.Bytes()) + "'")
	plain := manifest("source: 'data:;base64," + base64.StdEncoding.EncodeToString([]byte(text)) + "'")
	running := map[string]*mcfgv1.MachineConfig{"worker": rendered(otherGzip)}
	if rendered(butane(text)).Name == running["worker"].Name {
		t.Fatal("the two encodings give one render, so nothing would be shown")
	}

	for name, test := range map[string]struct {
		declared, earlier []*decl.Object
		current           map[string]*mcfgv1.MachineConfig
		want              []*decl.Object
	}{
		"the live gzip stays":                 {butane(text), otherGzip, nil, otherGzip},
		"a live file without gzip stays":      {butane(text), plain, nil, plain},
		"the nodes' encoding stays":           {butane(text), nil, running, otherGzip},
		"the live object comes first":         {butane(text), plain, running, plain},
		"a revert returns to the nodes' own":  {butane(text), butane("waiting"), running, otherGzip},
		"other bytes get a new encoding":      {butane(text + "b"), otherGzip, running, butane(text + "b")},
		"another pool's encoding is not used": {butane(text), nil, map[string]*mcfgv1.MachineConfig{"master": running["worker"]}, butane(text)},
		"a manifest is applied as written":    {plain, otherGzip, running, plain},
	} {
		asGiven := bytes.Clone(test.declared[0].JSON)
		got := render.KeepEncodings(test.declared, test.earlier, test.current)
		if !bytes.Equal(got[0].JSON, test.want[0].JSON) || !bytes.Equal(test.declared[0].JSON, asGiven) {
			t.Errorf("%s:\n got %s\nwant %s", name, got[0].JSON, test.want[0].JSON)
		}
	}

	// The two sides of a plan: an unchanged source renders what the nodes run, on both.
	old := render.KeepEncodings(butane(text), nil, running)
	if now := render.KeepEncodings(butane(text), old, running); rendered(old).Name != running["worker"].Name || rendered(now).Name != running["worker"].Name {
		t.Error("a side of the plan differs from what the nodes run")
	}
}
