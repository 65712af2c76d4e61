package remote

import (
	"bytes"
	"context"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	// tokenUse is how long a token serves. GitHub's last an hour; counting from
	// our own request keeps a skewed clock out of it.
	tokenUse = 50 * time.Minute
	// renewMargin is kept before a stated expiry that comes sooner.
	renewMargin = 5 * time.Minute
	appTimeout  = 20 * time.Second
	maxAppReply = 1 << 20
)

// GitHubApp trades an App's private key for installation tokens.
type GitHubApp struct {
	AppID          int64
	InstallationID int64 // 0: ask which installation covers Project
	KeyFile        string
	API, Project   string
	Client         *HTTPClient

	mu      sync.Mutex
	key     []byte
	token   string
	renewAt time.Time
}

// Check reads the key, so that a bad one shows at start.
func (g *GitHubApp) Check() error {
	_, _, err := g.readKey()
	return err
}

// Token implements TokenSource.
func (g *GitHubApp) Token(ctx context.Context) (string, error) {
	pem, key, err := g.readKey()
	if err != nil {
		return "", err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if bytes.Equal(pem, g.key) && time.Now().Before(g.renewAt) {
		return g.token, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, appTimeout, fmt.Errorf("no answer within %s", appTimeout))
	defer cancel()
	if err := g.renew(ctx, key); err != nil {
		return "", fmt.Errorf("get a token for GitHub App %d: %w", g.AppID, err)
	}
	g.key = pem
	return g.token, nil
}

// Refused implements TokenSource: the next use gets a new token.
func (g *GitHubApp) Refused() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.renewAt = time.Time{}
}

func (g *GitHubApp) readKey() ([]byte, *rsa.PrivateKey, error) {
	pem, err := os.ReadFile(g.KeyFile)
	if err != nil {
		return nil, nil, Permanentf("read the GitHub App's key: %w", err)
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM(pem)
	if err != nil {
		return nil, nil, Permanentf("the GitHub App's key %s is not an RSA private key in PEM form", g.KeyFile)
	}
	return pem, key, nil
}

func (g *GitHubApp) renew(ctx context.Context, key *rsa.PrivateKey) error {
	now := time.Now()
	// GitHub allows ten minutes in all, and advises backdating against clock skew.
	assertion, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer:    strconv.FormatInt(g.AppID, 10),
		IssuedAt:  jwt.NewNumericDate(now.Add(-time.Minute)),
		ExpiresAt: jwt.NewNumericDate(now.Add(8 * time.Minute)),
	}).SignedString(key)
	if err != nil {
		return err
	}
	installation := struct{ ID int64 }{g.InstallationID}
	if installation.ID == 0 {
		if err := g.call(ctx, http.MethodGet, "/repos/"+g.Project+"/installation", assertion, &installation); err != nil {
			return err
		}
	}
	var granted struct {
		Token     string    `json:"token"`
		ExpiresAt time.Time `json:"expires_at"`
	}
	path := fmt.Sprintf("/app/installations/%d/access_tokens", installation.ID)
	if err := g.call(ctx, http.MethodPost, path, assertion, &granted); err != nil {
		return err
	}
	if granted.Token == "" {
		return errors.New("the reply holds no token")
	}
	g.token, g.renewAt = granted.Token, now.Add(min(tokenUse, granted.ExpiresAt.Sub(now)-renewMargin))
	return nil
}

func (g *GitHubApp) call(ctx context.Context, method, path, assertion string, reply any) error {
	request, err := http.NewRequestWithContext(ctx, method, g.API+path, nil)
	if err != nil {
		return Permanentf("the GitHub API's URL is malformed")
	}
	request.Header.Set("Authorization", "Bearer "+assertion)
	request.Header.Set("Accept", "application/vnd.github+json")
	response, err := g.Client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK, http.StatusCreated:
		if json.NewDecoder(io.LimitReader(response.Body, maxAppReply)).Decode(reply) != nil {
			return errors.New("the reply is not the JSON that GitHub sends")
		}
		return nil
	case http.StatusUnauthorized:
		return Permanentf("authentication failed: check the App's id, its key and this machine's clock")
	case http.StatusNotFound:
		return Permanentf("the installation was not found: install the App on %s, and check the installation's id", g.Project)
	}
	return fmt.Errorf("GitHub answered with HTTP %d", response.StatusCode)
}
