package ignition

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/poolsync/poolsync/internal/mco"
)

type fields = map[string]any

// chooser mostly picks the first of its options, so that many configs are valid.
type chooser struct{ *rand.Rand }

func (c chooser) usually(options ...any) any {
	if c.IntN(8) > 0 {
		return options[0]
	}
	return options[c.IntN(len(options))]
}

func (c chooser) any(options ...any) any { return options[c.IntN(len(options))] }

func (c chooser) list(most int, item func() any) []any {
	items := []any{}
	for range c.IntN(most + 1) {
		items = append(items, item())
	}
	return items
}

func (c chooser) config() fields {
	text := func() any {
		return c.usually("[Unit]\nA=b\n", nil, "", "[Unit", "[Unit]\nno equals\n", "[A]\nB="+strings.Repeat("x", 5000))
	}
	file := func() any {
		return fields{
			"path":      c.usually("/etc/"+c.any("a", "b", "c", "d", "e").(string), "etc/a", "/etc//a", "", "/etc/systemd/system/a.service", "/etc/systemd/system/a.service.d/a.conf"),
			"mode":      c.usually(420, nil, 0, -1, 0o777, 0o4755, 0o10000, "420"),
			"overwrite": c.any(nil, true, false),
			"user":      c.usually(nil, fields{}, fields{"id": 0}, fields{"name": "core"}, fields{"id": 1, "name": "core"}),
			"append":    c.usually(nil, []any{}, []any{fields{"source": "data:,a"}}),
			"contents": fields{
				"source":       c.usually(c.any("data:,a%20b", "data:;base64,YQ==", "data:,"), nil, "", "data:,a b", "data:;base64,YQ=", "data:,%4", "gs://a/b", "data:"),
				"compression":  c.usually(nil, "", "gzip", "xz"),
				"httpHeaders":  c.usually(nil, []any{}, []any{fields{"name": "a", "value": "b"}}),
				"verification": c.usually(nil, fields{}, fields{"hash": "sha256-" + strings.Repeat("0", 64)}),
			},
		}
	}
	dropin := func() any {
		return fields{"name": c.usually(c.any("a.conf", "b.conf", "c.conf"), "a"), "contents": text()}
	}
	unit := func() any {
		return fields{"name": c.usually(c.any("a.service", "b.timer", "c@.service"), "a", ""), "contents": text(), "enabled": c.any(nil, true, false), "dropins": c.list(2, dropin)}
	}
	user := func() any {
		return fields{"name": c.usually("core", "admin"), "shouldExist": c.usually(nil, true), "sshAuthorizedKeys": c.list(2, func() any { return c.any("k", "l", "m") })}
	}
	return fields{
		"ignition":        fields{"version": c.usually(c.any("3.0.0", "3.1.0", "3.2.0", "3.3.0", "3.4.0", "3.5.0"), "3.6.0", "3.5", nil)},
		"kernelArguments": c.usually(nil, fields{"shouldExist": []any{"a"}}),
		"storage":         fields{"files": c.list(2, file), "links": c.usually(nil, []any{fields{"path": "/etc", "target": "/b"}})},
		"systemd":         fields{"units": c.list(2, unit)},
		"passwd":          fields{"users": c.list(1, user)},
	}
}

func TestTheShortCutAgreesWithTheLibrary(t *testing.T) {
	c := chooser{rand.New(rand.NewPCG(1, 2))}
	taken, releases := 0, mco.Releases()
	for range 2200 {
		raw, _ := json.Marshal(c.config())
		rules := releases[c.IntN(len(releases))].Merge
		quick, ok := parseCommon(rules, raw)
		if !ok {
			continue
		}
		taken++
		slow, problems := parseAny(rules, raw)
		if problems != nil {
			t.Fatalf("the short cut takes what the library refuses (%v):\n%s", problems, raw)
		}
		if got, want := Encode(quick), Encode(slow); !bytes.Equal(got, want) {
			t.Fatalf("%s\nshort cut: %s\nlibrary:   %s", raw, got, want)
		}
	}
	if taken < 400 {
		t.Errorf("only %d configs took the short cut", taken)
	}
}

func TestTheLibraryTakesEveryPlainDataURL(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	headers := []string{"data:,", "data:;base64,", "data:text/plain;base64,", "data:text/plain;charset=utf-8;base64,"}
	pieces := []string{"a", "Zg", "QUJD", "=", "==", "+", "/", "%", "%2B", "%ff", "4", "~", "'", "(", "!", "*", " ", "#", ","}
	taken := 0
	for range 8000 {
		source := headers[random.IntN(len(headers))]
		for range random.IntN(5) {
			source += pieces[random.IntN(len(pieces))]
		}
		if !isPlainDataURL(source) {
			continue
		}
		taken++
		if _, err := dataurl.DecodeString(source); err != nil {
			t.Fatalf("%q: the library says %v", source, err)
		}
	}
	if taken < 400 {
		t.Errorf("only %d URLs were plain", taken)
	}
}

