package tools

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// Etcd is a real etcd cluster with one member for each of some nodes.
type Etcd struct {
	members []etcdMember
}

type etcdMember struct{ node, address string }

type etcdStatus struct {
	Header struct {
		MemberID string `json:"member_id"`
	} `json:"header"`
	Leader string `json:"leader"`
}

// StartEtcd starts a member for each node, and waits for a leader.
func StartEtcd(t testing.TB, nodes ...string) *Etcd {
	t.Helper()
	program := Find(t, "etcd")
	etcd := &Etcd{}
	startOnFreePorts(t, 2*len(nodes), func(addresses []string) []*process {
		clients, peers := addresses[:len(nodes)], addresses[len(nodes):]
		var cluster []string
		for i, node := range nodes {
			cluster = append(cluster, node+"=http://"+peers[i])
		}
		etcd.members = nil
		var processes []*process
		for i, node := range nodes {
			etcd.members = append(etcd.members, etcdMember{node, clients[i]})
			processes = append(processes, start(t, program,
				"--name", node, "--data-dir", t.TempDir(), "--initial-cluster", strings.Join(cluster, ","),
				"--listen-client-urls", "http://"+clients[i], "--advertise-client-urls", "http://"+clients[i],
				"--listen-peer-urls", "http://"+peers[i], "--initial-advertise-peer-urls", "http://"+peers[i],
				// A busy machine should not cause elections.
				"--election-timeout", "5000",
			))
		}
		return processes
	}, func() error {
		_, err := etcd.leader()
		return err
	})
	return etcd
}

// Targets gives the members for Prometheus to scrape, labelled as on OpenShift.
func (e *Etcd) Targets() []Target {
	var targets []Target
	for _, member := range e.members {
		targets = append(targets, Target{Address: member.address, Labels: map[string]string{
			"job": "etcd", "namespace": "openshift-etcd", "pod": "etcd-" + member.node,
		}})
	}
	return targets
}

// Leader gives the node whose member leads.
func (e *Etcd) Leader(t testing.TB) string {
	t.Helper()
	var leader etcdMember
	Eventually(t, func() (err error) {
		leader, err = e.leader()
		return err
	})
	return leader.node
}

// MoveLeader makes a node's member the leader. Prometheus learns of it a scrape later.
func (e *Etcd) MoveLeader(t testing.TB, node string) {
	t.Helper()
	for _, member := range e.members {
		if member.node == node {
			Eventually(t, func() error { return e.moveLeader(member) })
			return
		}
	}
	t.Fatalf("etcd has no member on %s", node)
}

func (e *Etcd) moveLeader(to etcdMember) error {
	from, err := e.leader()
	if err != nil || from == to {
		return err
	}
	status, err := to.status()
	if err != nil {
		return err
	}
	request := fmt.Sprintf(`{"targetID": %q}`, status.Header.MemberID)
	err = call(http.MethodPost, "http://"+from.address+"/v3/maintenance/transfer-leadership", request, &struct{}{})
	return errors.Join(fmt.Errorf("%s still leads", from.node), err)
}

func (e *Etcd) leader() (etcdMember, error) {
	for _, member := range e.members {
		status, err := member.status()
		if err != nil {
			return etcdMember{}, err
		}
		if status.Leader != "" && status.Leader == status.Header.MemberID {
			return member, nil
		}
	}
	return etcdMember{}, errors.New("etcd has no leader")
}

func (m etcdMember) status() (etcdStatus, error) {
	var status etcdStatus
	err := call(http.MethodPost, "http://"+m.address+"/v3/maintenance/status", "{}", &status)
	return status, err
}
