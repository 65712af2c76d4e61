package resolve

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/poolsync/poolsync/gitsource"
	"github.com/poolsync/poolsync/gitsource/remote"
	"github.com/poolsync/poolsync/gitsource/wire"
)

// The limits on one remote repository.
const (
	maxRepository = 512 << 20
	maxEntries    = 200_000
)

var (
	errRepositoryTooLarge = remote.Permanentf("the repository is larger than the limit of 512 MiB or 200,000 files")
	hexDigits             = regexp.MustCompile(`^[0-9a-fA-F]{7,40}$`)
)

func isCommit(ref string) bool { return len(ref) == 40 && hexDigits.MatchString(ref) }

func (t *trip) repository(ctx context.Context, wanted reference, known *content) (*content, error) {
	options, err := t.gitOptions(wanted.URL)
	if err != nil {
		return nil, err
	}
	repository, err := gitsource.Open(options)
	if err != nil {
		return nil, err
	}
	defer repository.Close()
	snapshot, err := fetchRef(ctx, repository, wanted.Version)
	if errors.Is(err, wire.ErrNoToken) {
		return nil, fmt.Errorf("%w: %s", err, giveCredentials)
	}
	if err != nil {
		return nil, err
	}
	if known != nil && known.Commit == snapshot.Commit {
		return &content{Commit: known.Commit, data: known.data, files: known.files}, nil
	}
	got := &content{Commit: snapshot.Commit}
	if got.data, err = pack(snapshot.FS); err != nil {
		return nil, err
	}
	return got, errors.Join(snapshot.Err(), got.open())
}

// gitOptions give a repository the credentials that are meant for its host. An SSH key gives nothing
// away, and is used only with the hosts whose own keys are known.
func (t *trip) gitOptions(url string) (gitsource.Options, error) {
	own := t.options.Git
	options := gitsource.Options{URL: url, CAFile: own.CAFile, Proxy: own.Proxy, Timeout: own.Timeout}
	address, err := remote.ParseAddress(url)
	switch {
	case err != nil:
		return options, err
	case address.Scheme == remote.File:
		return options, remote.Permanentf("a remote base must be on a server")
	case address.Scheme == remote.SSH:
		options.Auth = gitsource.Auth{SSHKeyFile: own.Auth.SSHKeyFile, KnownHostsFile: own.Auth.KnownHostsFile}
		return options, nil
	}
	login, err := t.loginFor(address.Scheme, address.Host)
	source, _ := remote.ParseAddress(own.URL) // without one, its credentials are for no host
	switch {
	case login.Password != "":
		options.Auth = gitsource.Auth{Username: login.Username, Token: login.Password}
	case source.Scheme == address.Scheme && strings.EqualFold(source.Host, address.Host):
		options.Auth = own.Auth
	}
	return options, err
}

// fetchRef takes a name for a tag before a branch, as Git does.
func fetchRef(ctx context.Context, repository *gitsource.Repository, ref string) (*gitsource.Snapshot, error) {
	switch {
	case isCommit(ref):
		return repository.Fetch(ctx, gitsource.Revision{Commit: strings.ToLower(ref)})
	case ref == "" || ref == "HEAD":
		return repository.Fetch(ctx, gitsource.Revision{Branch: "HEAD"})
	case strings.HasPrefix(ref, "refs/heads/"):
		return repository.Fetch(ctx, gitsource.Revision{Branch: ref})
	}
	snapshot, err := repository.Fetch(ctx, gitsource.Revision{Tag: ref})
	if errors.Is(err, gitsource.ErrNotFound) && !strings.HasPrefix(ref, "refs/tags/") {
		snapshot, err = repository.Fetch(ctx, gitsource.Revision{Branch: ref})
	}
	if errors.Is(err, gitsource.ErrNotFound) && hexDigits.MatchString(ref) {
		return nil, remote.Permanentf("there is no branch or tag %s: give all 40 digits of a commit", ref)
	}
	return snapshot, err
}

// pack makes one archive of a tree, so that a cache has all of it or none.
func pack(tree fs.FS) ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	size, entries := 0, 0
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		entries++
		if size > maxRepository || entries > maxEntries {
			return errRepositoryTooLarge
		}
		if entry == nil {
			return err
		}
		if err == nil && entry.IsDir() {
			return nil
		}
		mode, data := packed(tree, name, entry)
		size += len(data)
		header := &zip.FileHeader{Name: name, Method: zip.Deflate}
		header.SetMode(mode)
		file, err := archive.CreateHeader(header)
		if err == nil {
			_, err = file.Write(data)
		}
		return err
	})
	if err == nil {
		err = archive.Close()
	}
	return out.Bytes(), err
}

// packed turns what cannot be read, such as a submodule or a file in LFS, into a link that leads
// out of the repository. A load that needs it then fails, and does not pass it over.
func packed(tree fs.FS, name string, entry fs.DirEntry) (fs.FileMode, []byte) {
	if entry.Type()&fs.ModeSymlink != 0 {
		if target, err := fs.ReadLink(tree, name); err == nil {
			return fs.ModeSymlink, []byte(target)
		}
	} else if info, err := entry.Info(); err == nil {
		if data, err := fs.ReadFile(tree, name); err == nil {
			return info.Mode().Perm(), data
		}
	}
	return fs.ModeSymlink, []byte("/unreadable")
}

// open makes a repository's files readable.
func (c *content) open() error {
	archive, err := zip.NewReader(bytes.NewReader(c.data), int64(len(c.data)))
	c.files = packedTree{archive}
	return err
}

// packedTree adds links to an archive, which itself follows none.
type packedTree struct{ *zip.Reader }

func (t packedTree) Lstat(name string) (fs.FileInfo, error) { return fs.Stat(t.Reader, name) }

func (t packedTree) ReadLink(name string) (string, error) {
	target, err := fs.ReadFile(t.Reader, name)
	return string(target), err
}
