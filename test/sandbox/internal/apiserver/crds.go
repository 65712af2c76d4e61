package apiserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

// crdFiles names, for each package of openshift/api, the CRDs of a
// self-managed cluster with the default feature set.
var crdFiles = map[string][]string{
	"machineconfiguration/v1": {
		"containerruntimeconfigs", "controllerconfigs-Default", "kubeletconfigs-Default",
		"machineconfigpools-SelfManagedHA", "machineconfigs", "machineosbuilds", "machineosconfigs", "osimagestreams-SelfManagedHA",
	},
	"config/v1": {
		"apiservers-Default", "clusterimagepolicies", "clusteroperators", "clusterversions-Default", "criocredentialproviderconfigs-SelfManagedHA", "featuregates",
		"imagedigestmirrorsets", "imagepolicies", "images", "imagetagmirrorsets", "nodes-Default", "schedulers-SelfManagedHA-Default",
	},
	"operator/v1":       {"machineconfigurations"},
	"operator/v1alpha1": {"imagecontentsourcepolicies"},
}

var crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

func installCRDs(ctx context.Context, config *rest.Config) error {
	module, err := apiModuleDir(ctx)
	if err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(kube.As(config, "cluster-version-operator"))
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for dir, names := range crdFiles {
		for _, name := range names {
			group.Go(func() error {
				pattern := filepath.Join(dir, "zz_generated.crd-manifests", "*_"+name+".crd.yaml")
				files, _ := filepath.Glob(filepath.Join(module, pattern))
				if len(files) != 1 {
					return fmt.Errorf("%d files in %s match %s, want 1", len(files), module, pattern)
				}
				return installCRD(ctx, client, files[0], filepath.Base(dir))
			})
		}
	}
	return group.Wait()
}

func installCRD(ctx context.Context, client dynamic.Interface, file, version string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	crd := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(text, crd); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	if _, err := client.Resource(crdResource).Create(ctx, crd, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("%s: %w", crd.GetName(), err)
	}
	// A list from the watch cache works only once the kind is fully served.
	plural, group, _ := strings.Cut(crd.GetName(), ".")
	served := client.Resource(schema.GroupVersionResource{Group: group, Version: version, Resource: plural})
	return wait.PollUntilContextCancel(ctx, 25*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		_, err := served.List(ctx, metav1.ListOptions{ResourceVersion: "0"})
		return err == nil, nil
	})
}

// apiModuleDir finds the source of openshift/api, which does not embed its CRDs.
func apiModuleDir(ctx context.Context) (string, error) {
	if dir := compiledFrom(configv1.Resource); dir != "" {
		return filepath.Join(dir, "..", ".."), nil
	}
	out, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/openshift/api").Output()
	if dir := strings.TrimSpace(string(out)); err == nil && dir != "" {
		return dir, nil
	}
	return "", errors.New("cannot find the source of openshift/api: run the sandbox inside the poolsync checkout, after \"go mod download\"")
}

// compiledFrom gives the folder of a function's source, or "" if the build
// trimmed it or it is gone.
func compiledFrom(function any) string {
	pc := reflect.ValueOf(function).Pointer()
	file, _ := runtime.FuncForPC(pc).FileLine(pc)
	if _, err := os.Stat(file); err != nil {
		return ""
	}
	return filepath.Dir(file)
}
