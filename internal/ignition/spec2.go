package ignition

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/ign-converter/translate/v23tov30"
	converter "github.com/coreos/ign-converter/util"
	"github.com/coreos/ignition/config/v2_2"
	spec2 "github.com/coreos/ignition/config/v2_2/types"
	"github.com/coreos/ignition/config/v2_3"
	spec2report "github.com/coreos/ignition/config/validate/report"
	to31 "github.com/coreos/ignition/v2/config/v3_1/translate"
	to32 "github.com/coreos/ignition/v2/config/v3_2/translate"
	to33 "github.com/coreos/ignition/v2/config/v3_3/translate"
	to34 "github.com/coreos/ignition/v2/config/v3_4/translate"
	to35 "github.com/coreos/ignition/v2/config/v3_5/translate"
	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/mco"
)

// CoreUser is the only user that the operator manages.
const CoreUser = "core"

func parseSpec2(rules mco.Merge, raw []byte) (*igntypes.Config, Problems) {
	old, report, err := v2_2.Parse(raw)
	if err != nil {
		if problems := typeProblems(raw, &spec2.Config{}); problems != nil {
			return nil, problems
		}
		return nil, orInvalid(spec2Problems(report, raw), err)
	}
	var problems Problems
	for i, file := range old.Storage.Files {
		problems = append(problems, modeProblems(i, file.Path, file.Mode)...)
	}
	for i, user := range old.Passwd.Users {
		if user.Name != CoreUser {
			problems = append(problems, Problem{
				Field: []string{"passwd", "users", strconv.Itoa(i), "name"}, Entry: user.Name,
				Message: "a config of spec 2 may hold only the user core", Fix: "remove the user, or name it core",
			})
		}
	}
	old.Storage.Files = lastFiles(old.Storage.Files)
	old.Systemd.Units = lastUnits(old.Systemd.Units)
	old.Passwd.Users = lastUser(old.Passwd.Users)
	converted, err := v23tov30.Translate(v2_3.Translate(old), map[string]string{"root": "/"})
	if err != nil {
		return nil, append(problems, conversionProblem(err))
	}
	config := to35.Translate(to34.Translate(to33.Translate(to32.Translate(to31.Translate(converted)))))
	if rules.ClearsSpecialBits {
		clearSpecialBits(&config)
	}
	return &config, problems
}

func spec2Problems(report spec2report.Report, raw []byte) Problems {
	var problems Problems
	document := decodeLoosely(raw)
	for _, entry := range report.Entries {
		if entry.Kind != spec2report.EntryError {
			continue
		}
		var problem Problem
		// The report has only a position. Stored configs are on one line.
		if entry.Line == 1 {
			problem.Field = FieldAt(raw, int64(entry.Column-1))
			problem.Entry = entryAt(document, problem.Field)
		}
		problem.Message, problem.Fix = reword(entry.Message, problem.Field)
		problems = append(problems, problem)
	}
	return problems
}

func conversionProblem(err error) Problem {
	problem := Problem{Fix: "rewrite the config in spec " + Version}
	// After its first line the error holds a report, which may quote contents.
	reason, _, _ := strings.Cut(err.Error(), "\n")
	if errors.Is(err, converter.UsesNetworkdError) {
		problem.Field = []string{"networkd"}
	}
	problem.Message = fmt.Sprintf("the config cannot be converted from spec 2 to spec 3: %s", strings.TrimSuffix(reason, ":"))
	return problem
}

// lastFiles keeps the last file of each path. The operator leaves the list
// reversed, and the order is hashed.
func lastFiles(files []spec2.File) []spec2.File {
	var kept []spec2.File
	seen := map[string]bool{}
	for _, file := range slices.Backward(files) {
		if !seen[file.Path] {
			seen[file.Path] = true
			kept = append(kept, file)
		}
	}
	return kept
}

// lastUnits is lastFiles for units, but a dropped unit hands on its drop-ins.
func lastUnits(units []spec2.Unit) []spec2.Unit {
	var kept []spec2.Unit
	position := map[string]int{}
	for _, unit := range slices.Backward(units) {
		at, seen := position[unit.Name]
		if !seen {
			position[unit.Name] = len(kept)
			kept = append(kept, unit)
			continue
		}
		for _, dropin := range unit.Dropins {
			if !slices.ContainsFunc(kept[at].Dropins, func(d spec2.SystemdDropin) bool { return d.Name == dropin.Name }) {
				kept[at].Dropins = append(kept[at].Dropins, dropin)
			}
		}
	}
	return kept
}

// lastUser keeps the last user, with the keys of all.
func lastUser(users []spec2.PasswdUser) []spec2.PasswdUser {
	if len(users) == 0 {
		return nil
	}
	kept := users[len(users)-1]
	kept.SSHAuthorizedKeys = nil
	seen := map[spec2.SSHAuthorizedKey]bool{}
	for _, user := range slices.Backward(users) {
		for _, key := range user.SSHAuthorizedKeys {
			if !seen[key] {
				seen[key] = true
				kept.SSHAuthorizedKeys = append(kept.SSHAuthorizedKeys, key)
			}
		}
	}
	return []spec2.PasswdUser{kept}
}
