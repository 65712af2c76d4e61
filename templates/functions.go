package templates

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"text/template"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
)

var functions = template.FuncMap{
	"toString": toString,
	"indent":   indent,
	"join":     strings.Join,
	"skip":     skip,
	"urlHost":  urlHost,
	"urlPort":  urlPort,

	"platformType":                 func(d dot) configv1.PlatformType { return d.platform().Type },
	"cloudProvider":                cloudProvider,
	"credentialProviderConfigFlag": credentialProviderFlags,
	"isOpenShiftManagedDefaultLB":  hasManagedLoadBalancer,
	"dnsRecordsType":               dnsRecordsType,

	"onPremPlatformShortName":            func(d dot) string { return onPremNames[d.platform().Type] },
	"onPremPlatformAPIServerInternalIPs": apiAddresses.all,
	"onPremPlatformAPIServerInternalIP":  apiAddresses.first,
	"onPremPlatformIngressIPs":           ingressAddresses.all,
	"onPremPlatformIngressIP":            ingressAddresses.first,

	"cloudPlatformAPIIntLoadBalancerIPs":  cloudAddresses(func(b *configv1.CloudLoadBalancerIPs) []configv1.IP { return b.APIIntLoadBalancerIPs }),
	"cloudPlatformAPILoadBalancerIPs":     cloudAddresses(func(b *configv1.CloudLoadBalancerIPs) []configv1.IP { return b.APILoadBalancerIPs }),
	"cloudPlatformIngressLoadBalancerIPs": cloudAddresses(func(b *configv1.CloudLoadBalancerIPs) []configv1.IP { return b.IngressLoadBalancerIPs }),
}

func (d dot) platform() *configv1.PlatformStatus { return platform(d.ControllerConfigSpec) }

func toString(value any) string {
	if data, ok := value.([]byte); ok {
		return string(data)
	}
	return fmt.Sprintf("%v", value)
}

func indent(columns int, text string) string {
	margin := strings.Repeat(" ", columns)
	return margin + strings.ReplaceAll(text, "\n", "\n"+margin)
}

var skippable = regexp.MustCompile(`^[_a-z]\w*$`)

// skip leaves an action for a template engine that runs later, on the node.
func skip(key string) (string, error) {
	if !skippable.MatchString(key) {
		return "", errors.New("the key must be a word that starts with a lower-case letter or _")
	}
	return "{{." + key + "}}", nil
}

// errBadURL replaces the parser's error, which quotes the URL and its password.
var errBadURL = errors.New("the URL cannot be parsed")

func urlHost(address string) (string, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return "", errBadURL
	}
	return parsed.Hostname(), nil
}

func urlPort(address string) (string, error) {
	parsed, err := url.Parse(address)
	switch {
	case err != nil:
		return "", errBadURL
	case parsed.Port() != "":
		return parsed.Port(), nil
	case parsed.Scheme == "https":
		return "443", nil
	case parsed.Scheme == "http":
		return "80", nil
	}
	return "", errors.New("the URL has no port, and is neither http nor https")
}

func cloudProvider(d dot) string {
	switch status := d.platform(); status.Type {
	case configv1.AlibabaCloudPlatformType, configv1.AWSPlatformType, configv1.AzurePlatformType, configv1.GCPPlatformType,
		configv1.IBMCloudPlatformType, configv1.KubevirtPlatformType, configv1.NutanixPlatformType,
		configv1.OpenStackPlatformType, configv1.PowerVSPlatformType, configv1.VSpherePlatformType:
		return "external"
	case configv1.ExternalPlatformType:
		if status.External != nil && status.External.CloudControllerManager.State == configv1.CloudControllerManagerExternal {
			return "external"
		}
	}
	return ""
}

var credentialProviders = map[configv1.PlatformType]string{
	configv1.AWSPlatformType: "ecr", configv1.GCPPlatformType: "gcr", configv1.AzurePlatformType: "acr",
}

// CredentialProviderFile gives the path of the file that configures a cloud's registry log-in, or "" on other platforms.
func CredentialProviderFile(spec *mcfgv1.ControllerConfigSpec) string {
	provider, ok := credentialProviders[platform(spec).Type]
	if !ok {
		return ""
	}
	return "/etc/kubernetes/credential-providers/" + provider + "-credential-provider.yaml"
}

func credentialProviderFlags(d dot) string {
	file := CredentialProviderFile(d.ControllerConfigSpec)
	if file == "" {
		return ""
	}
	return "--image-credential-provider-bin-dir=/usr/libexec/kubelet-image-credential-provider-plugins --image-credential-provider-config=" + file
}

func hasManagedLoadBalancer(d dot) bool {
	status := d.platform()
	if onPremNames[status.Type] == "" {
		return true
	}
	block := onPrem(status)
	if block == nil {
		return false
	}
	isUserProvided := status.Type == configv1.VSpherePlatformType && len(block.apiIPs) == 0
	return !isUserProvided && block.loadBalancer == configv1.LoadBalancerTypeOpenShiftManagedDefault
}

func dnsRecordsType(d dot) configv1.DNSRecordsType {
	if block := onPrem(d.platform()); block != nil {
		return block.dnsRecords
	}
	return configv1.DNSRecordsTypeInternal
}

// onPremAddresses picks one list of a platform's block. vSphere alone may lack
// it, when the user provides the infrastructure.
type onPremAddresses func(*onPremBlock) []string

var (
	apiAddresses     onPremAddresses = func(b *onPremBlock) []string { return b.apiIPs }
	ingressAddresses onPremAddresses = func(b *onPremBlock) []string { return b.ingressIPs }
)

func (pick onPremAddresses) all(d dot) ([]string, error) {
	status := d.platform()
	if block := onPrem(status); block != nil {
		return pick(block), nil
	}
	if status.Type == configv1.VSpherePlatformType {
		return []string{}, nil
	}
	return nil, fmt.Errorf("the ControllerConfig's platformStatus has no on-prem block for %s", status.Type)
}

// first gives an untyped nil for none, which a template prints as <no value>.
func (pick onPremAddresses) first(d dot) (any, error) {
	addresses, err := pick.all(d)
	switch {
	case err != nil:
		return nil, err
	case len(addresses) > 0:
		return addresses[0], nil
	case d.platform().Type == configv1.VSpherePlatformType:
		return nil, nil
	}
	return nil, errors.New("the ControllerConfig's platformStatus lists no such address")
}

func cloudAddresses(pick func(*configv1.CloudLoadBalancerIPs) []configv1.IP) func(dot) ([]configv1.IP, error) {
	return func(d dot) ([]configv1.IP, error) {
		balancers := clusterHostedDNS(d.platform())
		if balancers == nil {
			return nil, errors.New("the ControllerConfig's platformStatus has no cluster-hosted DNS")
		}
		return pick(balancers), nil
	}
}
