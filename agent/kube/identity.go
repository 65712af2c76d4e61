package kube

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// Identity names this process in the Lease. A pod passes its name, so that a
// restarted container takes its own Lease back at once.
func Identity(pod string) string {
	if pod != "" {
		return pod
	}
	host, _ := os.Hostname()
	return fmt.Sprintf("%s_%s_%d_%s", host, processSpace(), os.Getpid(), strings.ToLower(rand.Text()[:6]))
}

// processSpace is the same for two processes only if they see the same process
// ids. It is empty where that cannot be told.
var processSpace = sync.OnceValue(func() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, namespaceErr := os.Readlink("/proc/self/ns/pid")
	if bootErr != nil || namespaceErr != nil {
		return ""
	}
	sum := sha256.Sum256(append(boot, namespace...))
	return fmt.Sprintf("%x", sum[:6])
})

// knownDead says that the holder was a process beside this one, and is gone. A
// sync that was killed then does not lock out the next for two minutes.
func knownDead(holder string) bool {
	parts := strings.Split(holder, "_")
	if len(parts) < 4 || processSpace() == "" || parts[len(parts)-3] != processSpace() {
		return false
	}
	id, err := strconv.Atoi(parts[len(parts)-2])
	if err != nil {
		return false
	}
	process, err := os.FindProcess(id)
	if err != nil {
		return false
	}
	defer func() { _ = process.Release() }()
	return errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}
