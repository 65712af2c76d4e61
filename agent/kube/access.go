package kube

import (
	"context"
	"encoding/json"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/agent/state/cluster"
)

// Whoami gives the user whom the API server takes us for, or "" if it does not say.
func (c *Client) Whoami(ctx context.Context) string {
	body := []byte(`{"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"}`)
	data, err := send(ctx, c.raw.Post().AbsPath("apis", authenticationv1.GroupName, "v1", "selfsubjectreviews").Body(body))
	var review authenticationv1.SelfSubjectReview
	if err == nil {
		err = json.Unmarshal(data, &review)
	}
	if err != nil {
		c.log.Debug().Err(err).Msg("the user is not known")
	}
	return review.Status.UserInfo.Username
}

// LacksAdmissionPolicy says that the policy which protects our holds, or its binding, is not there.
// It is false if we may not look.
func (c *Client) LacksAdmissionPolicy(ctx context.Context) bool {
	return slices.ContainsFunc([]string{"validatingadmissionpolicies", "validatingadmissionpolicybindings"}, func(resource string) bool {
		_, err := c.metadata.Resource(admissionv1.SchemeGroupVersion.WithResource(resource)).Get(ctx, cluster.AdmissionPolicy(c.namespace), metav1.GetOptions{})
		return Missing(err)
	})
}
