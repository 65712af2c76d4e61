package state

import "encoding/json"

// migrate brings a state that was stored without a Version up to date. Its release put the
// declarations of the last finished rollout back before it gave up a hold, which moved nodes
// backwards. The fields that served that are dropped.
func migrate(data []byte, decoded *State) error {
	var earlier struct {
		Finished *Revision `json:"finished"`
	}
	if err := json.Unmarshal(data, &earlier); err != nil {
		return err
	}
	// Whether its agent had adopted was known only to that process.
	decoded.Adopted = decoded.Applied != nil
	if decoded.Handback != nil && !decoded.Handback.Ready {
		// The person agreed to a release after a put-back, and not to one without it.
		decoded.Handback = nil
	}
	if mark := decoded.Applying; mark != nil && earlier.Finished != nil && decoded.Applied != nil {
		puttingBack := !mark.Undoing && mark.Revision.Commit == earlier.Finished.Commit && mark.Revision.Digest != decoded.Applied.Digest
		if puttingBack {
			mark.Revision, mark.Undo = *decoded.Applied, *decoded.Applied
		}
	}
	return nil
}
