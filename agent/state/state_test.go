package state

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/poolsync/poolsync/internal/decl"
)

func TestTheHistoryIsBoundedAndTakesEachVisitOnce(t *testing.T) {
	start := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	var visits []Visit
	for i := range maxVisits + 500 {
		at := start.Add(time.Duration(i) * 61 * time.Second)
		visits = append(visits, Visit{
			Node: fmt.Sprintf("ip-10-0-%d-%d.eu-central-1.compute.internal", i%251, i%241), Pool: "worker",
			Config: fmt.Sprintf("rendered-worker-%032x", i/100), Commit: fmt.Sprintf("%040x", i/100), Started: at, Finished: at.Add(time.Minute),
		})
	}
	history, _ := DecodeHistory(nil)
	if !history.Add(visits) || history.Add(visits[len(visits)-3:]) {
		t.Error("new visits must count as a change, and known ones not")
	}
	data, err := history.Encode()
	if err != nil || len(data) > 900<<10 {
		t.Fatalf("%d bytes do not fit a ConfigMap: %v", len(data), err)
	}
	decoded, err := DecodeHistory(data)
	if err != nil {
		t.Fatal(err)
	}
	if difference := cmp.Diff(visits[500:], decoded.Visits); difference != "" {
		t.Errorf("the latest visits must stay:\n%.500s", difference)
	}
}

func TestDeclarationsKeepTheirDigestThroughStorage(t *testing.T) {
	object, err := decl.NewObject([]byte(`{"apiVersion":"machineconfiguration.openshift.io/v1","kind":"KubeletConfig",
		"metadata":{"name":"a","annotations":{"note":"<a&b> é"}},"spec":{"kubeletConfig":{"podPidsLimit":9007199254740993,"memoryThrottlingFactor":0.9}}}`))
	if err != nil {
		t.Fatal(err)
	}
	object.Origin = decl.Origin{File: "a b.yaml", Line: 7}
	objects := []*decl.Object{object}
	data, err := EncodeDeclarations(objects)
	if err != nil {
		t.Fatal(err)
	}
	decoded, err := DecodeDeclarations(data)
	if err != nil {
		t.Fatal(err)
	}
	if Digest([]byte("key"), decoded) != Digest([]byte("key"), objects) {
		t.Errorf("stored %s at %s, read %s at %s", object.JSON, object.Origin, decoded[0].JSON, decoded[0].Origin)
	}
	if Digest([]byte("key"), objects) == Digest([]byte("other"), objects) {
		t.Error("the digest must depend on the key")
	}
}

func TestANewerFormatIsRefusedWhateverItsShape(t *testing.T) {
	packed, err := compress(struct {
		Format  int    `json:"format"`
		Objects string `json:"objects"`
		Visits  string `json:"visits"`
	}{Format: Format + 1})
	if err != nil {
		t.Fatal(err)
	}
	_, stateErr := Decode([]byte(`{"format": 2, "rollout": 7}`))
	_, historyErr := DecodeHistory(packed)
	_, declarationsErr := DecodeDeclarations(packed)
	for _, err := range []error{stateErr, historyErr, declarationsErr} {
		if !errors.As(err, new(*NewerFormatError)) {
			t.Errorf("got %v", err)
		}
	}
}
