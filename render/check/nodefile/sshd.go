package nodefile

import (
	"slices"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
)

// The keywords of OpenSSH 8.7 to 9.9 as RHEL builds it.
var (
	// sshdPerMatch may also stand in a Match block.
	sshdPerMatch = wordsOf(`AcceptEnv AllowAgentForwarding AllowGroups AllowStreamLocalForwarding AllowTcpForwarding AllowUsers
		AuthenticationMethods AuthorizedKeysCommand AuthorizedKeysCommandUser AuthorizedKeysFile AuthorizedPrincipalsCommand
		AuthorizedPrincipalsCommandUser AuthorizedPrincipalsFile Banner CASignatureAlgorithms ChallengeResponseAuthentication ChannelTimeout
		ChrootDirectory ClientAliveCountMax ClientAliveInterval DenyGroups DenyUsers DisableForwarding ExposeAuthInfo ForceCommand GatewayPorts
		GSSAPIAuthentication GSSAPIEnablek5users GSSAPIIndicators HostbasedAcceptedAlgorithms HostbasedAcceptedKeyTypes HostbasedAuthentication
		HostbasedUsesNameFromPacketOnly IgnoreRhosts Include IPQoS KbdInteractiveAuthentication KerberosAuthentication KerberosUseKuserok LogLevel
		LogVerbose Match MaxAuthTries MaxSessions PAMServiceName PasswordAuthentication PermitEmptyPasswords PermitListen PermitOpen PermitRootLogin
		PermitTTY PermitTunnel PermitUserRC PubkeyAcceptedAlgorithms PubkeyAcceptedKeyTypes PubkeyAuthentication PubkeyAuthOptions RDomain
		RefuseConnection RekeyLimit RequiredRSASize RevokedKeys RSAMinSize SetEnv StreamLocalBindMask StreamLocalBindUnlink Subsystem
		TrustedUserCAKeys UnusedConnectionTimeout X11DisplayOffset X11Forwarding X11MaxDisplays X11UseLocalhost`)
	sshdGlobal = wordsOf(`AddressFamily Ciphers Compression FingerprintHash GSSAPICleanupCredentials GSSAPIKexAlgorithms GSSAPIKeyExchange
		GSSAPIStoreCredentialsOnRekey GSSAPIStrictAcceptorCheck HostCertificate HostKey HostKeyAgent HostKeyAlgorithms IgnoreUserKnownHosts
		KerberosGetAFSToken KerberosOrLocalPasswd KerberosTicketCleanup KerberosUniqueCCache KexAlgorithms ListenAddress LoginGraceTime MACs
		MaxStartups ModuliFile PermitUserEnvironment PerSourceMaxStartups PerSourceNetBlockSize PerSourcePenalties PerSourcePenaltyExemptList PidFile
		Port PrintLastLog PrintMotd SecurityKeyProvider SshdSessionPath StrictModes SyslogFacility TCPKeepAlive UseDNS UsePAM VersionAddendum
		XAuthLocation`)
	// sshdRetired are still let pass.
	sshdRetired = wordsOf(`AFSTokenPassing AuthorizedKeysFile2 CheckMail DSAAuthentication GSSAPICleanupCreds HostDSAKey KeepAlive KerberosTGTPassing
		KeyRegenerationInterval PAMAuthenticationViaKbdInt Protocol ReverseMappingCheck RhostsAuthentication RhostsRSAAuthentication RSAAuthentication
		ServerKeyBits ShowPatchLevel SkeyAuthentication UseLogin UsePrivilegeSeparation VerifyReverseMapping`)

	sshdSwitches = wordsOf(`AllowAgentForwarding ChallengeResponseAuthentication DisableForwarding GSSAPIAuthentication HostbasedAuthentication
		IgnoreUserKnownHosts KbdInteractiveAuthentication KerberosAuthentication PasswordAuthentication PermitEmptyPasswords PermitTTY PrintLastLog
		PrintMotd PubkeyAuthentication StrictModes TCPKeepAlive UseDNS UsePAM X11Forwarding X11UseLocalhost`)
	sshdNumbers = wordsOf("ClientAliveCountMax MaxAuthTries MaxSessions X11DisplayOffset")
	sshdOneWord = wordsOf("Ciphers ClientAliveInterval HostKeyAlgorithms KexAlgorithms LoginGraceTime MACs Port PubkeyAcceptedAlgorithms")
	sshdChoices = map[string]words{
		"permitrootlogin":    wordsOf("yes no prohibit-password without-password forced-commands-only"),
		"allowtcpforwarding": wordsOf("yes no all local remote"),
		"addressfamily":      wordsOf("any inet inet6"),
		"compression":        wordsOf("yes no delayed"),
		"loglevel":           wordsOf("QUIET SILENT FATAL ERROR INFO VERBOSE DEBUG DEBUG1 DEBUG2 DEBUG3"),
	}
)

