package stage

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/poolsync/poolsync/test/sandbox/stock"
)

// Version is one of a release that the sandbox can be.
type Version struct{ minor, patch int }

var versionForm = regexp.MustCompile(`^4\.(1[89]|2[0-3])(?:\.(\d{1,4}))?$`)

// ParseVersion reads "4.20" or "4.20.35".
func ParseVersion(text string) (Version, error) {
	match := versionForm.FindStringSubmatch(text)
	if match == nil {
		return Version{}, fmt.Errorf("%.40q is not a release from 4.18 to 4.23, such as 4.20 or 4.20.35", text)
	}
	minor, _ := strconv.Atoi(match[1])
	patch, _ := strconv.Atoi(match[2]) // None is 0.
	return Version{minor, patch}, nil
}

func (v Version) String() string { return fmt.Sprintf("4.%d.%d", v.minor, v.patch) }

// NextPatch gives the smallest upgrade.
func (v Version) NextPatch() Version { return Version{v.minor, v.patch + 1} }

// UpgradesTo says that one upgrade leads from v to next.
func (v Version) UpgradesTo(next Version) bool {
	return next.minor == v.minor+1 || (next.minor == v.minor && next.patch > v.patch)
}

// CarryOut takes an upgrade that has begun through its steps, with a wait before each.
func CarryOut(ctx context.Context, upgrade *stock.Upgrade, wait time.Duration) error {
	for _, step := range []func(context.Context) error{upgrade.ReplaceController, upgrade.Finish} {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}
