package merge

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_5"
	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/ignition"
)

// maybe gives one of the values, or nil.
func maybe[T any](random *rand.Rand, values ...T) *T {
	if i := random.IntN(len(values) + 1); i < len(values) {
		return &values[i]
	}
	return nil
}

// some gives a few of the names, in any order.
func some(random *rand.Rand, names ...string) []string {
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names[:random.IntN(len(names))]
}

func randomNode(random *rand.Rand, path string) igntypes.Node {
	return igntypes.Node{
		Path: path, Overwrite: maybe(random, true, false),
		User:  igntypes.NodeUser{ID: maybe(random, 0, 1), Name: maybe(random, "core")},
		Group: igntypes.NodeGroup{ID: maybe(random, 2), Name: maybe(random, "wheel", "adm")},
	}
}

func randomFile(random *rand.Rand, path string) igntypes.File {
	file := igntypes.File{Node: randomNode(random, path)}
	file.Mode = maybe(random, 0, 0o644)
	file.Contents = igntypes.Resource{
		Source: maybe(random, "data:,a", "data:,b"), Compression: maybe(random, "", "gzip"),
		Verification: igntypes.Verification{Hash: maybe(random, "h", "i")},
	}
	if random.IntN(6) == 0 {
		file.Append = []igntypes.Resource{{Source: maybe(random, "data:,c"), Compression: maybe(random, "")}}
	}
	if random.IntN(20) == 0 {
		file.Contents.HTTPHeaders = igntypes.HTTPHeaders{{Name: "h", Value: maybe(random, "v", "w")}}
	}
	return file
}

func randomConfig(random *rand.Rand) *igntypes.Config {
	if random.IntN(8) == 0 {
		return nil
	}
	c := &igntypes.Config{Ignition: igntypes.Ignition{Version: ignition.Version}}
	for _, path := range some(random, "/a", "/b", "/c", "/d", "/e") {
		switch random.IntN(30) {
		case 0:
			c.Storage.Links = append(c.Storage.Links, igntypes.Link{Node: randomNode(random, path)})
		case 1:
			c.Storage.Directories = append(c.Storage.Directories, igntypes.Directory{Node: randomNode(random, path)})
		default:
			c.Storage.Files = append(c.Storage.Files, randomFile(random, path))
		}
	}
	for _, name := range some(random, "a.service", "b.service", "c.service") {
		unit := igntypes.Unit{Name: name, Contents: maybe(random, "", "x"), Enabled: maybe(random, true, false), Mask: maybe(random, true, false)}
		for _, dropin := range some(random, "a.conf", "b.conf", "c.conf") {
			unit.Dropins = append(unit.Dropins, igntypes.Dropin{Name: dropin, Contents: maybe(random, "", "y")})
		}
		c.Systemd.Units = append(c.Systemd.Units, unit)
	}
	if random.IntN(3) == 0 {
		user := igntypes.PasswdUser{Name: "core", PasswordHash: maybe(random, "p", "q")}
		for _, key := range some(random, "k", "l", "m") {
			user.SSHAuthorizedKeys = append(user.SSHAuthorizedKeys, igntypes.SSHAuthorizedKey(key))
		}
		c.Passwd.Users, c.Ignition.Timeouts.HTTPTotal = []igntypes.PasswdUser{user}, maybe(random, 1, 2)
		c.Storage.Raid = []igntypes.Raid{{Name: "r", Spares: maybe(random, 1)}}
	}
	return c
}

// oracle is the operator's merge, step by step with the library, on copies.
func oracle(t *testing.T, configs []*igntypes.Config, inheritsCompression bool) []byte {
	var result igntypes.Config
	for i, given := range configs {
		config := igntypes.Config{Ignition: igntypes.Ignition{Version: ignition.Version}}
		if given != nil {
			if err := json.Unmarshal(ignition.Encode(given), &config); err != nil {
				t.Fatal(err)
			}
		}
		if i == 0 {
			result = config
			continue
		}
		if given == nil {
			continue
		}
		if inheritsCompression {
			result = v3_5.Merge(result, config)
			continue
		}
		for j, file := range config.Storage.Files {
			if file.Contents.Compression == nil {
				config.Storage.Files[j].Contents.Compression = new("")
			}
		}
		result = v3_5.Merge(result, config)
		for j, file := range result.Storage.Files {
			if file.Contents.Compression != nil && *file.Contents.Compression == "" {
				result.Storage.Files[j].Contents.Compression = nil
			}
		}
	}
	for j, file := range result.Storage.Files {
		if file.Overwrite == nil {
			result.Storage.Files[j].Overwrite = new(true)
		}
	}
	return ignition.Encode(&result)
}

func TestFoldAgreesWithTheLibraryAndChangesNoInput(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	for round := range 900 {
		configs := make([]*igntypes.Config, 1+random.IntN(6))
		for i := range configs {
			configs[i] = randomConfig(random)
		}
		before, _ := json.Marshal(configs)

		// Another pool goes on from the same prefix first, which must leave no trace.
		prefix := fold{inheritsCompression: round%3 == 0}
		cut := random.IntN(len(configs) + 1)
		for _, config := range configs[:cut] {
			prefix.add(config)
		}
		other, ours := prefix.clone(), prefix.clone()
		other.add(randomConfig(random))
		other.finish()
		for _, config := range configs[cut:] {
			ours.add(config)
		}

		if got, want := ignition.Encode(ours.finish()), oracle(t, configs, prefix.inheritsCompression); !bytes.Equal(got, want) {
			t.Fatalf("%s\nfold:    %s\nlibrary: %s", before, got, want)
		}
		if after, _ := json.Marshal(configs); !bytes.Equal(before, after) {
			t.Fatalf("the inputs changed:\n%s\n%s", before, after)
		}
	}
}
