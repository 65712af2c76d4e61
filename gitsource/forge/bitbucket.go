package forge

import (
	"cmp"
	"encoding/json"
	"net/http"
)

func init() {
	register(&provider{name: "bitbucket-cloud", hook: &hook{
		sent:         func(header http.Header) bool { return header.Get("X-Event-Key") != "" && isBitbucketCloud(header) },
		authenticate: signedIn("X-Hub-Signature"),
		read:         readBitbucketCloud,
	}})
	register(&provider{name: "bitbucket-server", hook: &hook{
		sent: func(header http.Header) bool { return header.Get("X-Event-Key") != "" && !isBitbucketCloud(header) },
		authenticate: func(header http.Header, secret []byte) *proof {
			if header.Get("X-Hub-Signature") == "" {
				return byPassword(header, secret)
			}
			return signedIn("X-Hub-Signature")(header, secret)
		},
		read: readBitbucketServer,
		unsignedPing: func(header http.Header) bool {
			return header.Get("X-Event-Key") == "diagnostics:ping" && header.Get("X-Hub-Signature") == ""
		},
	}})
}

// isBitbucketCloud does not go by Server's X-Request-Id, which any proxy may add.
func isBitbucketCloud(header http.Header) bool {
	return header.Get("X-Hook-UUID") != "" || header.Get("X-Event-Key") == "repo:push"
}

func readBitbucketCloud(header http.Header, body []byte) news {
	if header.Get("X-Event-Key") != "repo:push" {
		return news{}
	}
	var event struct {
		Push struct {
			Changes []struct{ New *struct{ Type, Name string } }
		}
	}
	_ = json.Unmarshal(body, &event) // a push that cannot be read is still a push
	told := news{pushed: true}
	for _, change := range event.Push.Changes {
		switch {
		case change.New == nil:
			told.changes = append(told.changes, refChange{deleted: true})
		case change.New.Type == "tag" || change.New.Type == "annotated_tag":
			told.changes = append(told.changes, refChange{ref: "refs/tags/" + change.New.Name})
		default:
			told.changes = append(told.changes, refChange{ref: "refs/heads/" + change.New.Name})
		}
	}
	return told
}

func readBitbucketServer(header http.Header, body []byte) news {
	switch header.Get("X-Event-Key") {
	case "pr:merged": // a merge sends no repo:refs_changed
		return news{pushed: true}
	case "repo:refs_changed", "mirror:repo_synchronized":
	default:
		return news{}
	}
	var event struct {
		Changes []struct {
			Ref           struct{ ID string }
			RefID, ToHash string
		}
	}
	_ = json.Unmarshal(body, &event) // a push that cannot be read is still a push
	told := news{pushed: true}
	for _, change := range event.Changes {
		told.changes = append(told.changes, refChange{cmp.Or(change.Ref.ID, change.RefID), isNull(change.ToHash)})
	}
	return told
}
