// Package systemd judges the units of a node as systemd would load, enable and order them.
//
// It follows systemd 252, that of RHEL 9. A fault never quotes a value, which may be a secret.
package systemd

import (
	"iter"
	"path"
	"strings"
)

// Setting is one line of a unit, with those that continue it. A section's header has no Key.
type Setting struct {
	Section, Key, Value string
	Line                int
	// Stray marks a line that is no assignment.
	Stray bool
}

// Parse keeps what stands before the first section and what is no assignment, which go-systemd's parser drops or fails on.
func Parse(text string) []Setting {
	var settings []Setting
	var joined strings.Builder
	section, number, first := "", 0, 0
	flush := func() {
		line := strings.TrimSpace(joined.String())
		joined.Reset()
		key, value, isAssignment := strings.Cut(line, "=")
		switch {
		case line == "":
		case line[0] == '[':
			section = strings.Trim(line, "[]")
			settings = append(settings, Setting{Section: section, Line: first})
		case !isAssignment || key == "":
			settings = append(settings, Setting{Section: section, Line: first, Stray: true})
		default:
			settings = append(settings, Setting{Section: section, Key: strings.TrimSpace(key), Value: strings.TrimSpace(value), Line: first})
		}
	}
	// systemd itself passes over a byte order mark.
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		number++
		line = strings.TrimRight(line, "\r\n")
		if start := strings.TrimLeft(line, " \t"); strings.HasPrefix(start, "#") || strings.HasPrefix(start, ";") {
			continue
		}
		if joined.Len() == 0 {
			first = number
		}
		backslashes := len(line) - len(strings.TrimRight(line, `\`))
		if backslashes%2 == 1 {
			joined.WriteString(line[:len(line)-1] + " ")
			continue
		}
		joined.WriteString(line)
		flush()
	}
	flush()
	return settings
}

// Piece is the text of a unit, or of one of its drop-ins.
type Piece struct {
	// DropIn is the drop-in's name, or "" for the unit's own text.
	DropIn   string
	Settings []Setting
	// Declared says that it is the user's to mend. Only such a piece is blamed.
	Declared bool
}

// Unit is a unit as a node gets it.
type Unit struct {
	Name    string
	Enabled *bool
	Masked  bool
	// Switched says that the user set Enabled or Masked.
	Switched bool
	// Pieces are in the order of reading. Without a text of its own, the unit is one of the OS, if it is any.
	Pieces []*Piece
}

func (u *Unit) hasText() bool   { return len(u.Pieces) > 0 && u.Pieces[0].DropIn == "" }
func (u *Unit) isEnabled() bool { return u.Enabled != nil && *u.Enabled }
func (u *Unit) isTemplate() bool {
	return strings.HasSuffix(u.stem(), "@")
}
func (u *Unit) stem() string { return strings.TrimSuffix(u.Name, path.Ext(u.Name)) }

// section gives the name of the section of the unit's type, such as Service.
func (u *Unit) section() string {
	kind := strings.TrimPrefix(path.Ext(u.Name), ".")
	if kind == "" {
		return ""
	}
	return strings.ToUpper(kind[:1]) + kind[1:]
}

// assignment is a setting with the piece that it stands in.
type assignment struct {
	Setting
	piece *Piece
}

func (u *Unit) assignments() iter.Seq[assignment] {
	return func(yield func(assignment) bool) {
		for _, piece := range u.Pieces {
			for _, setting := range piece.Settings {
				if setting.Key != "" && !yield(assignment{setting, piece}) {
					return
				}
			}
		}
	}
}

// list gives the assignments of a key that count: an empty one clears those before it.
func (u *Unit) list(section, key string) []assignment {
	var found []assignment
	for a := range u.assignments() {
		switch {
		case a.Key != key || a.Section != section:
		case a.Value != "":
			found = append(found, a)
		case section != "Unit": // dependencies cannot be cleared
			found = nil
		}
	}
	return found
}

// last gives the assignment of a key that takes one value, or the zero one.
func (u *Unit) last(section, key string) assignment {
	if found := u.list(section, key); len(found) > 0 {
		return found[len(found)-1]
	}
	return assignment{}
}

// names gives the words of a key that lists units.
func (u *Unit) names(section, key string) []string {
	var names []string
	for _, a := range u.list(section, key) {
		names = append(names, strings.Fields(a.Value)...)
	}
	return names
}

// blame gives the piece itself if it is declared, or else the unit's last declared one, or nil.
func (u *Unit) blame(piece *Piece) *Piece {
	if piece != nil && piece.Declared {
		return piece
	}
	for i := len(u.Pieces) - 1; i >= 0; i-- {
		if u.Pieces[i].Declared {
			return u.Pieces[i]
		}
	}
	return nil
}
