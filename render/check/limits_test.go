package check_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/check"
	"github.com/poolsync/poolsync/render/load"
)

// zeros gives that many MiB of zero bytes as a data URL of gzip members.
func zeros(mebibytes int) string {
	var member bytes.Buffer
	writer := gzip.NewWriter(&member)
	_, _ = writer.Write(make([]byte, 1<<20))
	_ = writer.Close()
	return "data:;base64," + base64.StdEncoding.EncodeToString(bytes.Repeat(member.Bytes(), mebibytes))
}

func TestDecompressionIsBounded(t *testing.T) {
	for name, test := range map[string]struct {
		sizes []int
		want  []string
	}{
		"at the limit":     {[]int{64}, nil},
		"far above":        {[]int{1000}, []string{"input-limit"}},
		"many, each below": {slices.Repeat([]int{60}, 15), []string{"input-limit"}},
	} {
		var files []string
		for i, size := range test.sizes {
			files = append(files, "{path: /etc/"+string(rune('a'+i))+", contents: {compression: gzip, source: '"+zeros(size)+"'}}")
		}
		declared := load.Load(repository(machineConfig("a", "storage: {files: ["+strings.Join(files, ", ")+"]}")), ".")
		if got := codes(check.Run(declared, render.DefaultFacts(), nil, nil)); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestOnlyGzipIsDecompressed(t *testing.T) {
	declared := load.Load(repository(machineConfig("a", "storage: {files: [{path: /etc/a, contents: {compression: GZIP, source: '"+zeros(1000)+"'}}]}")), ".")
	result, err := render.Render(declared, render.DefaultFacts(), render.Options{})
	if got := codes(check.Run(declared, render.DefaultFacts(), result, err)); !slices.Equal(got, []string{"invalid-ignition"}) {
		t.Errorf("got %v", got)
	}
}
