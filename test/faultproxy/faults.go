package faultproxy

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Fault is what happens to a request.
type Fault struct {
	forward, loseReply, cut, hang, expire bool
	status                                int
}

var (
	// CutBefore drops the request, and cuts the client off for good.
	CutBefore = Fault{cut: true}
	// CutAfter lets the request take effect, and cuts the client off before it hears so.
	CutAfter = Fault{cut: true, forward: true, loseReply: true}
	// LoseReply lets the request take effect, and drops its connection.
	LoseReply = Fault{forward: true, loseReply: true}
	// Hang says nothing until the client gives up.
	Hang = Fault{hang: true}
)

// Answer gives an error such as 409, 429 or 500 in the server's place. It sets
// no Retry-After, so the error reaches the caller and client-go does not hide it.
func Answer(status int) Fault { return Fault{status: status} }

type rule struct {
	match Match
	fault Fault
}

// On adds a rule. If several pick a request, the oldest counts.
func (p *Proxy) On(match Match, fault Fault) (remove func()) {
	added := &rule{match, fault}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = append(p.rules, added)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.rules = slices.DeleteFunc(p.rules, func(r *rule) bool { return r == added })
	}
}

// admit logs a request and decides its fate.
func (p *Proxy) admit(request *Request, endWatch context.CancelFunc) Fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.alive.Err() != nil {
		return Fault{}
	}
	request.At = time.Now()
	p.log = append(p.log, request)

	fault, picked := Fault{forward: true}, false
	for _, r := range p.rules {
		if r.match(*request) && !picked {
			fault, picked = r.fault, true
		}
	}
	switch {
	case request.resumes && p.expired[request.collection] && !picked:
		fault = Fault{expire: true}
	case request.Verb == "watch":
		p.watches[request] = endWatch
	}
	if !request.resumes && fault.forward && (request.Verb == "list" || request.Verb == "watch") {
		delete(p.expired, request.collection)
	}
	if fault.forward && request.Mutating {
		p.writes.Add(1)
	}
	if fault.cut {
		p.cut()
	}
	return fault
}

func (p *Proxy) forget(watch *Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.watches, watch)
}

// refuse deals with a request that the server never sees, and says whether it was answered.
func (p *Proxy) refuse(client context.Context, w http.ResponseWriter, request *Request, fault Fault) bool {
	w.Header().Set("Content-Type", "application/json")
	switch {
	case fault.expire:
		p.setStatus(request, http.StatusGone)
		status := statusOf(apierrors.NewResourceExpired("too old resource version"))
		return json.NewEncoder(w).Encode(metav1.WatchEvent{Type: "ERROR", Object: runtime.RawExtension{Object: status}}) == nil
	case fault.status != 0:
		p.setStatus(request, fault.status)
		resource := schema.GroupResource{Resource: request.Resource}
		refusal := apierrors.NewGenericServerResponse(fault.status, request.Verb, resource, request.Name, "a fault of the proxy", 0, false)
		if fault.status == http.StatusConflict {
			refusal = apierrors.NewConflict(resource, request.Name, errors.New("the object has been modified"))
		}
		w.WriteHeader(fault.status)
		return json.NewEncoder(w).Encode(statusOf(refusal)) == nil
	case fault.hang:
		<-client.Done()
	}
	return false
}

func statusOf(err *apierrors.StatusError) *metav1.Status {
	status := err.Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return &status
}

// Cut cuts the client off for good, and returns when it is Dead.
func (p *Proxy) Cut() {
	p.mu.Lock()
	p.cut()
	p.mu.Unlock()
	<-p.dead
}

// Dead is closed once the client is cut off and its last write has taken
// effect. To the cluster and the remote it has then crashed.
func (p *Proxy) Dead() <-chan struct{} { return p.dead }

// IsCut says that the client is cut off. It may learn so, and exit, before it is Dead.
func (p *Proxy) IsCut() bool { return p.alive.Err() != nil }

// ExpireWatches ends every watch, and answers "too old" until the client lists again.
func (p *Proxy) ExpireWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for watch, end := range p.watches {
		p.expired[watch.collection] = true
		end()
	}
}

// Freeze holds back every request and every byte of every reply, with the
// connections open. After the thaw they go on, if the client still waits.
func (p *Proxy) Freeze() (thaw func()) {
	thawed := make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.thawed = thawed
	return sync.OnceFunc(func() { close(thawed) })
}

// awaitThaw says whether the client is still there.
func (p *Proxy) awaitThaw(client context.Context) bool {
	p.mu.Lock()
	thawed := p.thawed
	p.mu.Unlock()
	select {
	case <-thawed:
	case <-client.Done():
	}
	return client.Err() == nil && p.alive.Err() == nil
}