func readSSHD(f *file) {
	inMatch, findsKeys := false, false
	for number, line := range f.lines("#") {
		keyword, arguments := splitSSHDLine(line)
		isGlobal := sshdGlobal.hasInAnyCase(keyword)
		switch {
		case sshdRetired.hasInAnyCase(keyword):
		case !isGlobal && !sshdPerMatch.hasInAnyCase(keyword):
			f.refuseLine(number, "a keyword that sshd does not know", decl.SuggestFix(keyword, slices.Concat(sshdPerMatch, sshdGlobal), "remove it; see sshd_config(5)"))
		case len(arguments) == 0:
			f.refuseLine(number, keyword+" without a value", "add one")
		case isGlobal && inMatch:
			f.refuseLine(number, keyword+" inside a Match block, where it is not allowed", "move it above the first Match")
		default:
			if fix := mendSSHDValue(keyword, arguments); fix != "" {
				f.refuseLine(number, "a value that "+keyword+" does not take", fix)
			}
		}
		if strings.EqualFold(keyword, "Match") {
			inMatch = len(arguments) != 1 || !strings.EqualFold(arguments[0], "all")
		}
		findsKeys = findsKeys || strings.Contains(line, "sshd_config.d") || strings.Contains(line, "authorized_keys.d") || strings.EqualFold(keyword, "AuthorizedKeysCommand")
	}
	if f.path == "/etc/ssh/sshd_config" && !findsKeys && len(f.faults) == 0 {
		f.report(f.code, "has no Include of sshd_config.d, where sshd learns of the keys that the node daemon writes, so nobody can log in as core",
			"start it with Include /etc/ssh/sshd_config.d/*.conf, or put your settings in a file there")
	}
}

func splitSSHDLine(line string) (keyword string, arguments []string) {
	end := strings.IndexAny(line, " \t=")
	if end < 0 {
		return line, nil
	}
	for word := range strings.FieldsSeq(strings.TrimLeft(line[end:], " \t=")) {
		if strings.HasPrefix(word, "#") {
			break
		}
		arguments = append(arguments, strings.Trim(word, `"'`))
	}
	return line[:end], arguments
}

// mendSSHDValue gives "" for a value that is fine.
func mendSSHDValue(keyword string, arguments []string) string {
	choices := sshdChoices[strings.ToLower(keyword)]
	if sshdSwitches.hasInAnyCase(keyword) {
		choices = words{"yes", "no"}
	}
	isNumber := sshdNumbers.hasInAnyCase(keyword)
	takesOne := choices != nil || isNumber || sshdOneWord.hasInAnyCase(keyword)
	switch {
	case takesOne && len(arguments) > 1:
		return "give one word; join a list with commas and no spaces"
	case choices != nil && !choices.hasInAnyCase(arguments[0]):
		return choices.choose(arguments[0])
	case isNumber && strings.Trim(arguments[0], "0123456789") != "":
		return "give a whole number"
	case takesOne && isPlaceholder(arguments[0]):
		return "fill in the placeholder"
	}
	return ""
}
