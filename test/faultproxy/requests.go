package faultproxy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	apirequest "k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
)

// Git is the Resource of each request to the remote.
const Git = "git"

// Request is one request of the client.
type Request struct {
	// Verb is Kubernetes' (get, list, watch, create, update, patch, delete), or
	// for Git "refs", "fetch" or "push".
	Verb string
	// Resource is such as "nodes", "pods/eviction" or Git. For discovery it is the path.
	Resource        string
	Namespace, Name string
	// Mutating is also set for a DryRun.
	Mutating, DryRun bool
	// Query is the raw query string.
	Query string
	// Body is kept for mutating requests to the API server.
	Body []byte
	At   time.Time
	// Status is the server's answer, or a rule's. It is 0 if there has been none.
	Status int

	collection string // what a list or watch is of
	resumes    bool   // a watch that goes on from a version
}

// String gives such as "patch nodes worker-0".
func (r Request) String() string {
	text := strings.TrimSpace(fmt.Sprint(r.Verb, " ", r.Resource, " ", path.Join(r.Namespace, r.Name)))
	if r.DryRun {
		text += " (dry run)"
	}
	return text
}

var apiPaths = apirequest.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func describeAPIRequest(r *http.Request, body []byte) Request {
	info, err := apiPaths.NewRequestInfo(r)
	if err != nil || !info.IsResourceRequest {
		return Request{Verb: strings.ToLower(r.Method), Resource: r.URL.Path}
	}
	query := r.URL.Query()
	request := Request{
		Verb: info.Verb, Resource: path.Join(info.Resource, info.Subresource), Namespace: info.Namespace, Name: info.Name,
		Mutating: r.Method != http.MethodGet, DryRun: query.Has("dryRun"), Query: r.URL.RawQuery,
		collection: fmt.Sprint(r.URL.Path, "?", query.Get("labelSelector"), "&", query.Get("fieldSelector")),
		resumes:    info.Verb == "watch" && query.Get("resourceVersion") != "" && query.Get("sendInitialEvents") != "true",
	}
	if request.Mutating {
		request.Body = body
		readBody(&request)
	}
	return request
}

// readBody finds what only the body says: a new object's name, and a deletion's dry run.
func readBody(request *Request) {
	var body struct {
		Metadata struct{ Name string }
		DryRun   []string
	}
	if json.Unmarshal(request.Body, &body) != nil {
		// Protobuf, then, which only the built-in kinds use.
		switch object, _, _ := scheme.Codecs.UniversalDeserializer().Decode(request.Body, nil, nil); typed := object.(type) {
		case *metav1.DeleteOptions:
			body.DryRun = typed.DryRun
		case metav1.Object:
			body.Metadata.Name = typed.GetName()
		}
	}
	request.Name = cmp.Or(request.Name, body.Metadata.Name)
	request.DryRun = request.DryRun || len(body.DryRun) > 0
}

func describeGitRequest(r *http.Request, _ []byte) Request {
	switch path.Base(r.URL.Path) {
	case "git-receive-pack":
		return Request{Verb: "push", Resource: Git, Mutating: true}
	case "git-upload-pack":
		return Request{Verb: "fetch", Resource: Git}
	default:
		return Request{Verb: "refs", Resource: Git}
	}
}

// Requests gives, in order, the requests so far that all the matches pick.
func (p *Proxy) Requests(matches ...Match) (requests []Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, request := range p.log {
		if And(matches...)(*request) {
			requests = append(requests, *request)
		}
	}
	return requests
}

// ClearLog forgets the requests so far.
func (p *Proxy) ClearLog() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log = nil
}

func (p *Proxy) setStatus(request *Request, status int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	request.Status = status
}
