package tiller

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"helm.sh/helm/v4/pkg/release/common"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/api/hapi"
	"slipway.dev/slipway/internal/release/storage"
	"slipway.dev/slipway/internal/server/gate"
	"slipway.dev/slipway/internal/server/releases"
	"slipway.dev/slipway/internal/server/rpc"
)

const (
	defaultLimit = 512
	// maxPage stays below the 4 MiB that a gRPC client accepts by default. Early clients read only one message.
	maxPage = 3 << 20
)

func (a API) list(c *gate.Call, r *hapi.ListReleasesRequest, out rpc.Stream[hapi.ListReleasesResponse]) error {
	filter, err := regexp.Compile(r.Filter)
	if err != nil {
		return fault.Invalid.Errorf("the filter: %w", err)
	}
	if r.Limit < 0 {
		return fault.Invalid.Errorf("the limit %d is negative", r.Limit)
	}
	if len(r.StatusCodes) == 0 {
		r.StatusCodes = []int32{codeOf(common.StatusDeployed)}
	}
	entries, err := a.Releases.List(c, releases.Principal(c), r.Namespace, "")
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e storage.Entry) bool {
		return !slices.Contains(r.StatusCodes, codeOf(e.Status)) || !filter.MatchString(e.Name)
	})
	if err := a.sort(c, entries, r); err != nil {
		return err
	}
	page := &hapi.ListReleasesResponse{Total: int64(len(entries))}
	if r.Offset != "" {
		// Of several revisions of the name Tiller takes the last, which also means that paging ends.
		at := len(entries) - 1
		for at >= 0 && entries[at].Name != r.Offset {
			at--
		}
		if at < 0 {
			return fault.NotFound.Errorf("offset %q not found", r.Offset)
		}
		entries = entries[at:]
	}
	size := 0
	err = a.Releases.ReadEach(c, releases.Principal(c), entries, func(rev *storage.Revision) bool {
		next := releaseOf(rev)
		if size += sizeOf(next); page.Count == cmp.Or(r.Limit, defaultLimit) || page.Count > 0 && size > maxPage {
			page.Next = rev.Name
			return false
		}
		page.Releases, page.Count = append(page.Releases, *next), page.Count+1
		return true
	})
	if err != nil {
		return err
	}
	return out.Send(page)
}

func (a API) sort(c *gate.Call, entries []storage.Entry, r *hapi.ListReleasesRequest) (err error) {
	type identity struct {
		namespace, name string
		version         int
	}
	ranks := map[identity]string{}
	if r.SortBy == hapi.SortByLastReleased || r.SortBy == hapi.SortByChartName {
		err = a.Releases.ReadEach(c, releases.Principal(c), entries, func(rev *storage.Revision) bool {
			rank := rev.Chart.Name()
			if r.SortBy == hapi.SortByLastReleased {
				rank = rev.Info.LastDeployed.UTC().Format("20060102150405.000000000")
			}
			ranks[identity{rev.Namespace, rev.Name, rev.Version}] = rank
			return true
		})
	}
	rank := func(e storage.Entry) string { return ranks[identity{e.Namespace, e.Name, e.Version}] }
	slices.SortStableFunc(entries, func(a, b storage.Entry) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name))
	})
	if r.SortOrder == hapi.SortDescending {
		slices.Reverse(entries)
	}
	return err
}

func (a API) status(c *gate.Call, r *hapi.RevisionRequest) (*hapi.GetReleaseStatusResponse, error) {
	rev, err := a.Releases.Get(c, releases.Principal(c), "", r.Name, int(r.Version))
	if err != nil {
		return nil, err
	}
	response := &hapi.GetReleaseStatusResponse{Name: rev.Name, Namespace: rev.Namespace, Info: infoOf(rev)}
	if rev.Info.Status == common.StatusUninstalled {
		return response, nil
	}
	objects, err := a.Releases.Objects(c, releases.Principal(c), rev)
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for i, o := range objects {
		if i == 0 {
			fmt.Fprintln(table, "KIND\tNAME\tHEALTH\tMESSAGE")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", o.Kind, o.Name, o.Health, strings.Join(strings.Fields(o.Message), " "))
	}
	err = cmp.Or(err, table.Flush())
	response.Info.Status.Resources = text.String()
	return response, err
}

func (a API) content(c *gate.Call, r *hapi.RevisionRequest) (*hapi.ReleaseResponse, error) {
	rev, err := a.Releases.Get(c, releases.Principal(c), "", r.Name, int(r.Version))
	if err != nil {
		return nil, err
	}
	return &hapi.ReleaseResponse{Release: releaseOf(rev)}, nil
}

func (a API) history(c *gate.Call, r *hapi.GetHistoryRequest) (*hapi.GetHistoryResponse, error) {
	entries, err := a.Releases.History(c, releases.Principal(c), "", r.Name)
	if err != nil {
		return nil, err
	}
	slices.Reverse(entries)
	response := &hapi.GetHistoryResponse{}
	return response, a.Releases.ReadEach(c, releases.Principal(c), entries[:min(max(int(r.Max), 0), len(entries))], func(rev *storage.Revision) bool {
		response.Releases = append(response.Releases, *releaseOf(rev))
		return true
	})
}
