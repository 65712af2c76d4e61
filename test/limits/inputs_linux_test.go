package limits

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const mebibyte = 1 << 20

// folder is a directory of declarations that a case fills.
type folder struct {
	t    *testing.T
	path string
}

// newFolder gives a folder with one ordinary declaration.
func newFolder(t *testing.T) folder {
	f := folder{t, t.TempDir()}
	f.write("ordinary.yaml", machineConfig("ordinary", "worker", "kernelArguments: [nosmt]"))
	return f
}

func (f folder) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f folder) write(name, text string) {
	f.must(os.WriteFile(filepath.Join(f.path, name), []byte(text), 0o600))
}

// hollow makes a file of any size that takes no room on the disk.
func (f folder) hollow(name string, size int64) {
	f.write(name, "")
	f.must(os.Truncate(filepath.Join(f.path, name), size))
}

// copies gives a file more names, which take no room either.
func (f folder) copies(name string, count int) {
	for i := range count {
		f.must(os.Link(filepath.Join(f.path, name), filepath.Join(f.path, fmt.Sprint(i, "-", name))))
	}
}

func repeat(count int, item func(i int) string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(item(i))
	}
	return text.String()
}

func machineConfig(name, role, spec string) string {
	return fmt.Sprintf(`---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: %s, labels: {machineconfiguration.openshift.io/role: %s}}
spec: {%s}
`, name, role, spec)
}

func withFiles(files string) string {
	return "config: {ignition: {version: 3.5.0}, storage: {files: [" + files + "]}}"
}

func file(path string, data []byte) string {
	return fmt.Sprintf("{path: %s, contents: {source: 'data:;base64,%s'}},", path, base64.StdEncoding.EncodeToString(data))
}

// compressedFile unpacks to that many MiB of short lines, which cost a diff the most.
func compressedFile(path string, mebibytes int) string {
	var member bytes.Buffer
	writer := gzip.NewWriter(&member)
	_, _ = writer.Write(bytes.Repeat([]byte("a line.\n"), mebibyte/8))
	_ = writer.Close()
	return strings.Replace(file(path, bytes.Repeat(member.Bytes(), mebibytes)), "source:", "compression: gzip, source:", 1)
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// otherKinds gives just under 16 MiB of objects that are read and skipped.
func otherKinds() string {
	const count = 1000
	value := strings.Repeat("x", 16*mebibyte/count-100)
	return repeat(count, func(i int) string {
		return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a%d}\ndata: {a: %s}\n", i, value)
	})
}

// nested gives a MachineConfig whose deepest value lies below that many levels.
func nested(levels int) string {
	const above = 3 // the document, spec and config
	return machineConfig("deep", "worker", "config: {ignition: {version: 3.5.0}, deep: "+
		strings.Repeat("[", levels-above)+"a"+strings.Repeat("]", levels-above)+"}")
}

// doubled gives a MachineConfig whose aliases double its size that many times.
func doubled(times int) string {
	return machineConfig("aliases", "worker", "config: {ignition: {version: 3.5.0}, a0: &a0 [a, a]"+
		repeat(times, func(i int) string { return fmt.Sprintf(", a%d: &a%[1]d [*a%d, *a%[2]d]", i+1, i) })+"}")
}
