package nodefile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
)

var (
	auditFields = wordsOf(`a0 a1 a2 a3 arch auid devmajor devminor dir egid euid exe exit field_compare filetype fsgid fstype fsuid gid inode
		key loginuid msgtype obj_gid obj_lev_high obj_lev_low obj_role obj_type obj_uid obj_user path perm pers pid ppid saddr_fam sessionid sgid
		subj_clr subj_role subj_sen subj_type subj_user success suid uid`)
	auditLists     = wordsOf("exit task user exclude filesystem io_uring entry")
	auditCondition = regexp.MustCompile(`^(\w+)(=|!=|<=?|>=?|&=?).`)
	htmlEscape     = regexp.MustCompile(`&(gt|lt|amp|quot|#\d+);`)
	// Word processors put these for - and for quotes.
	typographic = "\u2010\u2011\u2012\u2013\u2014\u2212\u2018\u2019\u201c\u201d\u00a0"
)

func readAuditRules(f *file) {
	for number, line := range f.lines("#") {
		if fault, fix := auditFault(line); fault != "" {
			f.refuseLine(number, fault, fix)
		}
	}
}

func auditFault(line string) (fault, fix string) {
	switch {
	case htmlEscape.MatchString(line):
		return "an HTML escape such as &gt;", "write the character itself"
	case strings.ContainsAny(line, typographic):
		return "a typographic dash, quote or space", "type it again in plain ASCII"
	case line[0] != '-':
		return "text that is not a rule", "start it with an option such as -a or -w, without auditctl; a rule takes one line"
	}
	fields := strings.Fields(line)
	for i, option := range fields {
		if !slices.Contains([]string{"-a", "-A", "-F", "-S", "-k", "-p", "-w"}, option) {
			continue
		}
		if i+1 == len(fields) {
			return option + " without its value", "add it; a rule takes one line"
		}
		if fault, fix := auditValueFault(option, fields[i+1]); fault != "" {
			return fault, fix
		}
	}
	return "", ""
}

func auditValueFault(option, value string) (fault, fix string) {
	switch option {
	case "-a", "-A":
		first, second, _ := strings.Cut(value, ",")
		isPair := func(action, list string) bool {
			return (action == "always" || action == "never") && slices.Contains(auditLists, list)
		}
		if !isPair(first, second) && !isPair(second, first) {
			return option + " without an action and a list", "write them as always,exit"
		}
	case "-F":
		match := auditCondition.FindStringSubmatch(value)
		if match == nil {
			return "-F without a condition", "write it as auid>=1000, with no spaces"
		}
		if !auditFields.hasInAnyCase(match[1]) {
			return "a field that auditctl does not know", decl.SuggestFix(match[1], auditFields, "see auditctl(8)")
		}
	case "-p":
		if strings.Trim(strings.ToLower(value), "rwxa") != "" {
			return "a permission that is none of r, w, x and a", "use those letters only"
		}
	case "-w":
		if value[0] != '/' {
			return "a watch on a path that is not absolute", "start it with /"
		}
	}
	return "", ""
}
