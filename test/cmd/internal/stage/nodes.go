package stage

import (
	"context"
	"fmt"
	"io"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/test/sandbox"
)

const prefix = "machineconfiguration.openshift.io/"

// PrintNodes lists the nodes of each pool, and what the operator objects to.
func PrintNodes(ctx context.Context, out io.Writer, s *sandbox.Sandbox) error {
	if err := s.Daemon.CatchUp(ctx); err != nil {
		return err
	}
	pools, err := s.Pools.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	configs, err := s.MachineConfigs.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	releases := map[string]string{}
	for _, config := range configs.Items {
		releases[config.Name] = config.Annotations[prefix+"release-image-version"]
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "POOL\tNODE\tREBOOTS\tCONFIG\tRELEASE\tSTATE")
	for _, pool := range pools.Items {
		label := pool.Name
		if pool.Spec.Paused {
			label += " (paused)"
		}
		for _, name := range s.Daemon.Members(pool.Name) {
			node, err := s.Kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			config := node.Annotations[prefix+"currentConfig"]
			fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s\n", label, name, s.Daemon.Reboots(name), config, releases[config], stateOf(node))
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, why := range s.Operator.Degraded() {
		fmt.Fprintf(out, "The operator is Degraded: %s.\n", why)
	}
	return nil
}

func stateOf(node *corev1.Node) string {
	state := node.Annotations[prefix+"state"]
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionTrue {
			state += ",NotReady"
		}
	}
	if node.Spec.Unschedulable {
		state += ",SchedulingDisabled"
	}
	return state
}
