package generate

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/memo"
	"github.com/poolsync/poolsync/render/merge"
	"github.com/poolsync/poolsync/templates"
)

// typicalSize is about what a role's base takes in memory.
const typicalSize = 512 << 10

// rendered is a base config, with what is costly to find out about it.
type rendered struct {
	templates.Config
	content  Content
	problems ignition.Problems
}

// render makes the base from templates.
func (b *Base) render(tree *templates.Tree, tls TLSSettings) bool {
	controller := b.run.Controller
	secret, hasSecret := b.pullSecret()
	bare := templates.Data{ControllerConfigSpec: &controller.Value.Spec, Release: b.run.Release}
	withTLS := bare
	withTLS.TLSMinVersion, withTLS.TLSCipherSuites = tls.MinVersion, tls.Ciphers
	whole := withTLS
	whole.PullSecret = secret

	cluster := b.run.KeyOf("cluster", tree.Digest(), controller.JSON)
	keyOf := func(function, role string, data templates.Data) memo.Key {
		return memo.KeyOf(function, cluster[:], []byte(b.run.Release.BaseRole(role)), []byte(data.PullSecret),
			[]byte(data.TLSMinVersion), []byte(strings.Join(data.TLSCipherSuites, ",")))
	}
	// The operator's generators render the templates again, with less data.
	b.configsFor = func(role, path string) ([]*igntypes.Config, bool) {
		data := bare
		if path == KubeletConf {
			data = withTLS
		}
		found, err := memo.Get(b.run.Memo, keyOf("base files", role, data), typicalSize, func() ([]*igntypes.Config, error) {
			return renderIgnition(tree, role, data)
		})
		return found, b.run.Report(b.templateFindings(err)...)
	}

	ok := hasSecret
	byName := map[string]*merge.Input{}
	for _, role := range tree.Roles(bare) {
		found, err := memo.Get(b.run.Memo, keyOf("base", role, whole), typicalSize, func() ([]rendered, error) {
			return b.renderChecked(tree, role, whole)
		})
		ok = b.run.Report(b.templateFindings(err)...) && ok
		for _, config := range found {
			input, valid := b.input(role, config)
			byName[config.Name], ok = input, ok && valid
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		b.Inputs = append(b.Inputs, byName[name])
	}
	return ok
}

func renderIgnition(tree *templates.Tree, role string, data templates.Data) ([]*igntypes.Config, error) {
	found, err := tree.Render(role, data)
	contents := make([]*igntypes.Config, len(found))
	for i, config := range found {
		contents[i] = config.Ignition
	}
	return contents, err
}

func (b *Base) renderChecked(tree *templates.Tree, role string, data templates.Data) ([]rendered, error) {
	found, err := tree.Render(role, data)
	checked := make([]rendered, len(found))
	for i, config := range found {
		checked[i] = rendered{config, b.run.newContent(config.Ignition), ignition.Validate(config.Ignition)}
	}
	return checked, err
}

// input makes a base MachineConfig. The operator finds fault with one only
// when a pool selects it, which for a base means a pool of its role.
func (b *Base) input(role string, config rendered) (input *merge.Input, valid bool) {
	controller := b.run.Controller
	input = Config{
		Name: config.Name, Role: role, Version: b.Version, Content: config.content, Owners: b.run.ControlledBy(controller.Ref),
		Causes: append([]*decl.Object{controller.Object}, b.run.Singletons(decl.KindAPIServer)...),
	}.Input()
	input.Class, input.Config.Spec.Extensions = merge.BaseInput, config.Extensions
	if b.HasOSImage {
		input.Config.Spec.OSImageURL = controller.Value.Spec.BaseOSContainerImage
	}
	if !slices.ContainsFunc(b.run.Objects(decl.KindPool), func(pool *decl.Object) bool { return b.run.Release.BaseRole(pool.Name) == role }) {
		return input, true
	}
	subject := merge.Subject(input)
	return input, b.run.Report(slices.Concat(ignitionFindings(subject, config.problems), checkConfig(b.run.Release, subject, input.Config))...)
}

func (b *Base) pullSecret() (string, bool) {
	var compact bytes.Buffer
	if json.Compact(&compact, b.run.Facts.PullSecret) == nil {
		return compact.String(), true
	}
	// The decoder's error would quote the secret.
	message := "the pull secret is not JSON"
	if len(b.run.Facts.PullSecret) == 0 {
		message = "the pull secret is missing or empty"
	}
	b.run.Report(decl.Finding{
		Severity: decl.Error, Code: decl.CodePullSecret, Message: message,
		Fix: `give a docker config, {"auths": ...}, as the key .dockerconfigjson of the Secret openshift-config/pull-secret holds it, decoded`,
	})
	return "", false
}

func (b *Base) templateFindings(err error) decl.Findings {
	if err == nil {
		return nil
	}
	if errors.Is(err, templates.ErrNoPlatform) {
		return decl.Findings{b.run.Controller.Finding(decl.Error, decl.CodeNoPlatform, err.Error(),
			"set the type as the cluster's Infrastructure has it, such as None or AWS", "spec", "infra", "status", "platformStatus", "type")}
	}
	return TemplateFindings(err)
}

// TemplateFindings words the errors of loading or rendering a template tree.
func TemplateFindings(err error) decl.Findings {
	var findings decl.Findings
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			findings = append(findings, TemplateFindings(each)...)
		}
		return findings
	}
	// A finding's file is a path in the repository, which a template's is not.
	return decl.Findings{{
		Severity: decl.Error, Code: decl.CodeTemplate, Message: "in the template tree: " + err.Error(),
		Fix: "use the tree of the cluster's release, /etc/mcc/templates in its machine-config-operator image, and the cluster's whole ControllerConfig",
	}}
}
