package gitsource_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/test/tools"
)

func TestOpenRefusesBadOptions(t *testing.T) {
	const web, overSSH = "https://git.invalid/a/b.git", "git@git.invalid:a/b.git"
	absent, junk, key := filepath.Join(t.TempDir(), "absent"), tempFile(t, secretToken), newSSHKey(t)
	type o = gitsource.Options
	type auth = gitsource.Auth
	for _, c := range []struct {
		options o
		want    string
	}{
		{o{}, "no repository"},
		{o{URL: "https://" + secretToken + "@git.invalid/a.git"}, "holds credentials"},
		{o{URL: "https://user:" + secretToken + "@git.invalid/a.git"}, "holds credentials"},
		{o{URL: "https://user:" + secretToken + "/%zz@git.invalid/a.git"}, "holds credentials"},
		{o{URL: "https://" + secretToken + "/x@git.invalid/a.git"}, "holds credentials"},
		{o{URL: "https://git.invalid/a.git?private_token=" + secretToken}, "holds credentials"},
		{o{URL: "ssh://git:" + secretToken + "@git.invalid/a.git"}, "holds credentials"},
		{o{URL: "user:" + secretToken + "@git.invalid/a.git"}, "holds credentials"},
		{o{URL: "git://" + secretToken + "@git.invalid/a.git"}, `scheme "git"`},
		{o{URL: "https:///a.git"}, "no host"},
		{o{URL: "file://relative"}, "absolute path"},
		{o{URL: web, Proxy: "ftp://user:" + secretToken + "@proxy.invalid"}, "proxy URL is malformed"},
		{o{URL: web, CAFile: junk}, "no PEM certificate"},
		{o{URL: web, CAFile: tempFile(t, "")}, "no PEM certificate"},
		{o{URL: web, CAFile: absent}, absent},
		{o{URL: web, Timeout: -1}, "negative"},
		{o{URL: web, AuthorName: "a\nparent 1"}, "one line"},
		{o{URL: web, Auth: auth{TokenFile: absent}}, absent},
		{o{URL: web, Auth: auth{TokenFile: tempFile(t, "\n")}}, "is empty"},
		{o{URL: web, Auth: auth{Token: "a\n" + secretToken}}, "one line"},
		{o{URL: web, Auth: auth{GitHubApp: gitsource.GitHubApp{AppID: 1}}}, "private key file"},
		{o{URL: web, Auth: auth{GitHubApp: gitsource.GitHubApp{AppID: 1, KeyFile: junk}}}, "not an RSA private key"},
		{o{URL: web, Auth: auth{Token: secretToken, GitHubApp: gitsource.GitHubApp{AppID: 1, KeyFile: junk}}}, "not both"},
		{o{URL: overSSH, Auth: auth{SSHKeyFile: key.file}}, "known_hosts"},
		{o{URL: overSSH, Auth: auth{SSHKeyFile: junk, KnownHostsFile: junk}}, "not an SSH private key"},
		{o{URL: overSSH, Auth: auth{SSHKeyFile: key.file, KnownHostsFile: absent}}, absent},
		{o{URL: web, SigningKeyFile: junk}, "neither an SSH nor"},
		{o{URL: web, TrustedKeyFiles: []string{junk}}, "line 1: not a PGP or SSH public key"},
		{o{URL: web, TrustedKeyFiles: []string{key.file}}, "give the public one"},
		{o{URL: web, TrustedKeyFiles: []string{t.TempDir()}}, "no trusted key"},
		{o{URL: web, TrustedKeyFiles: []string{tempFile(t, `admin valid-before="20200101" `+key.public)}}, "valid-before is not supported"},
	} {
		_, err := gitsource.Open(c.options)
		wantPermanent(t, err, c.want)
	}
	_, err := gitsource.Open(o{URL: web, CacheDir: filepath.Join(junk, "below-a-file")})
	wantError(t, err, "open the Git cache", junk)
}

func newAppKey(t *testing.T) (*rsa.PrivateKey, []byte) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	return key, pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
}

func TestGitHubApp(t *testing.T) {
	t.Parallel()
	key, keyPEM := newAppKey(t)
	var issued, lifetime atomic.Int64
	lifetime.Store(int64(time.Hour))
	current := func() string { return fmt.Sprint("ghs_", issued.Load()) }
	asApp := func(reply func() any) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			var claims jwt.RegisteredClaims
			_, err := jwt.ParseWithClaims(r.Header.Get("Authorization")[len("Bearer "):], &claims,
				func(*jwt.Token) (any, error) { return &key.PublicKey, nil }, jwt.WithIssuer("7"), jwt.WithIssuedAt(), jwt.WithExpirationRequired())
			if err != nil || claims.ExpiresAt.Sub(claims.IssuedAt.Time) > 10*time.Minute {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			_ = json.NewEncoder(w).Encode(reply())
		}
	}
	github := http.NewServeMux()
	github.Handle("GET /api/v3/repos/team/config/installation", asApp(func() any { return map[string]int{"id": 42} }))
	github.Handle("POST /api/v3/app/installations/42/access_tokens", asApp(func() any {
		issued.Add(1)
		return map[string]any{"token": current(), "expires_at": time.Now().Add(time.Duration(lifetime.Load()))}
	}))
	github.Handle("/team/config.git/", requiring(current, oneCommit(t)))
	server := httptest.NewServer(github)
	defer server.Close()

	app := gitsource.GitHubApp{AppID: 7, KeyFile: tempFile(t, string(keyPEM))}
	repository := open(t, gitsource.Options{URL: server.URL + "/team/config.git", Auth: gitsource.Auth{GitHubApp: app}})
	fetch(t, repository, mainBranch)
	record(t, repository, ".", files{"a": "1"})
	token, err := repository.Token(t.Context())
	check(t, err)
	same(t, token, "ghs_1")

	// A revoked token is replaced unnoticed, and one that ends soon is not kept.
	issued.Add(1)
	lifetime.Store(int64(time.Minute))
	fetch(t, repository, mainBranch)
	fetch(t, repository, mainBranch)
	same(t, issued.Load(), 4)

	app.InstallationID = 43
	_, err = open(t, gitsource.Options{URL: server.URL + "/team/config.git", Auth: gitsource.Auth{GitHubApp: app}}).Fetch(t.Context(), mainBranch)
	wantPermanent(t, err, "install the App on team/config")

	_, another := newAppKey(t)
	tools.WriteFile(t, app.KeyFile, another)
	_, err = repository.Fetch(t.Context(), mainBranch)
	wantPermanent(t, err, "GitHub App 7", "authentication failed")
}
