package butane

import (
	"strconv"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
)

func (t *translation) units(c config) []igntypes.Unit {
	var units []igntypes.Unit
	for i, given := range c.Systemd.Units {
		unit := igntypes.Unit{Name: given.Name, Enabled: given.Enabled, Mask: given.Mask}
		unit.Contents = t.text(given.Contents, given.ContentsLocal, "systemd", "units", strconv.Itoa(i))
		for j, dropin := range given.Dropins {
			text := t.text(dropin.Contents, dropin.ContentsLocal, "systemd", "units", strconv.Itoa(i), "dropins", strconv.Itoa(j))
			unit.Dropins = append(unit.Dropins, igntypes.Dropin{Name: dropin.Name, Contents: text})
		}
		units = append(units, unit)
	}
	return units
}

func (t *translation) text(inline, local *string, field ...string) *string {
	if local == nil {
		return inline
	}
	if inline != nil {
		t.fail(decl.CodeButaneInvalid, document.FieldName(field)+" has both contents and contents_local", "keep one", field...)
	}
	return new(string(t.local(*local, append(field, "contents_local")...)))
}

func (t *translation) users(c config) []igntypes.PasswdUser {
	var users []igntypes.PasswdUser
	for i, given := range c.Passwd.Users {
		if given.Name != "core" {
			t.fail(decl.CodeButaneUnsupported, "the user "+strconv.Quote(given.Name)+" cannot be managed: a node has only the user core",
				"give the keys to core", "passwd", "users", strconv.Itoa(i), "name")
		}
		user := igntypes.PasswdUser{Name: given.Name, PasswordHash: given.PasswordHash}
		for _, key := range given.Keys {
			user.SSHAuthorizedKeys = append(user.SSHAuthorizedKeys, igntypes.SSHAuthorizedKey(key))
		}
		for j, name := range given.KeysLocal {
			keys := t.local(name, "passwd", "users", strconv.Itoa(i), "ssh_authorized_keys_local", strconv.Itoa(j))
			for key := range strings.FieldsFuncSeq(string(keys), func(r rune) bool { return r == '\n' || r == '\r' }) {
				user.SSHAuthorizedKeys = append(user.SSHAuthorizedKeys, igntypes.SSHAuthorizedKey(key))
			}
		}
		users = append(users, user)
	}
	return users
}
