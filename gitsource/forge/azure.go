package forge

import (
	"encoding/json"
	"net/http"
)

func init() {
	register(&provider{name: "azure-devops", hook: &hook{
		sent: func(header http.Header) bool {
			return firstHeader(header, "X-Vss-ActivityId", "X-Vss-SubscriptionId") != ""
		},
		authenticate: byPassword,
		read:         readAzure,
	}})
}

func readAzure(_ http.Header, body []byte) news {
	if kind := leadingStrings(body)["eventType"]; kind != "git.push" && kind != "" {
		return news{}
	}
	var event struct {
		Resource struct {
			RefUpdates []struct{ Name, NewObjectID string }
		}
	}
	_ = json.Unmarshal(body, &event) // a push that cannot be read is still a push
	told := news{pushed: true}
	for _, update := range event.Resource.RefUpdates {
		told.changes = append(told.changes, refChange{update.Name, isNull(update.NewObjectID)})
	}
	return told
}
