package images

import (
	"cmp"
	"maps"
	"slices"

	"github.com/containers/image/v5/docker/reference"
	configv1 "github.com/openshift/api/config/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/generate"
)

// policies are the signature requirements that take effect.
type policies struct {
	objects     []*decl.Object
	cluster     requirements
	byNamespace map[string]requirements
	// origins has a place in the source for each scope that takes effect.
	origins map[string]entry

	run    *generate.Run
	access access
	ok     bool
}

func readPolicies(run *generate.Run, a access) (*policies, bool) {
	p := &policies{cluster: requirements{}, byNamespace: map[string]requirements{}, origins: map[string]entry{}, run: run, access: a}
	if run.Gates != nil && !run.Acts(mco.ImagePolicies) {
		for _, object := range slices.Concat(run.Objects(decl.KindClusterImagePolicy), run.Objects(decl.KindImagePolicy)) {
			run.Report(run.GateIsOff(mco.ImagePolicies, object, "spec", "policy"))
		}
		return p, true
	}
	cluster, clusterOK := generate.DecodeAll[configv1.ClusterImagePolicy](run, decl.KindClusterImagePolicy)
	namespaced, namespacedOK := generate.DecodeAll[configv1.ImagePolicy](run, decl.KindImagePolicy)
	p.ok = clusterOK && namespacedOK
	for _, policy := range cluster {
		p.add(p.cluster, policy.Object, policy.Value.Spec.Scopes, policy.Value.Spec.Policy, nil)
	}
	clusterScopes := slices.Collect(maps.Keys(p.cluster))
	for _, policy := range namespaced {
		// kubectl puts an object that names no namespace into this one.
		namespace := cmp.Or(policy.Namespace, "default")
		if p.byNamespace[namespace] == nil {
			p.byNamespace[namespace] = requirements{}
		}
		p.add(p.byNamespace[namespace], policy.Object, policy.Value.Spec.Scopes, policy.Value.Spec.Policy, clusterScopes)
	}
	maps.DeleteFunc(p.byNamespace, func(_ string, scopes requirements) bool { return len(scopes) == 0 })
	return p, p.ok
}

func (p *policies) report(finding decl.Finding) { p.ok = p.run.Report(finding) && p.ok }

// add puts a policy's requirement on each of its scopes that is not taken.
func (p *policies) add(to requirements, object *decl.Object, scopes []configv1.ImageScope, policy configv1.ImageSigstoreVerificationPolicy, taken []string) {
	p.objects = append(p.objects, object)
	required := requirement{Type: sigstoreSigned}
	for field, lack := range map[string]string{
		"rootOfTrust":    required.trust(policy.RootOfTrust),
		"signedIdentity": required.identify(policy.SignedIdentity),
	} {
		if lack != "" {
			p.report(object.Finding(decl.Error, decl.CodeInvalidImagePolicy, "spec.policy."+field+" is incomplete or of an unknown type", "give "+lack, "spec", "policy", field))
		}
	}
	if required.PKI != nil {
		support := p.run.Release.Images.PKI
		required.PKI.writesEmptyKeys = support == mco.PKIWithEmptyKeys
		if support == mco.NoPKI {
			p.report(object.Finding(decl.Error, decl.CodeInvalidImagePolicy, "spec.policy.rootOfTrust: OpenShift "+p.run.Release.Name+" has no policyType PKI",
				"use PublicKey or FulcioCAWithRekor", "spec", "policy", "rootOfTrust", "policyType"))
		}
	}
	for _, scope := range entriesOf(object, scopes, "spec", "scopes") {
		switch {
		case isInsideAny(scope.text, taken):
			p.report(scope.finding(decl.Warning, decl.CodePolicyScopeIgnored, "lies inside a scope of a ClusterImagePolicy, so the operator ignores it",
				"remove the scope, or narrow the ClusterImagePolicy"))
			continue
		case len(p.access.allowed) > 0 && !isInsideAny(scope.text, p.access.allowed):
			p.report(scope.finding(decl.Error, decl.CodePolicyScope, "lies outside the registries that the Image allows",
				"add it to the Image's allowedRegistries, or remove the scope"))
		case isInsideAny(scope.text, p.access.blocked):
			p.report(scope.finding(decl.Error, decl.CodePolicyScope, "lies inside the Image's blockedRegistries", "unblock it, or remove the scope"))
		}
		to[scope.text] = append(to[scope.text], required)
		p.origins[scope.text] = scope
	}
}

