package forges

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// GitHub serves the repository team/config as GitHub Enterprise does, until the test ends.
func GitHub(t testing.TB) *Server {
	s := &Server{}
	secondary := false
	s.limit = func(w http.ResponseWriter, until time.Time) {
		// The two kinds of limit take turns.
		if secondary = !secondary; secondary {
			w.Header().Set("Retry-After", "1")
		} else {
			w.Header().Set("X-RateLimit-Remaining", "0")
			w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(until.Unix(), 10))
		}
		refuse(w, http.StatusForbidden, "API rate limit exceeded")
	}
	const repository = " /api/v3/repos/team/config"
	comments := fmt.Sprintf("%s/issues/%d/comments", repository, PullRequest)
	add, edit, remove := s.commentHandlers(65536, http.StatusUnprocessableEntity)
	url := start(t, s, func(r *http.Request) string { return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") }, map[string]handler{
		"GET /api/v3/user": gitHubUser,
		"GET" + comments:   s.listGitHubComments,
		"POST" + comments:  add,
		"PATCH" + repository + "/issues/comments/{id}":  edit,
		"DELETE" + repository + "/issues/comments/{id}": remove,
		"POST" + repository + "/statuses/{commit}":      s.addGitHubStatus,
	})
	s.RepositoryURL = url + "/team/config.git"
	s.JobEnvironment = map[string]string{
		"GITHUB_ACTIONS":    "true",
		"GITHUB_SERVER_URL": url,
		"GITHUB_API_URL":    url + "/api/v3",
		"GITHUB_REPOSITORY": "team/config",
		"GITHUB_REF":        fmt.Sprintf("refs/pull/%d/merge", PullRequest),
		"GITHUB_BASE_REF":   "main",
		"GITHUB_TOKEN":      JobToken,
	}
	return s
}

func gitHubAccount(id int64) map[string]any {
	if id == accounts[JobToken] {
		return map[string]any{"id": id, "login": "github-actions[bot]", "type": "Bot"}
	}
	return map[string]any{"id": id, "login": fmt.Sprint("user-", id), "type": "User"}
}

func gitHubUser(w http.ResponseWriter, _ *http.Request, account int64) {
	if account == accounts[JobToken] {
		w.Header().Set("X-RateLimit-Remaining", "999")
		refuse(w, http.StatusForbidden, "Resource not accessible by integration")
		return
	}
	reply(w, http.StatusOK, gitHubAccount(account))
}

func (s *Server) listGitHubComments(w http.ResponseWriter, r *http.Request, _ int64) {
	comments, next := page(r, s.comments, 30)
	if next > 0 {
		query := r.URL.Query()
		query.Set("page", strconv.Itoa(next))
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.Path, query.Encode()))
	}
	listed := []map[string]any{}
	for _, comment := range comments {
		listed = append(listed, map[string]any{"id": comment.ID, "body": comment.Body, "user": gitHubAccount(comment.Author)})
	}
	reply(w, http.StatusOK, listed)
}

func (s *Server) addGitHubStatus(w http.ResponseWriter, r *http.Request, _ int64) {
	var status Status
	valid, commit := decode(r, &status), r.PathValue("commit")
	earlier := slices.DeleteFunc(slices.Clone(s.statuses[commit]), func(other Status) bool { return other.Context != status.Context })
	switch {
	case !valid || !slices.Contains([]string{"pending", "success", "failure", "error"}, status.State):
		refuse(w, http.StatusUnprocessableEntity, "state is not included in the list")
	case len([]rune(status.Description)) > 140 || strings.ContainsFunc(status.Description, func(r rune) bool { return r > 0xFFFF }):
		refuse(w, http.StatusUnprocessableEntity, "description is too long or has 4-byte characters")
	case len(earlier) >= 1000:
		refuse(w, http.StatusUnprocessableEntity, "this commit and context have the most statuses allowed")
	default:
		s.statuses[commit] = append(s.statuses[commit], status)
		reply(w, http.StatusCreated, status)
	}
}
