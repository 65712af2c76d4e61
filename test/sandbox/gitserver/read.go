package gitserver

import (
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// LogEntry is one commit of a branch.
type LogEntry struct {
	Hash, Subject string
	// Message is all of it, the subject too.
	Message string
}

// resolve takes a branch or a commit's hash. It gives nil if there is neither.
func (s *Server) resolve(revision string) *commitNode {
	hash := s.tip(plumbing.NewBranchReferenceName(revision))
	if hash.IsZero() && plumbing.IsHash(revision) {
		hash = plumbing.NewHash(revision)
	}
	if s.store.HasEncodedObject(hash) != nil {
		return nil
	}
	return must(s.commitNode(hash))
}

// Head gives the hash of a branch's last commit, or "" if there is no such branch.
func (s *Server) Head(branch string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if commit := s.resolve(branch); commit != nil {
		return commit.hash.String()
	}
	return ""
}

// Files gives the files of a branch or commit by path, or nil if it is missing.
func (s *Server) Files(revision string) map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	commit := s.resolve(revision)
	if commit == nil {
		return nil
	}
	files := map[string]string{}
	s.readTree(commit.tree, "", files)
	return files
}

func (s *Server) readTree(hash plumbing.Hash, dir string, files map[string]string) {
	for _, entry := range must(object.GetTree(s.store, hash)).Entries {
		if name := path.Join(dir, entry.Name); entry.Mode == filemode.Dir {
			s.readTree(entry.Hash, name, files)
		} else if entry.Mode != filemode.Submodule {
			files[name] = string(s.read(entry.Hash))
		}
	}
}

// Log follows first parents from a branch or commit, newest first.
func (s *Server) Log(revision string) []LogEntry {
	s.mu.Lock()
	defer s.mu.Unlock()
	var log []LogEntry
	for commit := s.resolve(revision); commit != nil; commit = commit.parents[0] {
		message := must(object.GetCommit(s.store, commit.hash)).Message
		subject, _, _ := strings.Cut(message, "\n")
		log = append(log, LogEntry{Hash: commit.hash.String(), Subject: subject, Message: message})
		if len(commit.parents) == 0 {
			break
		}
	}
	return log
}

// History gives the bytes of every commit, tree and blob that a branch has ever
// held: all that someone who clones it can read.
func (s *Server) History(branch string) [][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	commit := s.resolve(branch)
	if commit == nil {
		return nil
	}
	var history [][]byte
	for _, entry := range must(must(s.newSelection(&fetch{wants: []plumbing.Hash{commit.hash}})).objects()) {
		history = append(history, s.read(entry.hash))
	}
	return history
}

func (s *Server) read(hash plumbing.Hash) []byte {
	_, data, err := readObject(s.store, hash)
	check(err)
	return data
}
