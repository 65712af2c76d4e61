package install

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// These are the few fields of the Prometheus operator's types that we set.
type (
	monitoringObject[Spec any] struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
		Spec            Spec              `json:"spec"`
	}
	monitorSpec struct {
		Selector  *metav1.LabelSelector `json:"selector"`
		Endpoints []endpoint            `json:"endpoints"`
	}
	endpoint struct {
		Port     string       `json:"port"`
		Interval string       `json:"interval"`
		Scheme   string       `json:"scheme"`
		TLS      *endpointTLS `json:"tlsConfig,omitempty"`
	}
	endpointTLS struct {
		ServerName string `json:"serverName"`
		CA         struct {
			Secret corev1.SecretKeySelector `json:"secret"`
		} `json:"ca"`
	}
	ruleSpec struct {
		Groups []ruleGroup `json:"groups"`
	}
	ruleGroup struct {
		Name  string      `json:"name"`
		Rules []alertRule `json:"rules"`
	}
	alertRule struct {
		Alert       string            `json:"alert"`
		Expr        string            `json:"expr"`
		For         string            `json:"for"`
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	}
)

var monitoringV1 = schema.GroupVersion{Group: "monitoring.coreos.com", Version: "v1"}

func (o Options) serviceMonitor() *monitoringObject[monitorSpec] {
	scrape := endpoint{Port: portName, Interval: "30s", Scheme: "http"}
	if o.servesTLS() {
		scrape.Scheme = "https"
		scrape.TLS = &endpointTLS{ServerName: Name + "." + o.Namespace + ".svc"}
		scrape.TLS.CA.Secret.Name, scrape.TLS.CA.Secret.Key = CredentialsSecret, "ca.crt"
	}
	return &monitoringObject[monitorSpec]{
		TypeMeta: typeMeta(monitoringV1, "ServiceMonitor"),
		Metadata: objectMeta(o.Namespace, Name),
		Spec:     monitorSpec{Selector: selector(), Endpoints: []endpoint{scrape}},
	}
}

func (o Options) prometheusRule() *monitoringObject[ruleSpec] {
	group := ruleGroup{Name: Name}
	for _, alert := range alerts {
		group.Rules = append(group.Rules, alertRule{
			Alert:       alert.name,
			Expr:        strings.ReplaceAll(alert.expr, "$ours", `namespace="`+o.Namespace+`"`),
			For:         alert.wait,
			Labels:      map[string]string{"severity": alert.severity, "namespace": o.Namespace},
			Annotations: map[string]string{"summary": alert.summary},
		})
	}
	return &monitoringObject[ruleSpec]{
		TypeMeta: typeMeta(monitoringV1, "PrometheusRule"),
		Metadata: objectMeta(o.Namespace, Name),
		Spec:     ruleSpec{Groups: []ruleGroup{group}},
	}
}
