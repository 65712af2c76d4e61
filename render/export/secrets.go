package export

import (
	"encoding/json"
	"fmt"

	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/render/withhold"
)

// secretsIn says what in an object looks secret and where, and never quotes it.
func secretsIn(content fields) []string {
	object, _ := json.Marshal(content) // it was decoded from JSON
	var found []string
	for _, sighting := range withhold.InObject(object) {
		if sighting.File != "" {
			found = append(found, fmt.Sprintf("%s in %q", sighting.What, sighting.File))
		} else {
			found = append(found, sighting.What+" in "+document.FieldName(sighting.Field))
		}
	}
	return found
}