// trust sets whose signature is required, or says what is lacking for that.
func (r *requirement) trust(root configv1.PolicyRootOfTrust) (lack string) {
	switch root.PolicyType {
	case configv1.PublicKeyRootOfTrust:
		key := root.PublicKey
		if key == nil || len(key.KeyData) == 0 {
			return "publicKey.keyData"
		}
		r.KeyData, r.RekorPublicKeyData = key.KeyData, key.RekorKeyData
	case configv1.FulcioCAWithRekorRootOfTrust:
		ca := root.FulcioCAWithRekor
		if ca == nil || len(ca.FulcioCAData) == 0 || len(ca.RekorKeyData) == 0 || ca.FulcioSubject.OIDCIssuer == "" || ca.FulcioSubject.SignedEmail == "" {
			return "fulcioCAWithRekor with fulcioCAData, rekorKeyData, and a fulcioSubject with oidcIssuer and signedEmail"
		}
		r.Fulcio = &fulcio{CAData: ca.FulcioCAData, OIDCIssuer: ca.FulcioSubject.OIDCIssuer, SubjectEmail: ca.FulcioSubject.SignedEmail}
		r.RekorPublicKeyData = ca.RekorKeyData
	case configv1.PKIRootOfTrust:
		ca := root.PKI
		if ca == nil || len(ca.CertificateAuthorityRootsData) == 0 || ca.PKICertificateSubject == (configv1.PKICertificateSubject{}) {
			return "pki with caRootsData, and a pkiCertificateSubject with an email or a hostname"
		}
		r.PKI = &pki{
			RootsData: ca.CertificateAuthorityRootsData, IntermediatesData: ca.CertificateAuthorityIntermediatesData,
			SubjectEmail: ca.PKICertificateSubject.Email, SubjectHostname: ca.PKICertificateSubject.Hostname,
		}
	default:
		return "the policyType PublicKey, FulcioCAWithRekor or PKI"
	}
	return ""
}

// identify sets what image a signature must name, or says what is lacking for that.
func (r *requirement) identify(given *configv1.PolicyIdentity) (lack string) {
	if given == nil {
		given = &configv1.PolicyIdentity{}
	}
	switch given.MatchPolicy {
	case "", configv1.IdentityMatchPolicyMatchRepoDigestOrExact:
		r.SignedIdentity = defaultIdentity
	case configv1.IdentityMatchPolicyMatchRepository:
		r.SignedIdentity = &identity{Type: "matchRepository"}
	case configv1.IdentityMatchPolicyExactRepository:
		exact := given.PolicyMatchExactRepository
		if exact == nil || !isRepository(exact.Repository) {
			return "exactRepository.repository, as the name of a repository"
		}
		r.SignedIdentity = &identity{Type: "exactRepository", DockerRepository: string(exact.Repository)}
	case configv1.IdentityMatchPolicyRemapIdentity:
		remap := given.PolicyMatchRemapIdentity
		if remap == nil || !repositoryPattern.MatchString(string(remap.Prefix)) || !repositoryPattern.MatchString(string(remap.SignedPrefix)) {
			return "remapIdentity with prefix and signedPrefix, each as host[:port][/path]"
		}
		r.SignedIdentity = &identity{Type: "remapIdentity", Prefix: string(remap.Prefix), SignedPrefix: string(remap.SignedPrefix)}
	default:
		return "the matchPolicy MatchRepoDigestOrExact, MatchRepository, ExactRepository or RemapIdentity"
	}
	return ""
}

func isRepository(name configv1.IdentityRepositoryPrefix) bool {
	_, err := reference.ParseNormalizedNamed(string(name))
	return err == nil
}
