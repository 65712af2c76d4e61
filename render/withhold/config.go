package withhold

import (
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/decl"
)

// Spec gives a MachineConfig's spec, less its Ignition config, as it may be shown.
func (f *Filter) Spec(spec mcfgv1.MachineConfigSpec) mcfgv1.MachineConfigSpec {
	spec.Config.Raw, spec.Config.Object = nil, nil
	spec.KernelArguments = each(spec.KernelArguments, f.Argument)
	return spec
}

// Config gives a copy of an Ignition config that may be shown, and that merges
// as the original does.
func (f *Filter) Config(original *igntypes.Config) *igntypes.Config {
	c := *original
	c.Ignition.Config.Merge = each(c.Ignition.Config.Merge, f.resource)
	c.Ignition.Config.Replace = f.resource(c.Ignition.Config.Replace)
	c.Ignition.Security.TLS.CertificateAuthorities = each(c.Ignition.Security.TLS.CertificateAuthorities, f.resource)
	c.Ignition.Proxy.HTTPProxy = address(c.Ignition.Proxy.HTTPProxy)
	c.Ignition.Proxy.HTTPSProxy = address(c.Ignition.Proxy.HTTPSProxy)
	argument := func(a igntypes.KernelArgument) igntypes.KernelArgument {
		return igntypes.KernelArgument(f.Argument(string(a)))
	}
	c.KernelArguments.ShouldExist = each(c.KernelArguments.ShouldExist, argument)
	c.KernelArguments.ShouldNotExist = each(c.KernelArguments.ShouldNotExist, argument)
	c.Passwd.Users = each(c.Passwd.Users, f.User)
	c.Passwd.Groups = each(c.Passwd.Groups, func(group igntypes.PasswdGroup) igntypes.PasswdGroup {
		group.PasswordHash = f.always(group.Name, group.PasswordHash)
		return group
	})
	c.Storage.Files = each(c.Storage.Files, f.file)
	c.Storage.Luks = each(c.Storage.Luks, func(volume igntypes.Luks) igntypes.Luks {
		volume.KeyFile = f.resource(volume.KeyFile)
		volume.Clevis.Custom.Config = f.always(volume.Name, volume.Clevis.Custom.Config)
		return volume
	})
	c.Systemd.Units = each(c.Systemd.Units, f.Unit)
	return &c
}

// Unit gives a unit as it may be shown.
func (f *Filter) Unit(unit igntypes.Unit) igntypes.Unit {
	unit.Contents = f.unitText(unit.Name, unit.Contents)
	unit.Dropins = each(unit.Dropins, func(dropin igntypes.Dropin) igntypes.Dropin {
		dropin.Contents = f.unitText(unit.Name+".d/"+dropin.Name, dropin.Contents)
		return dropin
	})
	return unit
}

func (f *Filter) unitText(place string, text *string) *string {
	if text == nil {
		return nil
	}
	shown := f.Text(place, *text)
	if decl.IsWithheld(shown) {
		shown = strings.TrimSuffix(shown, "\n") + "\n"
	}
	return &shown
}

// User gives a user as it may be shown. A password hash never is.
func (f *Filter) User(user igntypes.PasswdUser) igntypes.PasswdUser {
	user.PasswordHash = f.always(user.Name, user.PasswordHash)
	seen := map[string]bool{}
	var keys []igntypes.SSHAuthorizedKey
	for _, key := range user.SSHAuthorizedKeys {
		// Ignition refuses a repeated key, and placeholders without a digest repeat.
		if shown := f.Text(user.Name, string(key)); !seen[shown] {
			seen[shown] = true
			keys = append(keys, igntypes.SSHAuthorizedKey(shown))
		}
	}
	user.SSHAuthorizedKeys = keys
	return user
}

func (f *Filter) file(file igntypes.File) igntypes.File {
	if contents := f.Contents(file); contents.Withheld {
		// The verification hash goes too: it is an unkeyed digest of the secret.
		file.Contents = igntypes.Resource{Source: dataURL(string(contents.Bytes))}
	}
	file.Contents.HTTPHeaders = each(file.Contents.HTTPHeaders, func(header igntypes.HTTPHeader) igntypes.HTTPHeader {
		header.Value = f.always(header.Name, header.Value)
		return header
	})
	file.Append = each(file.Append, f.resource)
	return file
}

// resource withholds a source that is not a file's contents.
func (f *Filter) resource(resource igntypes.Resource) igntypes.Resource {
	if resource.Source == nil {
		return igntypes.Resource{}
	}
	return igntypes.Resource{Source: dataURL(f.Placeholder("resource", strings.TrimPrefix(*resource.Source, "data:,")))}
}

func address(url *string) *string {
	if url == nil {
		return nil
	}
	return new(Address)
}

// Address stands for a URL that was withheld.
const Address = "http://withheld.invalid"

func (f *Filter) always(place string, text *string) *string {
	if text == nil || *text == "" {
		return text
	}
	return new(f.Placeholder(place, *text))
}

func dataURL(placeholder string) *string {
	return new("data:," + strings.ReplaceAll(placeholder, "\n", "%0A"))
}

func each[S ~[]T, T any](list S, change func(T) T) S {
	if list == nil {
		return nil
	}
	changed := make(S, len(list))
	for i, item := range list {
		changed[i] = change(item)
	}
	return changed
}
