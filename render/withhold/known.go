package withhold

import (
	"encoding/json"
	"slices"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	configv1 "github.com/openshift/api/config/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/merge"
)

// NewRedactor gathers the secret values that went into a render. For a render that failed,
// pass a Result that holds only the facts.
func NewRedactor(r *render.Result) *Redactor {
	return RedactorOf(append(ofCluster(r), committed(r.Objects)...))
}

// ofCluster gives the secrets that a render took from its facts.
func ofCluster(r *render.Result) []SecretValue {
	var values []SecretValue
	objects := r.Objects
	if r.Facts != nil {
		values = inDockerConfig("the pull secret", r.Facts.PullSecret)
		objects = slices.Concat(objects, r.Facts.Objects)
	}
	for _, object := range objects {
		if object.Kind == decl.KindControllerConfig {
			values = append(values, inControllerConfig(object)...)
		}
	}
	for input := range inputs(r) {
		switch {
		case input.Ignition == nil:
		case input.Class == merge.ForeignInput:
			values = append(values, inForeignConfig("a credential in MachineConfig/"+input.Config.Name, input.Ignition)...)
		case input.Class == merge.BaseInput:
			values = append(values, inBase(input.Ignition)...)
		}
	}
	return slices.DeleteFunc(values, func(value SecretValue) bool { return decl.IsWithheld(value.Text) })
}

func inControllerConfig(object *decl.Object) []SecretValue {
	var config struct {
		Spec struct {
			CloudProviderConfig        string               `json:"cloudProviderConfig"`
			InternalRegistryPullSecret []byte               `json:"internalRegistryPullSecret"`
			Proxy                      configv1.ProxyStatus `json:"proxy"`
		} `json:"spec"`
	}
	// The render has already refused a ControllerConfig that does not decode.
	_ = json.Unmarshal(object.JSON, &config)
	values := inCloudConfig("the cloud provider configuration", config.Spec.CloudProviderConfig)
	values = append(values, inDockerConfig("the internal registry's pull secret", config.Spec.InternalRegistryPullSecret)...)
	values = append(values, inURL("the proxy's credentials", config.Spec.Proxy.HTTPProxy)...)
	return append(values, inURL("the proxy's credentials", config.Spec.Proxy.HTTPSProxy)...)
}

// inBase reads the pull secret out of a base, since a stock base may hold
// another one than the facts do.
func inBase(config *igntypes.Config) []SecretValue {
	for _, file := range config.Storage.Files {
		if file.Path == PullSecretPath {
			contents, _ := ignition.Contents(file.Contents)
			return inDockerConfig("the pull secret", contents)
		}
	}
	return nil
}

func inForeignConfig(name string, config *igntypes.Config) []SecretValue {
	var values []SecretValue
	for _, user := range config.Passwd.Users {
		if user.PasswordHash != nil {
			values = append(values, token(name, *user.PasswordHash)...)
		}
	}
	for _, volume := range config.Storage.Luks {
		key, _ := ignition.Contents(volume.KeyFile)
		values = append(values, token(name, string(key))...)
	}
	return values
}

// inputs yields each input of a render once.
func inputs(r *render.Result) func(func(*merge.Input) bool) {
	return func(yield func(*merge.Input) bool) {
		seen := map[string]bool{}
		lists := [][]*merge.Input{r.Generated}
		for _, pool := range r.Pools {
			lists = append(lists, pool.Inputs)
		}
		for _, list := range lists {
			for _, input := range list {
				if seen[input.Config.Name] {
					continue
				}
				seen[input.Config.Name] = true
				if !yield(input) {
					return
				}
			}
		}
	}
}
