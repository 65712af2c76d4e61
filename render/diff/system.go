package diff

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// system compares what lies outside the Ignition config.
func (c *comparison) system() {
	old, next := c.before.Config.Spec, c.after.Config.Spec
	c.setting(OSImage, "osImageURL", Reboot, old.OSImageURL, next.OSImageURL)
	c.setting(KernelType, "kernelType", Reboot, cmp.Or(old.KernelType, "default"), cmp.Or(next.KernelType, "default"))
	c.setting(FIPS, "fips", Refused, strconv.FormatBool(old.FIPS), strconv.FormatBool(next.FIPS))
	c.setting(ExtensionsImage, "baseOSExtensionsContainerImage", None, old.BaseOSExtensionsContainerImage, next.BaseOSExtensionsContainerImage)
	c.list(KernelArgument, old.KernelArguments, next.KernelArguments)
	c.list(Extension, old.Extensions, next.Extensions)
}

func (c *comparison) setting(kind Kind, field string, action Action, before, after string) {
	if before == after {
		return
	}
	change := Change{Kind: kind, Path: field, Change: Changed, Action: action}
	if c.shows() {
		redact := c.after.Filter().Secrets.Redact
		change.Diff = "-" + redact(before) + "\n+" + redact(after) + "\n"
	}
	c.changes = append(c.changes, change)
}

// list compares kernel arguments or extensions, in which order and repeats count.
func (c *comparison) list(kind Kind, before, after []string) {
	if slices.Equal(before, after) {
		return
	}
	count := len(c.changes)
	immaterial := slices.Equal(ordered(before), ordered(after))
	note := func(side version, what Verb, items, others []string) {
		stays := sets.New(others...)
		for _, item := range surplus(items, others) {
			change := Change{Kind: kind, Path: item, Change: what, Action: Reboot, value: item}
			if kind == KernelArgument {
				change.Path, _, _ = strings.Cut(item, "=")
				if c.shows() {
					change.Path = side.Filter().Argument(item)
				}
			}
			if stays.Has(item) && immaterial {
				change.Pointless, change.Details = true, []string{"only a repeat of one that stays"}
			}
			c.changes = append(c.changes, change)
		}
	}
	note(c.before, Removed, before, after)
	note(c.after, Added, after, before)
	if len(c.changes) == count {
		c.changes = append(c.changes, Change{
			Kind: kind, Change: Changed, Action: Reboot, Pointless: immaterial,
			Details: []string{"the same " + kind.words() + "s in another order"},
		})
	}
}

// ordered gives the arguments whose order the kernel heeds: those about huge
// pages, which go in pairs, and those whose name comes with several values.
func ordered(arguments []string) []string {
	first, several := map[string]string{}, map[string]bool{}
	for _, argument := range arguments {
		name, _, _ := strings.Cut(argument, "=")
		first[name] = cmp.Or(first[name], argument)
		several[name] = several[name] || first[name] != argument
	}
	return slices.DeleteFunc(slices.Clone(arguments), func(argument string) bool {
		name, _, _ := strings.Cut(argument, "=")
		return !several[name] && !strings.HasPrefix(name, "hugepages")
	})
}

// surplus gives the items that are left once each of the others has cancelled one.
func surplus[T comparable](items, others []T) []T {
	count := map[T]int{}
	for _, other := range others {
		count[other]++
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		count[item]--
		return count[item] >= 0
	})
}

func (c *comparison) users() {
	name := func(user *igntypes.PasswdUser) string { return user.Name }
	for was, is := range differing(c.before.Ignition.Passwd.Users, c.after.Ignition.Passwd.Users, name) {
		old, next := ptr.Deref(was, igntypes.PasswdUser{}), ptr.Deref(is, igntypes.PasswdUser{})
		change := Change{Kind: SSHKey, Path: max(old.Name, next.Name)}
		count := len(c.changes)
		c.keys(change, c.before, Removed, surplus(old.SSHAuthorizedKeys, next.SSHAuthorizedKeys))
		c.keys(change, c.after, Added, surplus(next.SSHAuthorizedKeys, old.SSHAuthorizedKeys))

		change.Kind, change.Change = User, verb(was != nil, is != nil)
		switch before, after := ptr.Deref(old.PasswordHash, ""), ptr.Deref(next.PasswordHash, ""); {
		case before != after:
			change.Details = []string{"password " + string(verb(before != "", after != ""))}
			change.Uncertain = halfKnown(old.PasswordHash, next.PasswordHash)
		case len(c.changes) > count:
			continue
		}
		c.changes = append(c.changes, change)
	}
}

func (c *comparison) keys(change Change, side version, what Verb, keys []igntypes.SSHAuthorizedKey) {
	sign := map[Verb]string{Added: "+", Removed: "-"}[what]
	for _, key := range keys {
		change.Change, change.value = what, string(key)
		if c.shows() {
			shown := strings.TrimSpace(side.Filter().Text(change.Path, string(key)))
			change.Diff = sign + strings.ReplaceAll(shown, "\n", "\n"+sign) + "\n"
		}
		c.changes = append(c.changes, change)
	}
}
