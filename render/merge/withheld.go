package merge

import (
	"slices"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/decl"
)

// assumeKept fills in what a recorded config withholds with what stands at its place in the
// updated one. The two may well be the same, and nothing is refused for what cannot be seen.
func assumeKept(recorded, updated *igntypes.Config) *igntypes.Config {
	hash := func(was, is *string) *string {
		if was != nil && is != nil && decl.IsWithheld(*was) && !decl.IsWithheld(*is) {
			return is
		}
		return was
	}
	argument := func(was, is igntypes.KernelArgument) igntypes.KernelArgument {
		name, value, _ := strings.Cut(string(was), "=")
		if decl.IsWithheld(value) && strings.HasPrefix(string(is), name+"=") {
			return is
		}
		return was
	}
	config := *recorded
	config.Passwd.Users = pairwise(config.Passwd.Users, updated.Passwd.Users, func(was, is igntypes.PasswdUser) igntypes.PasswdUser {
		was.PasswordHash = hash(was.PasswordHash, is.PasswordHash)
		return was
	})
	config.Passwd.Groups = pairwise(config.Passwd.Groups, updated.Passwd.Groups, func(was, is igntypes.PasswdGroup) igntypes.PasswdGroup {
		was.PasswordHash = hash(was.PasswordHash, is.PasswordHash)
		return was
	})
	config.KernelArguments.ShouldExist = pairwise(config.KernelArguments.ShouldExist, updated.KernelArguments.ShouldExist, argument)
	config.KernelArguments.ShouldNotExist = pairwise(config.KernelArguments.ShouldNotExist, updated.KernelArguments.ShouldNotExist, argument)
	return &config
}

// pairwise gives a copy of a list in which each entry is combined with the other list's at its place.
func pairwise[T any](list, other []T, combine func(own, other T) T) []T {
	combined := slices.Clone(list)
	for i := range min(len(list), len(other)) {
		combined[i] = combine(list[i], other[i])
	}
	return combined
}
