package systemd

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/test/tools"
)

// sample is a unit, and a part of its first fault, which is empty if it has none.
type sample struct{ name, text, want string }

func service(lines, want string) sample {
	return sample{"a.service", "[Service]\nType=oneshot\nExecStart=/bin/true\n" + lines + "\n", want}
}

func timer(calendar, want string) sample {
	return sample{"a.timer", "[Timer]\nOnCalendar=" + calendar + "\n", want}
}

// verifiable are samples of which systemd-analyze verify complains exactly when we do.
var verifiable = []sample{
	service("Restart=on-failure\nRestartSec=1min 30s\nTimeoutStartSec=infinity\nRemainAfterExit=True\nX-Own=1\nMemoryMax=1G", ""),
	service("ExecStart=/bin/sh -c 'date +%%F > /a && echo \"%H 50% \\'\"' ; /bin/true \\\n# a comment\n  a=b \\;\r", ""),
	service("Environment=\"A=b c\" D='e f' G=%n\n[Unit]\nAfter=a@%i.service dev-disk-by\\x2dlabel-a.device\nStartLimitBurst=1", ""),
	{"a.service", "\ufeff[Service]\nExecStart=true\n", ""},
	{"a.service", "[Service]\nRemainAfterExit=yes\nExecStop=/bin/true\n", ""},
	service("Restart=always", "Restart=always"),
	service("Restart=on-error", "use one of"),
	service("RemainAfterExit=enabled", "yes or no"),
	service("RemainAfterExit=yes # why", "a line of its own"),
	service("TimeoutStartSec=5 mins", "span"),
	service("ExecStrat=/bin/true", "did you mean ExecStart?"),
	service("Priority=1", "units of another type"),
	service("Colour=red", "the setting Colour"),
	service("WantedBy=a.target", "[Install]"),
	service("[Unit]\nUser=a", "[Service]"),
	service("hunter2 --flag", "its line 4"),
	service("ExecStart=/bin/true \\ \n --flag=hunter2", "no space after it"),
	service("ExecStart=/bin/sh -c \"echo hunter2", "not closed"),
	service("ExecStart=/bin/date +%F", "no specifier"),
	service("ExecStart=/bin/echo a%20b", "no specifier"),
	service("ExecStart=bin/true", "absolute"),
	service("ExecStartPre=- /bin/true", "no program"),
	service("Environment=A=b hunter2", "NAME=value"),
	service("Environment=PROXY=http://a:b%40c@d", "%%"),
	service("[Unit]\nAfter=network-online", "whole names"),
	service("[Unit]\nWants=a.target, b.target", "no commas"),
	{"a.service", "[Service]\nType=simple\nExecStop=/bin/true\n", "no ExecStart"},
	{"a.service", "[Service]\nExecStart=/bin/true\nExecStart=/bin/true\n", "several"},
	{"a.timer", "[Timer]\nPersistent=true\n", "no time"},
	timer("Sat,Sun *-*-* 02:30:00 Europe/Berlin", ""), timer("*:0/15", ""), timer("Daily UTC", ""), timer("Mon..Fri 1,13:00", ""),
	timer("*-02~03", ""), timer("2030-1..6-1", ""), timer("monday", ""), timer("@1900000000", ""),
	timer("30 2 * * *", "crontab"), timer("@daily", "crontab"), timer("nightly", "write it as"), timer("*:*/5", "write it as"),
	timer("24:30", "hours up to"), timer("daily 02:00", "write it as"), timer("15min", "write it as"), timer("02:00 Sun", "write it as"),
	{"var-a\\x2db.mount", "[Mount]\nWhat=/dev/a\nWhere=/var/a-b/\n", ""},
	{"var-a-b.mount", "[Mount]\nWhat=/dev/a\nWhere=/var/a-b\n", `var-a\x2db.mount`},
	{"var-a.mount", "[Mount]\nWhere=/var/a\n", "no What"},
}

