package butane

import (
	"path"
	"slices"
	"strconv"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
)

// checkUnitTexts refuses a unit whose text does not survive the YAML that Butane writes,
// which drops a blank line at the start. Files are safe, since they are encoded.
func (t *translation) checkUnitTexts(built map[string]any, l *locals) {
	builtUnits := byName(document.Get[[]any](built, "spec", "config", "systemd", "units"))
	for i, unit := range document.Get[[]any](t.doc.Value, "systemd", "units") {
		field := []string{"systemd", "units", strconv.Itoa(i)}
		builtUnit := builtUnits[document.Get[string](unit, "name")]
		t.compareText(unit, builtUnit, l, field)
		builtDropins := byName(document.Get[[]any](builtUnit, "dropins"))
		for j, dropin := range document.Get[[]any](unit, "dropins") {
			t.compareText(dropin, builtDropins[document.Get[string](dropin, "name")], l, slices.Concat(field, []string{"dropins", strconv.Itoa(j)}))
		}
	}
}

func byName(entries []any) map[string]any {
	named := map[string]any{}
	for _, entry := range entries {
		named[document.Get[string](entry, "name")] = entry
	}
	return named
}

func (t *translation) compareText(given, built any, l *locals, field []string) {
	key, text := "contents", document.Get[string](given, "contents")
	if local := document.Get[string](given, "contents_local"); local != "" {
		key, text = "contents_local", string(l.files[path.Join(l.dir, local)].data)
	}
	// Bytes that are not UTF-8 become U+FFFD in any JSON, as they do in this conversion.
	if text != "" && string([]rune(text)) != document.Get[string](built, "contents") {
		t.fail(decl.CodeButaneInvalid, "Butane would change the white space of "+document.Get[string](given, "name")+": it drops a blank line at the start",
			"remove that line", append(slices.Clip(field), key)...)
	}
}
