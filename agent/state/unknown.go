package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	kjson "sigs.k8s.io/json"
)

// unknownFields lets a command of one release change a state that an agent of another keeps. Only
// what the command has changed is written over the stored text.
type unknownFields struct {
	// stored is the text as it was read, and understood the same as this release would write it.
	stored, understood []byte
}

// retiredField matches the paths of fields that only the first release stored.
var retiredField = regexp.MustCompile(`^(finished|rollout\.pools\..+\.abandoned)$`)

// findUnknownFields gives nil if a State holds all of the data that counts.
func findUnknownFields(data []byte) (*unknownFields, error) {
	asStored := &State{}
	unknown, err := kjson.UnmarshalStrict(data, asStored, kjson.DisallowUnknownFields)
	unknown = slices.DeleteFunc(unknown, func(fault error) bool {
		field, isField := errors.AsType[kjson.FieldError](fault)
		return isField && retiredField.MatchString(field.FieldPath())
	})
	if err != nil || len(unknown) == 0 {
		return nil, err
	}
	understood, err := json.Marshal(asStored)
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
