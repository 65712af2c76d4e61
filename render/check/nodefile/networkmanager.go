package nodefile

import (
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
)

// keyFile is a file in GLib's format, by group and key.
type keyFile map[string]map[string]string

// decodeKeyFile gives nil for a file that GLib refuses. It knows no comment but #, and no line that goes on.
func (f *file) decodeKeyFile() keyFile {
	groups := keyFile{}
	var group map[string]string
	for number, line := range f.lines("#") {
		key, value, isSetting := strings.Cut(line, "=")
		switch name := strings.Trim(line, "[]"); {
		case name != "" && line == "["+name+"]" && !strings.ContainsAny(name, "[]"):
			if groups[name] == nil {
				groups[name] = map[string]string{}
			}
			group = groups[name]
		case !isSetting || key == "":
			f.refuseLine(number, "neither a [group], a key=value nor a # comment", "correct or remove that line")
			return nil
		case group == nil:
			f.refuseLine(number, "a key before any group", "put a header such as [main], [keyfile] or [connection] above it")
			return nil
		default:
			group[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return groups
}

var networkManagerGroups = wordsOf("main logging keyfile ifupdown ifcfg-rh connectivity connection device global-dns .config")

func readNetworkManager(f *file) {
	groups := f.decodeKeyFile()
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		if !slices.ContainsFunc(networkManagerGroups, func(known string) bool { return strings.HasPrefix(name, known) }) {
			f.ignore("has a group that NetworkManager does not know, and drops", networkManagerGroups.choose(name))
		}
	}
	if _, misplaced := groups["main"]["unmanaged-devices"]; misplaced {
		f.ignore("has unmanaged-devices in [main], where it is dropped", "move it to [keyfile]")
	}
}

var (
	addressKey = regexp.MustCompile(`^address(es)?\d*$`)
	ipMethods  = map[string]words{
		"ipv4": wordsOf("auto manual disabled link-local shared"),
		"ipv6": wordsOf("auto manual disabled link-local shared dhcp ignore"),
	}
)

// readConnection reads a connection profile.
func readConnection(f *file) {
	groups := f.decodeKeyFile()
	if len(groups) == 0 {
		return
	}
	// Without a type, NetworkManager goes by a group such as [ethernet].
	hasOwnGroup := slices.ContainsFunc(slices.Collect(maps.Keys(groups)), func(name string) bool {
		return !slices.Contains([]string{"connection", "ipv4", "ipv6", "proxy"}, name)
	})
	if groups["connection"]["type"] == "" && !hasOwnGroup {
		f.refuse("has no type under [connection]", "add one, such as type=ethernet")
	}
	for _, family := range []string{"ipv4", "ipv6"} {
		f.readAddressing(family, groups[family])
	}
}

func (f *file) readAddressing(family string, settings map[string]string) {
	addresses := 0
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if !addressKey.MatchString(key) {
			continue
		}
		addresses++
		host := settings[key]
		if end := strings.IndexAny(host, "/,;"); end >= 0 {
			host = host[:end]
		}
		if address, err := netip.ParseAddr(strings.TrimSpace(host)); err != nil || address.Is4() != (family == "ipv4") {
			f.refuse("has an "+key+" under ["+family+"] that is not an address of that family", "write address/prefix, and then ,gateway if there is one")
		}
	}
	switch method := settings["method"]; {
	case method != "" && !slices.Contains(ipMethods[family], method):
		f.refuse("has an unknown method under ["+family+"]", decl.SuggestFix(method, ipMethods[family], "use manual for a static address, or auto"))
	case method == "manual" && addresses == 0:
		f.refuse("has method=manual under ["+family+"], but no address", "add address1=<address>/<prefix>")
	}
}
