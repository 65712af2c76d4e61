package butane

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/coreos/butane/config/common"
	ignerrors "github.com/coreos/ignition/v2/config/shared/errors"
	"github.com/coreos/vcontext/report"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/mco"
)

// mends name the edit for the refusals that users meet most.
var mends = map[string]string{
	common.ErrNameRequired.Error():           "add the MachineConfig's name",
	common.ErrRoleRequired.Error():           "add " + mco.RoleLabel + " under metadata.labels, with the pool's role",
	common.ErrTooManyResourceSources.Error(): "keep one",
	common.ErrTooManySystemdSources.Error():  "keep one",
	common.ErrNodeExists.Error():             "give each file its contents once: from a tree, or under storage.files",
	common.ErrKernelArgumentSupport.Error():  "list the arguments under openshift.kernel_arguments",
	common.ErrInvalidKernelType.Error():      "set another kernel type in a MachineConfig of its own",
	common.ErrFileSpecialModeSupport.Error(): "write the mode in octal with a leading zero, such as 0644, and without setuid, setgid or sticky bits",
	common.ErrFileSchemeSupport.Error():      "commit the file, and embed it with local",
	common.ErrFileCompressionSupport.Error(): "raise version to 4.10.0 or later",
	common.ErrUserNameSupport.Error():        "give the keys to core",
	common.ErrUserFieldSupport.Error():       "remove it; for password_hash, raise version to 4.13.0 or later",
	common.ErrLinkSupport.Error():            "remove it, and make the link from a unit or with tmpfiles.d",
	common.ErrDirectorySupport.Error():       "remove it, and make the directory from a unit or with tmpfiles.d",
	ignerrors.ErrDuplicate.Error():           "list it once; to repeat a kernel argument, join it to the one before it in one item, with a space between",
}

// pass words a remark of the library as a finding.
func (t *translation) pass(remark report.Entry) {
	var field []string
	for _, step := range remark.Context.Path {
		field = append(field, fmt.Sprint(step))
	}
	name := cmp.Or(document.FieldName(field), "the document")
	// Only the unit parser quotes the text, which may hold a secret.
	message, _, _ := strings.Cut(remark.Message, "invalid unit content")
	if message == "" {
		message = "it does not parse as a systemd unit"
	}
	if remark.Kind.IsFatal() {
		code := decl.CodeButaneInvalid
		if strings.Contains(message, "this spec version") {
			code = decl.CodeButaneUnsupported
		}
		t.fail(code, "Butane refuses "+name+": "+message, cmp.Or(mends[remark.Message], "correct it, or remove it"), field...)
		return
	}
	// Keys have been checked already, and files and units are judged as a pool gets them.
	judgedElsewhere := strings.HasPrefix(strings.ToLower(message), "unused key") || strings.HasPrefix(name, "systemd") || strings.HasPrefix(name, "storage.files")
	if remark.Kind == report.Warn && !judgedElsewhere {
		t.report(decl.Warning, decl.CodeButaneWarning, "Butane warns of "+name+": "+message, "correct it, or silence this if the cluster was installed so", field...)
	}
}
