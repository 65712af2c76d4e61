package install

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func objectsOf(t *testing.T, o Options) []*unstructured.Unstructured {
	t.Helper()
	objects, err := Objects(o)
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func objectOfKind(t *testing.T, o Options, kind string) *unstructured.Unstructured {
	t.Helper()
	for _, object := range objectsOf(t, o) {
		if object.GetKind() == kind {
			return object
		}
	}
	t.Fatalf("there is no %s", kind)
	return nil
}

func TestProbesAndScrapesFollowTLS(t *testing.T) {
	for want, settings := range map[int][]Setting{0: nil, 3: {{"tls-cert-file", CredentialsDir + "/tls.crt"}}} {
		stream, err := YAML(objectsOf(t, Options{Namespace: Name, Image: "poolsync", Settings: settings}))
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Count(strings.ToLower(string(stream)), "scheme: https"); got != want {
			t.Errorf("with %v, %d use HTTPS, want %d", settings, got, want)
		}
	}
}

func TestTwoInstallsShareNoObject(t *testing.T) {
	seen := map[string]bool{}
	for _, namespace := range []string{Name, "monitoring"} {
		for _, object := range objectsOf(t, Options{Namespace: namespace, Image: "poolsync"}) {
			id := object.GetKind() + " " + object.GetNamespace() + "/" + object.GetName()
			if seen[id] {
				t.Errorf("both have %s", id)
			}
			seen[id] = true
		}
	}
}
