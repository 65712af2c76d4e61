package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// MaxComment is the most characters that a comment's body may have. Every forge takes as many.
	MaxComment = 30000
	// maxPages bounds the search for our comment.
	maxPages = 200
	// giteaActions is the id of the account that jobs write as on Gitea and Forgejo.
	giteaActions = -2
)

// PullRequest is a pull or merge request.
type PullRequest struct {
	number int // as the forge shows it
	client *Client
}

// String names it as its forge shows it.
func (p *PullRequest) String() string {
	return fmt.Sprintf("pull request %d on %s", p.number, p.client.name)
}

// comment has the fields of every forge's comments.
type comment struct {
	ID           int64
	Body         string
	User, Author account
}

type account struct {
	ID   int64
	Type string
}

// Comment makes body the text of our one comment with that marker, which may
// be a plain name or an HTML comment. It adds the comment if there is none,
// and writes nothing if the text is the same. Comments by others are never
// touched, whatever they hold.
func (p *PullRequest) Comment(ctx context.Context, marker, body string) error {
	defer p.client.Close()
	marker = strings.TrimSpace(marker)
	if !strings.HasPrefix(marker, "<!--") {
		marker = "<!-- " + strings.NewReplacer(">", "&gt;", "\n", " ").Replace(marker) + " -->"
	}
	body = strings.TrimSpace(strings.TrimPrefix(body, marker))
	if length := utf8.RuneCountInString(body); length > MaxComment {
		return fmt.Errorf("the comment has %d characters, and the limit is %d", length, MaxComment)
	}
	if err := retry(ctx, func() error { return p.upkeep(ctx, marker, marker+"\n\n"+body) }); err != nil {
		return fmt.Errorf("comment on %s: %w", p, err)
	}
	return nil
}

func (p *PullRequest) upkeep(ctx context.Context, marker, text string) error {
	c, content := p.client, map[string]string{"body": text}
	ours, err := p.ourComments(ctx, marker)
	if err != nil {
		return err
	}
	for i, kept := range ours {
		if strings.TrimSpace(kept.Body) != strings.TrimSpace(text) {
			err := c.send(ctx, c.api.editMethod, c.api.comment(c.project, p.number, kept.ID), content)
			if refusedWith(err, http.StatusNotFound, http.StatusForbidden) {
				continue // deleted meanwhile, or another bot's
			}
			if err != nil {
				return err
			}
		}
		// Two jobs that ran at once may each have added one. The comment is right even if this fails.
		for _, extra := range ours[i+1:] {
			if extra.User == kept.User && extra.Author == kept.Author {
				_ = c.send(ctx, http.MethodDelete, c.api.comment(c.project, p.number, extra.ID), nil)
			}
		}
		return nil
	}
	return c.send(ctx, http.MethodPost, c.api.comments(c.project, p.number), content)
}

// ourComments returns those that the token's account began with the marker, oldest first.
func (p *PullRequest) ourComments(ctx context.Context, marker string) ([]comment, error) {
	marked, err := p.markedComments(ctx, marker)
	if err != nil || len(marked) == 0 {
		return nil, err
	}
	c := p.client
	var me account
	_, err = c.call(ctx, http.MethodGet, "/user", nil, &me)
	if isNameless(err) && c.api.findAccount != nil {
		me, err = c.api.findAccount(ctx, c, c.api.comment(c.project, p.number, marked[0].ID))
	}
	// A job's or an App's token has no user to ask about. Its comments show as a bot's.
	nameless := isNameless(err)
	if err != nil && !nameless {
		return nil, err
	}
	return slices.DeleteFunc(marked, func(found comment) bool {
		author := cmp.Or(found.User, found.Author)
		if nameless {
			return author.Type != "Bot" && author.ID != giteaActions
		}
		return author.ID != me.ID
	}), nil
}

func isNameless(err error) bool {
	return refusedWith(err, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound)
}

func (p *PullRequest) markedComments(ctx context.Context, marker string) ([]comment, error) {
	c := p.client
	var marked []comment
	// Pages are counted here and not taken from the Link header, so the token
	// goes to no address that a reply names.
	for number := 1; number <= maxPages; number++ {
		var page []comment
		path := fmt.Sprintf("%s?per_page=100&page=%d", c.api.comments(c.project, p.number), number)
		header, err := c.call(ctx, http.MethodGet, path, nil, &page)
		if err != nil {
			return nil, err
		}
		for _, found := range page {
			if strings.HasPrefix(found.Body, marker) {
				marked = append(marked, found)
			}
		}
		if len(page) == 0 || (header.Get("X-Next-Page") == "" && !strings.Contains(strings.Join(header.Values("Link"), ","), `rel="next"`)) {
			break
		}
	}
	// A comment added meanwhile can push another onto two pages.
	slices.SortFunc(marked, func(a, b comment) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(marked, func(a, b comment) bool { return a.ID == b.ID }), nil
}