// unnoticed are samples that systemd loads without a word.
var unnoticed = []sample{
	service("ExecStart=/bin/sh -c 'a | b > /c; echo $(d) $${e} ${F}'\nExecStart=/bin/echo '>' \\| a>b", ""),
	service("ExecStart=/bin/sh -c 'PATH=${PATH}:/a; for i in 1 2; do echo $i; done'\nExecStart=/bin/find / -name *.a", ""),
	service("ExecStart=/bin/a | /bin/b", "no shell"),
	service("ExecStart=/bin/a 2>&1", "no shell"),
	service("ExecStart=/bin/a >/dev/null", "no shell"),
	service("ExecStart=/bin/a && /bin/b", "no shell"),
	service("ExecStart=/bin/a --host=$(hostname)", "substitution"),
	service("ExecStart=/bin/rm -f /var/a/*", "wildcard"),
	service("ExecStart=cd /a", "word of the shell"),
	service("ExecStart=/bin/sh -c 'date +%Y-%m-%d'", "format"),
	service("ExecStart=/bin/sh -c 'for i in 1 2; do echo ${i}; done'", "$${name}"),
	{"home-a.mount", "[Mount]\nWhat=/dev/a\nWhere=/home/a\n", "var-home-a.mount"},
}

// enabled are samples that systemctl enable refuses exactly when we say so.
var enabled = []sample{
	service("[Install]\nWantedBy=multi-user.target kubelet.service\nAlias=b.service", ""),
	service("[Install]\nWantedBy=multiuser.target", "did you mean multi-user.target?"),
	service("[Install]\nWantedBy=multi-user", "did you mean multi-user.target?"),
	service("[Install]\nRequiredBy=a.target,b.target", "enable fails"),
	service("[Install]\nWantedBy=multi-user.target # at boot", "enable fails"),
	service("[Install]\nWantedBy=a.target\nAlias=b.socket", "enable fails"),
	{"a@.service", "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n", "enable fails"},
	{"a@.service", "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\nDefaultInstance=b\n", ""},
}

func (s sample) unit(enable bool) *Unit {
	return &Unit{Name: s.name, Enabled: &enable, Switched: true, Pieces: []*Piece{{Settings: Parse(s.text), Declared: true}}}
}

func (s sample) check(t *testing.T, enable bool) []Fault {
	t.Helper()
	faults := Check([]*Unit{s.unit(enable)}).Faults
	got := ""
	if len(faults) > 0 {
		got = faults[0].Message + " (" + faults[0].Fix + ")"
	}
	if (got == "") != (s.want == "") || !strings.Contains(got, s.want) || strings.Contains(got, "hunter2") || len(faults) > 1 {
		t.Errorf("%q:\n got %d faults, %q\nwant %q", s.text, len(faults), got, s.want)
	}
	return faults
}

func TestSamples(t *testing.T) {
	for _, s := range slices.Concat(verifiable, unnoticed) {
		s.check(t, false)
	}
	for _, s := range enabled {
		s.check(t, true)
	}
}

// scratchUnits writes units where only the test's own programs look.
func scratchUnits(t *testing.T, dir string, texts map[string]string) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, text := range texts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func verify(t *testing.T, name string, texts map[string]string) string {
	dir := t.TempDir()
	scratchUnits(t, dir, map[string]string{"sysinit.target": "[Unit]\n", "a.service": "[Service]\nExecStart=/bin/true\n"})
	scratchUnits(t, dir, texts)
	command := exec.CommandContext(t.Context(), tools.Find(t, "systemd-analyze"), "verify", "--man=no", "--generators=no", filepath.Join(dir, name))
	command.Env = append(os.Environ(), "SYSTEMD_UNIT_PATH="+dir)
	output, _ := command.CombinedOutput() // most complaints leave the exit code at 0
	return string(output)
}

func TestSystemdAnalyzeAgrees(t *testing.T) {
	for _, s := range verifiable {
		faults := s.check(t, false)
		output := verify(t, s.name, map[string]string{s.name: s.text})
		if (output != "") != (len(faults) > 0) {
			t.Errorf("%q: we have %d faults, and systemd says %q", s.text, len(faults), output)
		}
		saysRefused := len(faults) > 0 && strings.Contains(faults[0].Message, "refuses to start")
		if refused := strings.Contains(output, "bad unit file setting"); saysRefused && !refused {
			t.Errorf("%q: systemd loads it, and says %q", s.text, output)
		}
	}
}

