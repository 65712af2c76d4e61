package store

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/plumbing/format/index"
)

// WorkSettings are what decides, beside the work tree's own files, what Git would commit of it.
type WorkSettings struct {
	// AutoCRLF, FileMode and Symlinks are those of the section "core".
	AutoCRLF, FileMode, Symlinks bool
	// Filters holds the names of the filters that are set up.
	Filters map[string]bool
	// Exclude is the user's file of what to ignore, and then that in info/.
	Exclude string
	// UsersAttributes yield to the work tree's, and the Attributes in info/ win over them.
	UsersAttributes, Attributes string
	// Sparse holds the paths that a sparse checkout leaves out, and the folders above them.
	Sparse map[string]bool
}

// WorkSettings reads them from the system's, the user's and the repository's configuration.
func (r *Local) WorkSettings() (WorkSettings, error) {
	home, _ := os.UserHomeDir()
	userDir := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
	files := []string{
		cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), systemConfig()),
		cmp.Or(os.Getenv("GIT_CONFIG_GLOBAL"), filepath.Join(userDir, "config")),
		cmp.Or(os.Getenv("GIT_CONFIG_GLOBAL"), filepath.Join(home, ".gitconfig")),
		filepath.Join(r.commonDir, "config"),
	}
	all := config.New()
	for _, name := range files {
		// Each file adds to what is there, and the last value of an option counts.
		if file, err := os.Open(name); err == nil {
			_ = config.NewDecoder(file).Decode(all)
			file.Close()
		}
	}
	isOff := func(option, fallback string) bool {
		return slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(cmp.Or(all.Section("core").Option(option), fallback)))
	}
	usersFile := func(option, usual string) string {
		file := cmp.Or(all.Section("core").Option(option), filepath.Join(userDir, usual))
		if inHome, ok := strings.CutPrefix(file, "~/"); ok {
			file = filepath.Join(home, inHome)
		}
		return readLine(relativeTo(r.Root, file))
	}
	settings := WorkSettings{
		AutoCRLF: !isOff("autocrlf", "false"), FileMode: !isOff("filemode", "true"), Symlinks: !isOff("symlinks", "true"),
		Filters:         map[string]bool{},
		Exclude:         usersFile("excludesfile", "ignore") + "\n" + readLine(filepath.Join(r.commonDir, "info", "exclude")),
		UsersAttributes: usersFile("attributesfile", "attributes"),
		Attributes:      readLine(filepath.Join(r.commonDir, "info", "attributes")),
	}
	for _, filter := range all.Section("filter").Subsections {
		settings.Filters[filter.Name] = true
	}
	var err error
	if exists(filepath.Join(r.gitDir, "info", "sparse-checkout")) {
		settings.Sparse, err = r.sparsePaths()
	}
	return settings, err
}

// systemConfig finds the system's file. That of Git for Windows lies beside the program, and turns core.autocrlf on.
func systemConfig() string {
	if runtime.GOOS != "windows" {
		return "/etc/gitconfig"
	}
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		// The program is in cmd, bin or mingw64\bin.
		for _, top := range []string{"..", "../.."} {
			if file := filepath.Join(folder, top, "etc", "gitconfig"); exists(filepath.Join(folder, "git.exe")) && exists(file) {
				return file
			}
		}
	}
	return filepath.Join(os.Getenv("ProgramFiles"), "Git", "etc", "gitconfig")
}

func (r *Local) sparsePaths() (map[string]bool, error) {
	file, err := os.Open(filepath.Join(r.gitDir, "index"))
	if err != nil {
		return nil, fmt.Errorf("read the index of a sparse checkout: %w", err)
	}
	defer file.Close()
	var staged index.Index
	err = index.NewDecoder(bufio.NewReader(file)).Decode(&staged)
	if errors.Is(err, index.ErrUnknownExtension) && r.hasSharedIndex() {
		// The files that the checkout leaves out would count as deleted.
		return nil, errors.New("a sparse checkout with a split index cannot be read: run \"git update-index --no-split-index\"")
	}
	// A sparse index has an extension that go-git does not know, and index.skipHash leaves the checksum zero.
	// Both come after the entries.
	hasEntries := err == nil || errors.Is(err, index.ErrUnknownExtension) || errors.Is(err, index.ErrInvalidChecksum)
	if !hasEntries {
		return nil, fmt.Errorf("read the index of a sparse checkout: %w", err)
	}
	sparse := map[string]bool{}
	for _, entry := range staged.Entries {
		for name := path.Clean(entry.Name); entry.SkipWorktree && name != "." && !sparse[name]; name = path.Dir(name) {
			sparse[name] = true
		}
	}
	return sparse, nil
}

func (r *Local) hasSharedIndex() bool {
	shared, _ := fs.Glob(os.DirFS(r.gitDir), "sharedindex.*")
	return len(shared) > 0
}
