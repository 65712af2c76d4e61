package check

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
)

func init() { onObject(decl.KindMachineConfig, checkUsers) }

var (
	publicKey   = regexp.MustCompile(`(^|\s)(ssh|ecdsa|sk)-[\w@.-]+\s+\S`)
	unfilledKey = regexp.MustCompile(`^(ssh|ecdsa|sk)-[\w@.-]+\s+[<${]`)
)

func checkUsers(s *subject) {
	for i, user := range s.config.Passwd.Users {
		at := configField.with("passwd", "users", i)
		for j, key := range user.SSHAuthorizedKeys {
			name := fmt.Sprintf("sshAuthorizedKeys[%d]", j)
			if strings.Contains(string(key), "PRIVATE KEY") {
				s.report(decl.CodeSSHKeyInvalid, at.with("sshAuthorizedKeys", j), name+" is a private key, which is now in Git", "make a new pair, and give the .pub file")
			} else if unfilledKey.MatchString(string(key)) {
				s.report(decl.CodeSSHKeyInvalid, at.with("sshAuthorizedKeys", j), name+" holds a placeholder instead of the key, so it lets nobody in", "give the one line of the .pub file")
			} else if strings.TrimSpace(string(key)) != "" && !publicKey.MatchString(string(key)) {
				s.report(decl.CodeSSHKeyInvalid, at.with("sshAuthorizedKeys", j), name+" is not an SSH public key, so it lets nobody in", "give the one line of the .pub file")
			}
		}
		if hash := user.PasswordHash; hash != nil && *hash != "" && !strings.ContainsAny((*hash)[:1], "$!*") {
			s.report(decl.CodePasswordNotHashed, at.with("passwordHash"), "passwordHash is not a hash, so no password fits it; if it is the password, that is now in Git", "give the output of openssl passwd -6")
		}
	}
}
