package ignition

import (
	"encoding/json"
	"path"
	"reflect"
	"strings"

	"github.com/coreos/ignition/v2/config/shared/parse"
	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	vpath "github.com/coreos/vcontext/path"
)

// parseCommon is a short cut for the usual config: files in data URLs, units
// and SSH keys, which mean the same in every version of spec 3. The library
// decodes a config once for each version and walks it by reflection, which
// takes many times longer. All that is in doubt is left to the library.
func parseCommon(raw []byte) (*igntypes.Config, bool) {
	config := &igntypes.Config{}
	if json.Unmarshal(raw, config) != nil || !isPlainlyValid(config) {
		return nil, false
	}
	switch config.Ignition.Version {
	case "3.0.0", "3.1.0", "3.2.0", "3.3.0", "3.4.0", Version:
		config.Ignition.Version = Version
		return config, true
	}
	return nil, false
}

// isPlainlyValid is true only of valid configs, but not of all of them.
func isPlainlyValid(config *igntypes.Config) bool {
	rest := *config
	rest.Ignition.Version, rest.Storage.Files, rest.Systemd.Units, rest.Passwd.Users = "", nil, nil, nil
	if !reflect.ValueOf(&rest).Elem().IsZero() || len(config.Passwd.Users) > 1 {
		return false
	}
	paths := make(map[string]bool, len(config.Storage.Files))
	for _, file := range config.Storage.Files {
		if !isPlainFile(file) || !addNew(paths, file.Path) {
			return false
		}
	}
	for _, unit := range config.Systemd.Units {
		if !isPlainUnit(unit, paths) {
			return false
		}
	}
	return len(config.Passwd.Users) == 0 || isPlainUser(config.Passwd.Users[0])
}

func isPlainFile(file igntypes.File) bool {
	contents := file.Contents
	return path.IsAbs(file.Path) && path.Clean(file.Path) == file.Path &&
		(file.Mode == nil || *file.Mode >= 0 && *file.Mode <= permissionBits) &&
		(file.User.ID == nil || file.User.Name == nil) && (file.Group.ID == nil || file.Group.Name == nil) &&
		file.Append == nil && contents.HTTPHeaders == nil && contents.Verification.Hash == nil &&
		(contents.Compression == nil || *contents.Compression == "" || *contents.Compression == "gzip") &&
		contents.Source != nil && isPlainDataURL(*contents.Source)
}

// isPlainUnit also claims the unit's paths, which no file or other unit may have.
func isPlainUnit(unit igntypes.Unit, paths map[string]bool) bool {
	unitPath := "/etc/systemd/system/" + unit.Name
	if !addNew(paths, unitPath) || unit.Validate(vpath.ContextPath{}).IsFatal() {
		return false
	}
	for _, dropin := range unit.Dropins {
		if !strings.HasSuffix(dropin.Name, ".conf") || !addNew(paths, unitPath+".d/"+dropin.Name) {
			return false
		}
		if _, err := parse.ParseUnitContents(dropin.Contents); err != nil {
			return false
		}
	}
	return true
}

func isPlainUser(user igntypes.PasswdUser) bool {
	keys := map[string]bool{}
	for _, key := range user.SSHAuthorizedKeys {
		if !addNew(keys, string(key)) {
			return false
		}
	}
	user.Name, user.PasswordHash, user.SSHAuthorizedKeys = "", nil, nil
	return reflect.ValueOf(&user).Elem().IsZero()
}

func addNew(set map[string]bool, key string) bool {
	seen := set[key]
	set[key] = true
	return !seen
}
