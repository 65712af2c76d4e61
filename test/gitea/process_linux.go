package gitea

import "syscall"

// endWithParent covers a test binary that is killed or times out.
func endWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
