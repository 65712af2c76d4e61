package resolve

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	orasremote "oras.land/oras-go/v2/registry/remote"

	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/test/sandbox/gitserver"
)

// host is a server that remembers the credentials of each request.
type host struct {
	*httptest.Server
	mutex sync.Mutex
	seen  []string
}

func serve(t *testing.T, handler http.HandlerFunc) *host {
	h := &host{}
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given := r.Header.Get("Authorization")
		if _, password, isBasic := r.BasicAuth(); isBasic {
			given = password
		}
		h.mutex.Lock()
		h.seen = append(h.seen, given)
		h.mutex.Unlock()
		handler(w, r)
	}))
	t.Cleanup(h.Close)
	return h
}

func (h *host) name() string { return h.Listener.Addr().String() }

// wantSeen also forgets what was seen. A request without credentials counts as "".
func (h *host) wantSeen(t *testing.T, want ...string) {
	t.Helper()
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if got := slices.Compact(slices.Sorted(slices.Values(h.seen))); !slices.Equal(got, want) {
		t.Errorf("%s saw the credentials %q, want %q", h.name(), got, want)
	}
	h.seen = nil
}

func text(content string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content) }
}

func authFile(t *testing.T, passwords map[string]string) string {
	auths := map[string]login{}
	for host, password := range passwords {
		auths[host] = login{Auth: base64.StdEncoding.EncodeToString([]byte("name:" + password))}
	}
	data, _ := json.Marshal(map[string]any{"auths": auths})
	return write(t, data)
}

