// Package apiserver runs a real kube-apiserver and etcd on loopback.
package apiserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/rest"

	"github.com/poolsync/poolsync/test/sandbox/internal/binaries"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
	"github.com/poolsync/poolsync/test/sandbox/internal/process"
)

const (
	loopback      = "127.0.0.1"
	startTimeout  = 3 * time.Minute
	startAttempts = 5
)

var errPortTaken = errors.New("another program took the port")

// Server is a running API server with its etcd.
type Server struct {
	// Config logs in as an administrator, with no limit on the request rate.
	Config *rest.Config

	binaries        string
	environment     []string
	group           *process.Group
	etcd, apiserver *process.Process
	etcdURL, port   string
	baseline        int64 // etcd's revision when the server was new
	release         kube.Release
	added           []*apiextensionsv1.CustomResourceDefinition // since the baseline
	schemas         sync.Map                                    // the digest of each CRD, by name
}

// NoCRDs is the release of a server that is no OpenShift.
const NoCRDs kube.Release = 0

// Start gives a server that is ready, with a release's CRDs and the operator's admission policies.
// Both programs get the environment.
func Start(ctx context.Context, release kube.Release, environment ...string) (*Server, error) {
	dir, err := binaries.Find(ctx, os.Stderr)
	if err != nil {
		return nil, err
	}
	group, err := process.NewGroup()
	if err != nil {
		return nil, err
	}
	s := &Server{binaries: dir, environment: environment, group: group}
	if err := s.start(ctx, release); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, release kube.Release) (err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if s.Config, err = writeCredentials(s.Dir()); err != nil {
		return fmt.Errorf("making credentials: %w", err)
	}
	if err := onFreePorts(func(client, peer string) error { return s.startEtcd(ctx, client, peer) }); err != nil {
		return err
	}
	if err := onFreePorts(func(port, _ string) error {
		s.port, s.Config.Host = port, "https://"+net.JoinHostPort(loopback, port)
		return s.startAPIServer(ctx)
	}); err != nil {
		return err
	}
	if release != NoCRDs {
		var group errgroup.Group
		group.Go(func() error { return s.SetRelease(ctx, release) })
		group.Go(func() error { return s.installPolicies(ctx) })
		if err := group.Wait(); err != nil {
			return fmt.Errorf("installing the CRDs and admission policies: %w", err)
		}
	}
	return s.markBaseline(ctx)
}

// Dir is a scratch folder that goes with the server.
func (s *Server) Dir() string { return s.group.Dir }

// Release is the one whose CRDs the server has.
func (s *Server) Release() kube.Release { return s.release }

// Restart kills the API server, and starts it again with the same address and data.
func (s *Server) Restart(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	s.apiserver.Kill()
	return s.startAPIServer(ctx)
}

// Stop ends both programs and removes their data.
func (s *Server) Stop() {
	s.apiserver.Kill()
	s.etcd.Kill()
	s.group.Close()
}

// onFreePorts tries again when a port is taken between choosing and using it.
func onFreePorts(start func(first, second string) error) (err error) {
	for range startAttempts {
		var ports []string
		if ports, err = freePorts(2); err != nil {
			return err
		}
		if err = start(ports[0], ports[1]); !errors.Is(err, errPortTaken) {
			break
		}
	}
	return err
}

func freePorts(n int) (ports []string, err error) {
	for range n {
		listener, err := net.Listen("tcp", loopback+":0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

func (s *Server) startEtcd(ctx context.Context, clientPort, peerPort string) (err error) {
	s.etcdURL = "http://" + net.JoinHostPort(loopback, clientPort)
	peerURL := "http://" + net.JoinHostPort(loopback, peerPort)
	s.etcd, err = s.launch(ctx, binaries.Etcd, func() bool { return s.ownsEtcd(ctx) },
		"--name="+s.etcdName(),
		"--data-dir="+filepath.Join(s.Dir(), "etcd-"+clientPort),
		"--listen-client-urls="+s.etcdURL, "--advertise-client-urls="+s.etcdURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL,
		"--initial-cluster="+s.etcdName()+"="+peerURL,
		"--heartbeat-interval=100", "--election-timeout=500",
		"--unsafe-no-fsync", "--quota-backend-bytes=8000000000",
		"--logger=zap", "--log-level=error",
	)
	return err
}

func (s *Server) startAPIServer(ctx context.Context) error {
	client, err := rest.HTTPClientFor(s.Config)
	if err != nil {
		return err
	}
	file := func(name string) string { return filepath.Join(s.Dir(), name) }
	s.apiserver, err = s.launch(ctx, binaries.APIServer, func() bool { return answers(ctx, client, s.Config.Host+"/readyz") },
		"--etcd-servers="+s.etcdURL,
		"--bind-address="+loopback, "--advertise-address="+loopback, "--secure-port="+s.port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=172.30.0.0/16",
		"--tls-cert-file="+file(certificateFile), "--tls-private-key-file="+file(keyFile),
		"--token-auth-file="+file(tokenFile), "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+file(keyFile), "--service-account-signing-key-file="+file(keyFile),
		// These two need controllers that do not run here.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
		// As on OpenShift, an owner reference takes rights of its own.
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--enable-priority-and-fairness=false", "--max-requests-inflight=0", "--max-mutating-requests-inflight=0",
		"--profiling=false",
	)
	return err
}

// launch starts a program and waits until it is ready.
func (s *Server) launch(ctx context.Context, name string, ready func() bool, args ...string) (*process.Process, error) {
	log, err := os.Create(filepath.Join(s.Dir(), name+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(filepath.Join(s.binaries, name), args...)
	cmd.Stdout, cmd.Stderr = log, log
	// Our own environment is not passed on: etcd would obey ETCD_* in it.
	cmd.Env = append([]string{"GOGC=300"}, s.environment...)
	running, err := s.group.Start(cmd)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	for !ready() {
		select {
		case <-time.After(25 * time.Millisecond):
		case <-ctx.Done():
			running.Kill()
			return nil, fmt.Errorf("waiting for %s: %w\n%s", name, ctx.Err(), lastLines(log.Name()))
		case <-running.Exited:
			said := lastLines(log.Name())
			if strings.Contains(said, "address already in use") {
				return nil, fmt.Errorf("starting %s: %w", name, errPortTaken)
			}
			return nil, fmt.Errorf("%s stopped at once (%v):\n%s", name, cmd.ProcessState, said)
		}
	}
	return running, nil
}

func answers(ctx context.Context, client *http.Client, url string) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func lastLines(path string) string {
	text, _ := os.ReadFile(path)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-15):], "\n")
}
