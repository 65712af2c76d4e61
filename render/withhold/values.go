package withhold

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

// SecretValue is one secret.
type SecretValue struct {
	// Name says what it is, and can be shown.
	Name string
	Text string
}

// shortest is the length below which a value would be found everywhere.
const shortest = 6

// telling says whether finding a password alone means anything. A password
// such as "openshift" stands in every config, so it counts only beside its user.
func telling(password string) bool {
	notLetter := func(r rune) bool { return !unicode.IsLetter(r) }
	noMereWord := len(password) >= 8 && strings.ContainsFunc(password, notLetter)
	return len(password) >= 16 || noMereWord
}

// token gives a value that stands alone, if it is one that can be searched for.
func token(name, text string) []SecretValue {
	if !telling(text) {
		return nil
	}
	return []SecretValue{{name, text}}
}

func login(name, user, password string) []SecretValue {
	if password == "" {
		return token(name, user)
	}
	return append(token(name, password), SecretValue{name, user + ":" + password})
}

type registryLogin struct {
	Auth          string `json:"auth"`
	Username      string `json:"username"`
	Password      string `json:"password"`
	IdentityToken string `json:"identitytoken"`
	RegistryToken string `json:"registrytoken"`
}

// inDockerConfig gives a docker config and each credential in it.
func inDockerConfig(name string, config []byte) []SecretValue {
	var file struct {
		Auths map[string]registryLogin `json:"auths"`
	}
	var compact bytes.Buffer
	if json.Compact(&compact, config) != nil {
		return token(name, strings.TrimSpace(string(config)))
	}
	if json.Unmarshal(config, &file) != nil || file.Auths == nil {
		// The older format has no "auths" around the registries.
		_ = json.Unmarshal(config, &file.Auths)
	}
	values := token(name, compact.String())
	if len(file.Auths) == 0 && compact.Len() < 16 {
		return nil
	}
	for _, entry := range file.Auths {
		values = append(values, SecretValue{name, entry.Auth})
		if plain, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(entry.Auth, "=")); err == nil {
			user, password, _ := strings.Cut(string(plain), ":")
			values = append(values, login(name, user, password)...)
		}
		if entry.Password != "" {
			values = append(values, login(name, entry.Username, entry.Password)...)
		}
		values = append(values, token(name, entry.IdentityToken)...)
		values = append(values, token(name, entry.RegistryToken)...)
	}
	return values
}

// inURL gives the credentials of a URL, which need not parse.
func inURL(name, address string) []SecretValue {
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	at := strings.LastIndex(address, "@")
	if at < 0 {
		return nil
	}
	user, password, _ := strings.Cut(address[:at], ":")
	return append(login(name, user, password), login(name, unescape(user), unescape(password))...)
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

var (
	setting       = regexp.MustCompile(`([\w.-]+)["']?[ \t]*[:=][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s,{\[]+))`)
	credentialKey = regexp.MustCompile(`(?i)(secret|passw(or)?d|passphrase|token|key|credentials?)$`)
)

// inCloudConfig gives a cloud provider's configuration and the credentials in
// it. The providers use INI, JSON and YAML.
func inCloudConfig(name, config string) []SecretValue {
	var values []SecretValue
	// Without credentials it can be as little as "[Global]".
	if whole := strings.TrimSpace(config); len(whole) >= 32 {
		values = append(values, SecretValue{name, whole})
	}
	for _, match := range setting.FindAllStringSubmatch(config, -1) {
		if credentialKey.MatchString(match[1]) {
			values = append(values, token(name, match[2]+match[3]+match[4])...)
		}
	}
	return values
}