func write(t *testing.T, data []byte) string {
	name := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(name, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

// outcome resolves one request, and gives its content or its error as text.
func outcome(t *testing.T, resolver *Resolver, ask func(*Fetched) ([]byte, error)) string {
	var data []byte
	if err := resolver.Resolve(t.Context(), func(f *Fetched) { data, _ = ask(f) }); err != nil {
		return "error: " + err.Error()
	}
	return string(data)
}

func fileOf(repository, ref, name string) func(*Fetched) ([]byte, error) {
	return func(f *Fetched) ([]byte, error) {
		files, _, err := f.Repository(repository, ref)
		if err != nil {
			return nil, err
		}
		if target, err := fs.ReadLink(files, name); err == nil {
			return []byte(target), nil
		}
		return fs.ReadFile(files, name)
	}
}

func chartOf(repository, version string) func(*Fetched) ([]byte, error) {
	return func(f *Fetched) ([]byte, error) { return f.Chart(repository, "nodes", version) }
}

func fileAt(address string) func(*Fetched) ([]byte, error) {
	return func(f *Fetched) ([]byte, error) { return f.File(address) }
}

func want(t *testing.T, got, want string) {
	t.Helper()
	if cause, isError := strings.CutPrefix(want, "error: "); got != want && (!isError || !strings.Contains(got, cause)) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEachKindOfRef(t *testing.T) {
	git := gitserver.New(t)
	first := git.Commit(gitserver.Change{Files: map[string]string{"d/a": "first"}, Symlinks: map[string]string{"link": "d/a"}})
	git.Tag("v1", first)
	git.Push(map[string]string{"d/a": "second"})
	resolver := New(Options{})
	for ref, content := range map[string]string{
		first: "first", "v1": "first", "refs/tags/v1": "first", "main": "second", "": "second",
		first[:8]: "error: all 40 digits", "missing": "error: not found", strings.Repeat("a", 40): "error: not found",
	} {
		want(t, outcome(t, resolver, fileOf(git.URL, ref, "d/a")), content)
	}
	want(t, outcome(t, resolver, fileOf(git.URL, first, "link")), "d/a")
	want(t, outcome(t, resolver, fileOf(t.TempDir(), "main", "a")), "error: on a server")
}

func TestWhatIsCachedOutlastsItsServer(t *testing.T) {
	git := gitserver.New(t)
	commit := git.Push(map[string]string{"a": "first"})
	options := Options{Git: gitsource.Options{CacheDir: t.TempDir()}}
	inMemory := New(Options{})
	for _, ref := range []string{commit, "main"} {
		want(t, outcome(t, New(options), fileOf(git.URL, ref, "a")), "first")
	}
	want(t, outcome(t, inMemory, fileOf(git.URL, commit, "a")), "first")
	git.Push(map[string]string{"a": "second"})
	before := git.Fetches()
	want(t, outcome(t, New(options), fileOf(git.URL, commit, "a")), "first")
	if git.Fetches() != before {
		t.Error("the server was asked for a commit that is cached")
	}
	want(t, outcome(t, New(options), fileOf(git.URL, "main", "a")), "second")

	git.Close()
	inMemory.Renew()
	want(t, outcome(t, inMemory, fileOf(git.URL, commit, "a")), "first")
	want(t, outcome(t, New(options), fileOf(git.URL, "main", "a")), "second")
	want(t, outcome(t, New(Options{}), fileOf(git.URL, commit, "a")), "error: unreachable")
	// A damaged file is no hit.
	if err := os.Truncate(cache{options.Git.CacheDir}.path(reference{Kind: repositoryKind, URL: git.URL, Version: commit}), 150); err != nil {
		t.Fatal(err)
	}
	want(t, outcome(t, New(options), fileOf(git.URL, commit, "a")), "error: unreachable")
}

func TestAFailureIsTriedAgainAfterRenew(t *testing.T) {
	status := http.StatusBadGateway
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
	resolver := New(Options{})
	want(t, outcome(t, resolver, fileAt(server.URL+"/a?token=secret")), "error: "+server.name()+" answers 502 Bad Gateway for /a")
	status = http.StatusOK
	resolver.Renew()
	want(t, outcome(t, resolver, fileAt(server.URL+"/a?token=secret")), "")
}

func TestAChainOfReferencesEnds(t *testing.T) {
	server, told := serve(t, text("a")), error(nil)
	_ = New(Options{}).Resolve(t.Context(), func(f *Fetched) {
		told = nil
		for i := 0; told == nil; i++ {
			_, told = f.File(fmt.Sprint(server.URL, "/", i))
		}
	})
	if !errors.Is(told, errTooMany) {
		t.Errorf("the load was told %v", told)
	}
}

func digestOf(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func TestAChartRepository(t *testing.T) {
	downloads := serve(t, text("elsewhere"))
	index := fmt.Sprintf(`entries: {nodes: [{version: 2.0.0-rc.1, urls: [c]}, {version: 1.0.0, urls: [a], digest: %s}, {version: 1.10.0, urls: [%q]}, {version: 1.2.0, urls: [a], digest: f00}]}`,
		digestOf("/charts/a"), downloads.URL)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/charts/index.yaml" {
			text(index)(w, r)
		} else {
			text(r.URL.Path)(w, r)
		}
	})
	resolver := New(Options{AuthFile: authFile(t, map[string]string{server.name(): "secret"})})
	for version, content := range map[string]string{
		"1.0.0": "/charts/a", "": "elsewhere", "^1": "elsewhere", "2.0.0-rc.1": "/charts/c", "3.0.0": "error: no version 3.0.0", "1.2.0": "error: has changed",
		"1.0.0@sha256:" + digestOf("/charts/a"): "/charts/a", "1.0.0@sha256:" + digestOf("other"): "error: has changed",
	} {
		want(t, outcome(t, resolver, chartOf(server.URL+"/charts", version)), content)
	}
	server.wantSeen(t, "secret")
	downloads.wantSeen(t, "")
	want(t, outcome(t, resolver, chartOf(server.URL, "1.0.0")), "error: no index")
	want(t, outcome(t, resolver, fileAt(server.URL+"/a#sha256="+digestOf("/a"))), "/a")
	want(t, outcome(t, resolver, fileAt(server.URL+"/b#sha256="+digestOf("/a"))), "error: is now "+digestOf("/b"))
}

// pushChart gives the digest of the manifest.
func pushChart(t *testing.T, host, tag, content string) string {
	repository, err := orasremote.NewRepository(host + "/charts/nodes")
	must(t, err)
	repository.PlainHTTP = true
	layer, err := oras.PushBytes(t.Context(), repository, chartLayers[0], []byte(content))
	must(t, err)
	manifest, err := oras.PackManifest(t.Context(), repository, oras.PackManifestVersion1_0, "application/vnd.cncf.helm.config.v1+json",
		oras.PackManifestOptions{Layers: []ocispec.Descriptor{layer}, ManifestAnnotations: map[string]string{ocispec.AnnotationVersion: strings.ReplaceAll(tag, "_", "+")}})
	must(t, err)
	must(t, repository.Tag(t.Context(), manifest, tag))
	return manifest.Digest.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestARegistryWithTokensAndAnotherHostForBlobs(t *testing.T) {
	contents := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	blobs := serve(t, contents.ServeHTTP)
	first := pushChart(t, blobs.name(), "1.0.0", "first")
	pushChart(t, blobs.name(), "1.0.0", "replaced")
	pushChart(t, blobs.name(), "1.1.0_a", "newest")
	var front *host
	front = serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch {
		case r.URL.Path == "/token" && password == "secret":
			text(`{"token": "granted"}`)(w, r)
		case r.Header.Get("Authorization") != "Bearer granted":
			w.Header().Set("WWW-Authenticate", `Bearer realm="`+front.URL+`/token"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(r.URL.Path, "/blobs/"):
			http.Redirect(w, r, blobs.URL+r.URL.Path, http.StatusTemporaryRedirect)
		default:
			contents.ServeHTTP(w, r)
		}
	})
	repository := "oci://" + front.name() + "/charts"
	want(t, outcome(t, New(Options{}), chartOf(repository, "1.0.0")), "error: --remote-auth-file")
	options := Options{AuthFile: authFile(t, map[string]string{front.name(): "secret"}), Git: gitsource.Options{CacheDir: t.TempDir()}}
	for version, content := range map[string]string{
		"1.0.0": "replaced", "1.0.0@" + first: "first", "": "newest", "1.1.0+a": "newest", "2.0.0": "error: no version 2.0.0",
		"1.0.0@sha256:" + digestOf("first"): "error: with that digest", "1.1.0+a@" + first: "error: that of version 1.0.0",
	} {
		want(t, outcome(t, New(options), chartOf(repository, version)), content)
	}
	front.wantSeen(t, "", "Bearer granted", "secret")
	blobs.wantSeen(t, "")

	front.Close()
	cached := New(options)
	want(t, outcome(t, cached, chartOf(repository, "1.0.0")), "replaced")
	if hosts := cached.Hosts(); !slices.Equal(hosts, []string{front.name(), blobs.name()}) {
		t.Errorf("the cache knows the hosts %q", hosts)
	}
	want(t, outcome(t, New(Options{}), chartOf(repository, "1.0.0")), "error: unreachable")
}

func TestATokenServerOnAnotherHostGetsOnlyItsOwnPassword(t *testing.T) {
	tokens := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	front := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="`+tokens.URL+`"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	passwords := map[string]string{front.name(): "secret"}
	for _, own := range []string{"", "its own"} {
		passwords[tokens.name()] = own
		want(t, outcome(t, New(Options{AuthFile: authFile(t, passwords)}), chartOf("oci://"+front.name(), "1.0.0")), "error: "+tokens.name()+" answers 401")
		tokens.wantSeen(t, own)
	}
}

func TestCredentialsAndRequestsStayWithTheirHost(t *testing.T) {
	other := serve(t, text("a"))
	own := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, other.URL, http.StatusFound) })
	options := Options{AuthFile: authFile(t, map[string]string{own.name(): "secret"})}
	want(t, outcome(t, New(options), fileAt(own.URL)), "a")
	own.wantSeen(t, "secret")
	other.wantSeen(t, "")

	options.Permit = func(_ context.Context, host string) error {
		if host != own.name() {
			return errors.New("not allowed")
		}
		return nil
	}
	for _, ask := range []func(*Fetched) ([]byte, error){
		fileAt(own.URL), fileAt(other.URL), chartOf(own.URL, ""), chartOf("oci://"+other.name(), ""), fileOf(other.URL+"/a.git", "main", "a"),
	} {
		want(t, outcome(t, New(options), ask), "error: not allowed")
	}
	want(t, outcome(t, New(options), fileOf(own.URL+"/a.git", "main", "a")), "error: redirects")
	other.wantSeen(t)
}

func TestTheSourcesTokenGoesOnlyToItsHost(t *testing.T) {
	git := gitserver.New(t)
	git.Push(map[string]string{"a": "a"})
	target, err := url.Parse(git.URL)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: target.Scheme, Host: target.Host})
	own, other := serve(t, proxy.ServeHTTP), serve(t, proxy.ServeHTTP)
	resolver := New(Options{Git: gitsource.Options{URL: own.URL + "/nodes.git", Auth: gitsource.Auth{Token: "secret"}}})
	for _, h := range []*host{own, other} {
		want(t, outcome(t, resolver, fileOf(h.URL+target.Path, "main", "a")), "a")
	}
	own.wantSeen(t, "secret")
	other.wantSeen(t, "")
}

func TestAPasswordIsNotSentInTheClear(t *testing.T) {
	trip := &trip{options: Options{AuthFile: authFile(t, map[string]string{"a.example.com": "a", "http://b.example.com/": "b"})}}
	for address, password := range map[string]string{
		"https a.example.com": "a", "https A.example.com:443": "a", "http a.example.com": "", "https a.example.com:8443": "", "https c.a.example.com": "", "http b.example.com": "b",
	} {
		scheme, host, _ := strings.Cut(address, " ")
		if got, err := trip.loginFor(scheme, host); err != nil || got.Password != password {
			t.Errorf("%s gets %q, %v", address, got.Password, err)
		}
	}
}

func TestHTTPSNeedsAKnownIssuer(t *testing.T) {
	plain := serve(t, text("a"))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/down" {
			http.Redirect(w, r, plain.URL, http.StatusFound)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	want(t, outcome(t, New(Options{}), fileAt(server.URL)), "error: not trusted")
	var bundle bytes.Buffer
	must(t, pem.Encode(&bundle, &pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	resolver := New(Options{Git: gitsource.Options{CAFile: write(t, bundle.Bytes())}})
	want(t, outcome(t, resolver, fileAt(server.URL)), "")
	want(t, outcome(t, resolver, fileAt(server.URL+"/down")), "error: plain HTTP")
}

func TestAPrivateBaseSaysWhereItsCredentialsGo(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	err := New(Options{}).Resolve(t.Context(), func(fetched *Fetched) { _, _, _ = fetched.Repository(server.URL+"/bases.git", "main") })
	if !gitsource.Permanent(err) || !strings.Contains(err.Error(), "--remote-auth-file") {
		t.Errorf("got %v", err)
	}
}