func TestProblemsNameTheFieldAndQuoteNoContent(t *testing.T) {
	files := func(version, entries string) string {
		return `{"ignition":{"version":"` + version + `"},"storage":{"files":[{"filesystem":"root","path":"/ok","contents":{"source":"data:,"}},` + entries + `]}}`
	}
	for name, c := range map[string]struct {
		raw, field, says string
		kind             ProblemKind
	}{
		"empty":              {`{}`, "ignition.version", "missing", BadVersion},
		"spec 2.3":           {`{"ignition":{"version":"2.3.0"}}`, "ignition.version", "2.3.0", BadVersion},
		"experimental":       {`{"ignition":{"version":"3.5.0-experimental"}}`, "ignition.version", "experimental", BadVersion},
		"number for version": {`{"ignition":{"version":3.2}}`, "ignition.version", "must be a string", Invalid},
		"quoted mode":        {files("3.2.0", `{"path":"/a","mode":"0644"}`), "storage.files.1.mode", `"/a"`, Invalid},
		"decimal mode":       {files("3.4.0", `{"path":"/a","mode":644}`), "storage.files.1.mode", "01204", BadMode},
		"setuid in spec 2":   {files("2.2.0", `{"filesystem":"root","path":"/a","mode":2541}`), "storage.files.1.mode", "04755", BadMode},
		"path twice":         {files("3.5.0", `{"path":"/ok"}`), "storage.files.1", "duplicate", Invalid},
		"bad URL":            {files("3.5.0", `{"path":"/a","contents":{"source":"data:hunter2/x,hunter2 b"}}`), "storage.files.1.contents.source", "URL", Invalid},
		"bad URL in spec 2":  {files("2.2.0", `{"filesystem":"root","path":"/a","contents":{"source":"data:,hunter2 b"}}`), "storage.files.1.contents", "URL", Invalid},
		"bad unit":           {`{"ignition":{"version":"3.5.0"},"systemd":{"units":[{"name":"a.service","contents":"[A] hunter2\n"}]}}`, "systemd.units.0.contents", "a.service", Invalid},
		"user in spec 2":     {`{"ignition":{"version":"2.1.0"},"passwd":{"users":[{"name":"admin"}]}}`, "passwd.users.0.name", "core", Invalid},
		"networkd":           {`{"ignition":{"version":"2.2.0"},"networkd":{"units":[{"name":"a.network"}]}}`, "networkd", "spec 3", Invalid},
	} {
		t.Run(name, func(t *testing.T) {
			var problems Problems
			if _, err := Parse([]byte(c.raw)); !errors.As(err, &problems) || len(problems) != 1 {
				t.Fatalf("want one problem, got %v", err)
			}
			got, text := problems[0], problems.Error()
			if !strings.HasPrefix(strings.Join(got.Field, "."), c.field) || got.Kind != c.kind || got.Fix == "" ||
				!strings.Contains(text, c.says) || strings.Contains(text, "hunter2") {
				t.Errorf("got %#v", got)
			}
		})
	}
}

func TestSpec20IsRaised(t *testing.T) {
	config, err := Parse([]byte(`{"ignition":{"version":"2.0.0"},"systemd":{"units":[{"name":"a.service"},{"name":"b.service"}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	if config.Ignition.Version != Version || config.Systemd.Units[0].Name != "b.service" {
		t.Errorf("got %s", Encode(config))
	}
}

func TestContents(t *testing.T) {
	zipped := func(data []byte) string {
		var out bytes.Buffer
		w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
		_, _ = w.Write(data)
		w.Close()
		return "data:;base64," + base64.StdEncoding.EncodeToString(out.Bytes())
	}
	for name, c := range map[string]struct {
		source, compression, want string
		err                       error
	}{
		"plus stays": {source: "data:,a+b%20c", want: "a+b c"},
		"gzip":       {source: zipped([]byte("text")), compression: "gzip", want: "text"},
		"not gzip":   {source: "data:,text", compression: "gzip", err: ErrBadGzip},
		"too large":  {source: zipped(make([]byte, MaxContents+1)), compression: "gzip", err: ErrTooLarge},
		"remote":     {source: "https://example.com/a", err: ErrRemote},
		"broken":     {source: "data:;base64,Y Q", err: ErrBadDataURL},
	} {
		got, err := Contents(igntypes.Resource{Source: &c.source, Compression: &c.compression})
		if !errors.Is(err, c.err) || !slices.Equal(got, []byte(c.want)) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
