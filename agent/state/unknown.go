package state

import (
	"bytes"
	"encoding/json"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	kjson "sigs.k8s.io/json"
)

// unknownFields lets a command of one release change a state that an agent of another keeps. Only
// what the command has changed is written over the stored text.
type unknownFields struct {
	// stored is the text as it was read, and understood the same as this release would write it.
	stored, understood []byte
}

// findUnknownFields gives nil if the state that was decoded from the data holds all of it.
func findUnknownFields(data []byte, decoded *State) (*unknownFields, error) {
	unknown, err := kjson.UnmarshalStrict(data, &State{}, kjson.DisallowUnknownFields)
	if err != nil || len(unknown) == 0 {
		return nil, err
	}
	understood, err := json.Marshal(decoded)
	return &unknownFields{stored: data, understood: understood}, err
}

func (u *unknownFields) keepIn(changed []byte) ([]byte, error) {
	patch, err := jsonpatch.CreateMergePatch(u.understood, changed)
	if err != nil {
		return nil, err
	}
	merged, err := jsonpatch.MergePatch(u.stored, patch)
	if err != nil {
		return nil, err
	}
	var indented bytes.Buffer
	err = json.Indent(&indented, merged, "", " ")
	return indented.Bytes(), err
}
