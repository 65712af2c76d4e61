package check

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/poolsync/poolsync/render/internal/model"
)

var (
	badKey      = define(model.Warning, "ssh-key-invalid", "An entry of `sshAuthorizedKeys` is not a public key.")
	badPassword = define(model.Warning, "password-not-hashed", "`passwordHash` does not hold a hash.")
)

func init() { onObject(model.KindMachineConfig, checkUsers) }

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
				s.report(badKey, at.with("sshAuthorizedKeys", j), name+" is a private key, which is now in Git", "make a new pair, and give the .pub file")
			} else if unfilledKey.MatchString(string(key)) {
				s.report(badKey, at.with("sshAuthorizedKeys", j), name+" holds a placeholder instead of the key, so it lets nobody in", "give the one line of the .pub file")
			} else if strings.TrimSpace(string(key)) != "" && !publicKey.MatchString(string(key)) {
				s.report(badKey, at.with("sshAuthorizedKeys", j), name+" is not an SSH public key, so it lets nobody in", "give the one line of the .pub file")
			}
		}
		if hash := user.PasswordHash; hash != nil && *hash != "" && !strings.ContainsAny((*hash)[:1], "$!*") {
			s.report(badPassword, at.with("passwordHash"), "passwordHash is not a hash, so no password fits it; if it is the password, that is now in Git", "give the output of openssl passwd -6")
		}
	}
}
