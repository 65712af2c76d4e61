package kube

import (
	"errors"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Refused says that the API server judged the object itself, so that sending
// it again cannot help.
func Refused(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	message := status.Status().Message
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		// A namespace or CRD that is not there.
		apierrors.IsNotFound(err) ||
		containsAny(message, "denied the request", "denied request", "failed to create typed patch object", "request is too large")
}

// Stale says that a conditional write met a newer object.
func Stale(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// Missing says that the object, its namespace or its kind is not there.
func Missing(err error) bool { return apierrors.IsNotFound(err) }

// Passing says that the same request may well work in a moment.
func Passing(err error) bool {
	var transport *url.Error
	var network *net.OpError
	broken := errors.As(err, &transport) && (errors.As(err, &network) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF))
	return broken || Stale(err) || apierrors.IsTooManyRequests(err) || apierrors.IsInternalError(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsServerTimeout(err) || apierrors.IsTimeout(err)
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// Forbidden says that our role does not allow the request.
func Forbidden(err error) bool { return apierrors.IsForbidden(err) }
