package nodefile

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/containers/image/v5/pkg/sysregistriesv2"
	"github.com/containers/image/v5/types"

	"github.com/poolsync/poolsync/test/tools"
)

// These tests hold our verdicts against the programs themselves. Each only reads a file in a scratch folder.

// agree asks refuses about each sample of a path, written to a file of the same name.
func agree(t *testing.T, name string, refuses func(file string) (bool, string)) {
	for _, s := range samples[name] {
		file := filepath.Join(t.TempDir(), filepath.Base(name))
		tools.WriteFile(t, file, []byte(s.text))
		ours := slices.ContainsFunc(Read(name, []byte(s.text)), func(fault Fault) bool { return fault.Code == formatOf(name).code })
		if theirs, output := refuses(file); ours != theirs {
			t.Errorf("%q: we refuse it: %t, the program: %t\n%s", s.text, ours, theirs, output)
		}
	}
}

func run(t *testing.T, program string, args ...string) (output string, failed bool) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	said, err := exec.CommandContext(ctx, program, args...).CombinedOutput()
	return string(said), err != nil
}

func TestChronydAgrees(t *testing.T) {
	chronyd := tools.Find(t, "chronyd")
	refuses := func(file string) (bool, string) {
		output, failed := run(t, chronyd, "-p", "-f", file)
		return failed, output
	}
	agree(t, chronyPath, refuses)

	// Our directives are all real, but for those that are newer than this chronyd.
	newer := wordsOf("hwtstimeout leapseclist ntsaeads opencommands ptpdomain refresh")
	for _, directive := range slices.Concat(chronyDirectives, chronySwitches) {
		file := filepath.Join(t.TempDir(), "chrony.conf")
		tools.WriteFile(t, file, []byte(directive+"\n"))
		if _, output := refuses(file); strings.Contains(output, "Invalid directive") && !slices.Contains(newer, directive) {
			t.Errorf("chronyd does not know %s", directive)
		}
	}
}

func TestSSHDAgrees(t *testing.T) {
	sshd := tools.Find(t, "sshd")
	// sshd reads its file first and names it in each complaint. Later it fails in any case, for want of a host key.
	refuses := func(file string) (bool, string) {
		output, _ := run(t, sshd, "-t", "-f", file, "-h", file+".missing")
		complaints := slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool {
			return !strings.HasPrefix(line, file) || strings.Contains(line, "Deprecated") || strings.Contains(line, "Unsupported option")
		})
		return len(complaints) > 0, output
	}
	agree(t, sshdPath, refuses)

	// These are RHEL's own, or newer than Debian's sshd, or came to Match blocks later.
	elsewhere := wordsOf(`GSSAPIEnablek5users GSSAPIIndicators KerberosUseKuserok KerberosUniqueCCache PAMServiceName RefuseConnection RSAMinSize
		X11MaxDisplays PerSourcePenalties PerSourcePenaltyExemptList SshdSessionPath ShowPatchLevel Subsystem`)
	for _, keyword := range slices.Concat(sshdPerMatch, sshdGlobal, sshdRetired) {
		file := filepath.Join(t.TempDir(), "a.conf")
		tools.WriteFile(t, file, []byte("Match User a\n"+keyword+"\n"+keyword+" "+file+".missing\n"))
		_, output := refuses(file)
		unknown, global := strings.Contains(output, "Bad configuration option"), strings.Contains(output, "not allowed within a Match block")
		misjudged := unknown || (!slices.Contains(sshdRetired, keyword) && global != slices.Contains(sshdGlobal, keyword))
		if misjudged && !slices.Contains(elsewhere, keyword) {
			t.Errorf("%s: %s", keyword, output)
		}
	}
}

func TestTheKubeletAgrees(t *testing.T) {
	tools.Find(t, "kubelet")
	agree(t, kubeletPath, func(file string) (bool, string) { return tools.KubeletRefuses(t, kubeletHead, filepath.Dir(file)) })
}

func TestTheImageLibraryAgrees(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "registries.conf")
	tools.WriteFile(t, empty, nil)
	refuses := func(main, dropIns string) (bool, string) {
		_, err := sysregistriesv2.TryUpdatingCache(&types.SystemContext{SystemRegistriesConfPath: main, SystemRegistriesConfDirPath: dropIns})
		if err != nil {
			return true, err.Error()
		}
		return false, ""
	}
	agree(t, registriesPath, func(file string) (bool, string) { return refuses(empty, filepath.Dir(file)) })
	agree(t, "/etc/containers/registries.conf", func(file string) (bool, string) { return refuses(file, t.TempDir()) })
}
