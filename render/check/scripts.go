package check

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/check/nodefile"
	"github.com/poolsync/poolsync/render/check/systemd"
)

func init() { onNode(checkModesOfReaders) }

// scriptFault is what keeps the kernel from running a file.
type scriptFault struct{ code, fault, fix string }

// faultOfScript judges the first line of a file that starts, or was meant to start, with #!.
func faultOfScript(data []byte) scriptFault {
	firstLine, _, _ := bytes.Cut(data, []byte("\n"))
	switch {
	case bytes.HasPrefix(data, []byte(nodefile.ByteOrderMark+"#!")), bytes.HasPrefix(data, []byte("\xff\xfe#\x00!\x00")):
		return scriptFault{decl.CodeContentsBOM, "is a script with a byte order mark before its #!", "save it as UTF-8 without one"}
	case bytes.HasPrefix(firstLine, []byte("#!")) && bytes.HasSuffix(firstLine, []byte("\r")):
		return scriptFault{decl.CodeContentsCrlf, "is a script with Windows line ends", "save it with LF line ends"}
	}
	return scriptFault{}
}

func faultOfProgram(data []byte) scriptFault {
	if found := faultOfScript(data); found.code != "" {
		return found
	}
	if !bytes.HasPrefix(data, []byte("#!")) && !bytes.HasPrefix(data, []byte("\x7fELF")) {
		return scriptFault{decl.CodeScriptNoInterpreter, "does not start with #!", "make #!/bin/bash its very first line"}
	}
	return scriptFault{}
}

// checkPrograms judges the files that units run, whichever MachineConfig each comes from.
func (u *nodeUnits) checkPrograms(programs []systemd.Program) {
	if len(programs) == 0 {
		return
	}
	byRealPath, byName := map[string]*nodeFile{}, map[string]*nodeFile{}
	for _, name := range u.paths {
		byRealPath[systemd.RealPath(name)], byName[path.Base(name)] = u.files[name], u.files[name]
	}
	// A file is reported once, for the first program, which is the one that does most harm.
	judged := map[*nodeFile]bool{}
	for _, program := range programs {
		file := byRealPath[systemd.RealPath(program.Path)]
		if !strings.Contains(program.Path, "/") {
			file = cmp.Or(byRealPath["/var/usrlocal/sbin/"+program.Path], byRealPath["/var/usrlocal/bin/"+program.Path])
		}
		switch {
		case file == nil:
			u.checkMissingProgram(program, byName[path.Base(program.Path)])
		case !judged[file]:
			judged[file] = true
			u.checkProgram(program, file)
		}
	}
}

// checkMissingProgram reports only where a file of that name is written to another folder. Others may come from an image or a unit.
func (u *nodeUnits) checkMissingProgram(program systemd.Program, namesake *nodeFile) {
	isOurs := isBelowAny(systemd.RealPath(program.Path), []string{"/var/usrlocal", "/var/opt", "/var/home", "/var/roothome", "/etc"})
	if namesake != nil && isOurs && u.declaration(namesake.writer) != nil {
		u.reportPiece(program.Unit, program.Piece, decl.CodeUnitSyntax,
			fmt.Sprintf("%s runs %.200s, which no MachineConfig of the pool writes", program.Unit.Name, program.Path), "did you mean "+namesake.path+"?")
	}
}

func (u *nodeUnits) checkProgram(program systemd.Program, file *nodeFile) {
	found := fromContents(file, "program", faultOfProgram)
	o, at := u.declaration(file.writer), field{"contents", "source"}
	if file.mode&0o111 == 0 && !program.MadeExecutable {
		found = scriptFault{decl.CodeModeUnusable, fmt.Sprintf("has mode %#o, which is not executable", file.mode&0o777), "give it mode 0755"}
		o, at = u.declaration(file.modeSetter), field{"mode"}
	}
	// These two are said of any script, by the checks of its object.
	saidAlready := found.code == decl.CodeContentsBOM || found.code == decl.CodeContentsCrlf
	if found.code == "" || (saidAlready && program.Blocks == "") {
		return
	}
	code, message := found.code, file.path+" is run by "+program.Unit.Name+", but "+found.fault
	if program.Blocks != "" {
		code, message = decl.CodeUnitEssential, message+", so "+systemd.StaysDown(program.Blocks)
	}
	if o == nil {
		u.reportPiece(program.Unit, program.Piece, code, message, found.fix)
		return
	}
	at = slices.Concat(u.entryField(o, file.path), at)
	if saidAlready {
		u.withdraw(o, at, found.code)
	}
	u.report(code, o, at, message, found.fix)
}

// checkModesOfReaders covers the programs other than systemd that go by a file's mode.
func checkModesOfReaders(n *node) {
	for _, name := range n.paths {
		file := n.files[name]
		o := n.declaration(file.modeSetter)
		if o == nil || file.mode > 0o777 || looksDecimal(file.mode) { // checkModes reports those
			continue
		}
		isHook := isBelowAny(name, []string{"/etc/NetworkManager/dispatcher.d", "/etc/systemd/system-generators"})
		fault, fix := "", ""
		switch {
		case isHook && file.mode&0o100 == 0 && fromContents(file, "has text", func(data []byte) bool { return len(data) > 0 }):
			fault, fix = "%s is run as a program, but its mode %#o is not executable", "give it mode 0755"
		case strings.HasPrefix(name, "/etc/NetworkManager/dispatcher.d/") && file.mode&0o022 != 0:
			fault, fix = "NetworkManager does not run %s, because its mode %#o lets others write to it", "give it mode 0755"
		case strings.HasPrefix(name, "/etc/NetworkManager/system-connections/") && file.mode&0o077 != 0:
			fault, fix = "NetworkManager ignores %s, because its mode %#o lets others read it", "give it mode 0600"
		case strings.HasPrefix(name, "/etc/sudoers") && file.mode&0o002 != 0:
			fault, fix = "sudo ignores %s, because its mode %#o lets anyone write to it", "give it mode 0440"
		default:
			continue
		}
		n.report(decl.CodeModeUnusable, o, n.entryField(o, name).with("mode"), fmt.Sprintf(fault, name, file.mode), fix)
	}
}
