package merge

import (
	"math/rand/v2"
	"slices"
	"testing"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/ignition"
)

// randomValidConfig has one entry, whose path or fields may clash with another config's.
func randomValidConfig(random *rand.Rand) *igntypes.Config {
	paths := []string{"/a", "/a/b", "/c", "/etc/systemd/system/a.service", "/etc/systemd/system/a.service.d/a.conf", "/etc/systemd"}
	for {
		config := &igntypes.Config{Ignition: igntypes.Ignition{Version: ignition.Version}}
		path := paths[random.IntN(len(paths))]
		switch random.IntN(10) {
		case 0:
			config.Storage.Links = []igntypes.Link{{Node: randomNode(random, path), LinkEmbedded1: igntypes.LinkEmbedded1{Target: new("/t")}}}
		case 1:
			config.Storage.Directories = []igntypes.Directory{{Node: randomNode(random, path)}}
		case 2, 3, 4:
			dropins := []igntypes.Dropin{{Name: "a.conf", Contents: maybe(random, "#")}}
			config.Systemd.Units = []igntypes.Unit{{Name: "a.service", Contents: maybe(random, "#"), Dropins: dropins[:random.IntN(2)]}}
		default:
			file := randomFile(random, path)
			file.Contents.Source = maybe(random, "data:,a", "https://example.com/a", "s3://a/b")
			file.Contents.Verification.Hash = maybe(random, "sha256-e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855")
			config.Storage.Files = []igntypes.File{file}
		}
		if len(ignition.Validate(config)) == 0 {
			return config
		}
	}
}

func TestWhatIsLeftOutOfValidationHidesNoProblem(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 12))
	problems := func(config *igntypes.Config) (found []string) {
		for _, problem := range ignition.Validate(config) {
			found = append(found, problem.Entry+": "+problem.Message)
		}
		slices.Sort(found)
		return found
	}
	invalid := 0
	for range 500 {
		var merged fold
		for range 2 + random.IntN(3) {
			merged.add(randomValidConfig(random))
		}
		config := merged.finish()
		want := problems(config)
		if got := problems(spoilable(config)); !slices.Equal(got, want) {
			t.Fatalf("%s\nof the part:  %q\nof the whole: %q", ignition.Encode(config), got, want)
		}
		invalid += min(len(want), 1)
	}
	if invalid < 50 {
		t.Errorf("only %d merges were invalid", invalid)
	}
}
