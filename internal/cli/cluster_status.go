package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/cluster/roster"
)

// clusterReport is what "cluster status" prints.
type clusterReport struct {
	Name              string                     `json:"name"`
	ClusterID         string                     `json:"clusterID"`
	RootExpires       time.Time                  `json:"rootExpiresAt"`
	KubeconfigExpires time.Time                  `json:"kubeconfigExpiresAt,omitzero"`
	ExternalCA        []string                   `json:"externalCA,omitempty"`
	Autolock          bool                       `json:"autolock"`
	Rotation          *clusterapi.RotationStatus `json:"rotation,omitempty"`
	Nodes             []roster.Node              `json:"nodes"`
	Warnings          []string                   `json:"warnings"`
}

func clusterStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Short: "Show when certificates expire, and how rotations and locks stand",
		Example: "  slipway cluster status\n  slipway cluster status -o json", Args: cobra.NoArgs,
	}
	output := outputFlag(cmd)
	return withRoster(cmd, func(ctx context.Context, o *operator, _ []string) error {
		settings, err := o.Settings(ctx)
		if err != nil {
			return err
		}
		keys := settings.Status.Keys
		if keys.Root == "" {
			return roster.ErrForeign
		}
		report := clusterReport{
			Name: settings.Status.Name, ClusterID: settings.Status.ClusterID, RootExpires: keys.RootExpires.Time,
			Autolock: settings.Spec.Encryption.Autolock, Rotation: keys.Rotation,
		}
		if external := settings.Spec.CA.External; external != nil {
			report.ExternalCA = external.URLs
		}
		if report.Nodes, err = o.List(ctx); err != nil {
			return err
		}
		report.Warnings = append([]string{}, roster.KeyWarnings(settings, report.Nodes, time.Now())...)
		if certificate := o.certificate(); certificate != nil {
			if report.KubeconfigExpires = certificate.NotAfter; time.Until(certificate.NotAfter) < 60*24*time.Hour {
				report.Warnings = append(report.Warnings, "your kubeconfig expires soon; run 'slipway cluster renew-kubeconfig'")
			}
		}
		return output.print(cmd.OutOrStdout(), report, report.print)
	})
}

func (r clusterReport) print(w io.Writer) error {
	rows := [][]string{{"Cluster", r.Name}, {"Authorities expire", expiry(r.RootExpires)}, {"Your kubeconfig expires", expiry(r.KubeconfigExpires)}, {"Autolock", "off"}}
	if r.Autolock {
		rows[len(rows)-1][1] = "on"
	}
	for _, url := range r.ExternalCA {
		rows = append(rows, []string{"External CA", url})
	}
	if r.Rotation != nil {
		rows = append(rows, []string{"Rotation", r.Rotation.String()})
	}
	if err := printTable(w, "", slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })); err != nil {
		return err
	}
	fmt.Fprintln(w)
	err := printTable(w, "NODE,ROLE,STATE,CERTIFICATES EXPIRE,KEYS AT REST", mapped(r.Nodes, func(n roster.Node) []string {
		return []string{n.Name, string(n.Role), string(n.State), orDash(expiry(n.Expires)), orDash(n.KeysAtRest())}
	}))
	for _, warning := range r.Warnings {
		fmt.Fprintln(w, "\nwarning:", oneLine(warning))
	}
	return err
}

func expiry(at time.Time) string {
	switch left := time.Until(at); {
	case at.IsZero():
		return ""
	case left < 0:
		return localTime(at) + " (expired)"
	default:
		return localTime(at) + " (in " + duration.HumanDuration(left) + ")"
	}
}