func TestSystemctlAgrees(t *testing.T) {
	systemctl := tools.Find(t, "systemctl")
	refuses := func(root, name string) (bool, string) {
		output, err := exec.CommandContext(t.Context(), systemctl, "--root", root, "enable", name).CombinedOutput()
		return err != nil, string(output)
	}
	for _, s := range enabled {
		root := t.TempDir()
		scratchUnits(t, filepath.Join(root, "etc/systemd/system"), map[string]string{s.name: s.text})
		ours := slices.ContainsFunc(s.check(t, true), func(fault Fault) bool { return fault.Code == decl.CodeUnitEnableFails })
		if theirs, output := refuses(root, s.name); ours != theirs {
			t.Errorf("%q: we refuse it: %t, systemctl: %t\n%s", s.text, ours, theirs, output)
		}
	}

	root := t.TempDir()
	scratchUnits(t, filepath.Join(root, "etc/systemd/system"), nil)
	if err := os.Symlink(os.DevNull, filepath.Join(root, "etc/systemd/system/a.service")); err != nil {
		t.Fatal(err)
	}
	faults := Check([]*Unit{{Name: "a.service", Enabled: new(true), Masked: true, Switched: true}}).Faults
	if theirs, output := refuses(root, "a.service"); !theirs || len(faults) != 1 || faults[0].Code != decl.CodeUnitEnableFails {
		t.Errorf("a masked unit gave %v, and from systemctl %q", faults, output)
	}
}

func TestOrderingLoops(t *testing.T) {
	for order, loops := range map[string]bool{
		"After=network-online.target\nBefore=crio.service kubelet.service": false,
		"After=multi-user.target":                         false,
		"Before=local-fs.target\nDefaultDependencies=no":  false,
		"After=kubelet.service\nBefore=unstarted.service": false,
		"After=kubelet.service\nBefore=crio.service":      true,
		"After=multi-user.target\nBefore=kubelet.service": true,
		"After=crio.service\nBefore=network.target":       true,
		"Before=local-fs.target":                          true,
	} {
		s := service("[Install]\nWantedBy=multi-user.target\n[Unit]\n"+order, "")
		if loops {
			s.want = "a.service after"
		}
		s.check(t, true)

		// The same boot for systemd: each unit of the OS as a target or service that pulls in what it waits for.
		texts := map[string]string{s.name: s.text}
		for _, name := range slices.Sorted(maps.Keys(bootOrder)) {
			earlier := strings.Join(bootOrder[name], " ")
			texts[name] = "[Unit]\nDefaultDependencies=no\nWants=" + earlier + "\nAfter=" + earlier + "\n"
			if strings.HasSuffix(name, ".service") {
				texts[name] += "[Service]\nExecStart=/bin/true\n"
			}
		}
		texts["multi-user.target"] += "DefaultDependencies=yes\nWants=a.service\n"
		if output := verify(t, "multi-user.target", texts); strings.Contains(output, "ordering cycle") != loops {
			t.Errorf("%q: systemd says %q", order, output)
		}
	}
}

func FuzzCheck(f *testing.F) {
	for _, s := range slices.Concat(verifiable, unnoticed, enabled) {
		f.Add(s.name, s.text, "[Service]\nExecStart=\n")
	}
	f.Fuzz(func(t *testing.T, name, text, dropIn string) {
		own := sample{name: name, text: text}.unit(true)
		own.Pieces = append(own.Pieces, &Piece{DropIn: "a.conf", Settings: Parse(dropIn)})
		ofTheOS := &Unit{Name: "crio.service", Pieces: []*Piece{{DropIn: "a.conf", Settings: Parse(dropIn), Declared: true}}}
		faults := Check([]*Unit{own, ofTheOS}).Faults
		for _, fault := range faults {
			blamesOurs := fault.Switch != "" || fault.Piece.Declared
			if _, known := decl.DefinitionOf(fault.Code); !known || fault.Fix == "" || !blamesOurs {
				t.Errorf("incomplete fault: %+v", fault)
			}
		}
	})
}
