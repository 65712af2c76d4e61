package nodefile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	kjson "sigs.k8s.io/json"

	"github.com/poolsync/poolsync/internal/decl"
)

// The library's own reader of policy.json needs cgo unless it is built with a tag, which go install cannot give.

// policyRule says which keys an object of policy.json takes. It is read strictly, and in one case.
type policyRule struct {
	// required holds groups of keys, of each of which exactly one must be there.
	required []string
	optional string
}

var requirementRules = map[string]policyRule{
	"insecureAcceptAnything": {},
	"reject":                 {},
	"signedBy":               {[]string{"keyType", "keyPath keyPaths keyData"}, "signedIdentity"},
	"signedBaseLayer":        {[]string{"baseLayerIdentity"}, ""},
	"sigstoreSigned": {[]string{"keyPath keyPaths keyData keyDatas fulcio pki"},
		"signedIdentity rekorPublicKeyPath rekorPublicKeyPaths rekorPublicKeyData rekorPublicKeyDatas"},
}

var identityRules = map[string]policyRule{
	"matchExact": {}, "matchRepoDigestOrExact": {}, "matchRepository": {},
	"exactReference":  {required: []string{"dockerReference"}},
	"exactRepository": {required: []string{"dockerRepository"}},
	"remapIdentity":   {required: []string{"prefix", "signedPrefix"}},
}

var (
	fulcioRule = policyRule{required: []string{"caPath caData", "oidcIssuer", "subjectEmail"}}
	pkiRule    = policyRule{[]string{"caRootsPath caRootsData"}, "caIntermediatesPath caIntermediatesData subjectEmail subjectHostname"}
	keyTypes   = wordsOf("GPGKeys signedByGPGKeys X509Certificates signedByX509CAs")
)

type policyObject = map[string]json.RawMessage

func readPolicy(f *file) {
	var top policyObject
	var policy struct {
		Default    []policyObject                       `json:"default"`
		Transports map[string]map[string][]policyObject `json:"transports"`
	}
	repeated, err := kjson.UnmarshalStrict(f.data, &policy, kjson.DisallowDuplicateFields)
	switch {
	case json.Unmarshal(f.data, &top) != nil:
		f.refuse("is not valid JSON", "correct the file's text")
	case err != nil:
		f.refuse("does not give a list of requirements for default and for each scope", `write each as [{"type": "..."}]`)
	case len(repeated) > 0:
		f.refuse("has a key twice", "keep one")
	case f.followsRule(top, policyRule{[]string{"default"}, "transports"}, "its top level"):
		f.readRequirements(policy.Default)
		for _, transport := range slices.Sorted(maps.Keys(policy.Transports)) {
			for _, scope := range slices.Sorted(maps.Keys(policy.Transports[transport])) {
				f.readRequirements(policy.Transports[transport][scope])
			}
		}
	}
	f.faults = slices.Compact(f.faults)
}

func (f *file) readRequirements(requirements []policyObject) {
	if len(requirements) == 0 {
		f.refuse("has a default or a scope without any requirement", `give one, such as {"type": "reject"}`)
	}
	for _, requirement := range requirements {
		if f.hasEnough() || !f.followsTypedRule(requirement, requirementRules, "a requirement") {
			return
		}
		for _, key := range slices.Sorted(maps.Keys(requirement)) {
			f.readRequirementValue(key, requirement[key])
		}
	}
}

func (f *file) readRequirementValue(key string, value json.RawMessage) {
	var into any = new(string)
	var object policyObject
	switch {
	case strings.HasSuffix(key, "Identity") || key == "fulcio" || key == "pki":
		into = &object
	case strings.HasSuffix(key, "Paths"):
		into = new([]string)
	case strings.HasSuffix(key, "Datas"):
		into = new([][]byte)
	case strings.HasSuffix(key, "Data"):
		into = new([]byte)
	}
	switch {
	case json.Unmarshal(value, into) != nil:
		f.refuse("has a "+key+" of the wrong form", "a key that ends in s takes a list, and one with Data takes base64")
	case key == "keyType" && !slices.Contains(keyTypes, *into.(*string)):
		f.refuse("has an unknown keyType", "write GPGKeys")
	case object == nil:
	case key == "fulcio":
		f.followsRule(object, fulcioRule, key)
	case key == "pki":
		f.followsRule(object, pkiRule, key)
	default:
		f.followsTypedRule(object, identityRules, "a "+key)
	}
}

func (f *file) followsTypedRule(object policyObject, rules map[string]policyRule, what string) bool {
	var kind string
	_ = json.Unmarshal(object["type"], &kind) // anything else is no type that we know
	rule, known := rules[kind]
	if !known {
		types := words(slices.Sorted(maps.Keys(rules)))
		f.refuse("has "+what+" whose type is none of "+strings.Join(types, ", "), types.choose(kind))
		return false
	}
	rule.optional += " type"
	return f.followsRule(object, rule, what+" of type "+kind)
}

func (f *file) followsRule(object policyObject, rule policyRule, what string) bool {
	known := strings.Fields(strings.Join(rule.required, " ") + " " + rule.optional)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if !slices.Contains(known, key) {
			f.refuse(fmt.Sprintf("has the unknown key %.60s in %s", key, what), decl.SuggestFix(key, known, "remove it"))
			return false
		}
	}
	for _, group := range rule.required {
		choices := strings.Fields(group)
		given := slices.DeleteFunc(slices.Clone(choices), func(key string) bool { return object[key] == nil })
		if len(given) != 1 {
			f.refuse(fmt.Sprintf("has %d of %s in %s", len(given), strings.Join(choices, ", "), what), "give exactly one")
			return false
		}
	}
	return true
}

func readPullSecret(f *file) {
	if !json.Valid(f.data) {
		f.refuse("is not valid JSON", "correct the file's text")
	}
}
