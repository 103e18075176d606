package console

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/v1alpha1"
	"slipway.dev/slipway/internal/server/rpc"
)

const appService = "application.ApplicationService/"

// The methods that the pages of applications call.
const (
	listApps       = rpc.Local[argo.ApplicationQuery, v1alpha1.ApplicationList](appService + "List")
	getApp         = rpc.Local[argo.ApplicationQuery, v1alpha1.Application](appService + "Get")
	createApp      = rpc.Local[argo.ApplicationCreateRequest, v1alpha1.Application](appService + "Create")
	deleteApp      = rpc.Local[argo.ApplicationDeleteRequest, argo.Empty](appService + "Delete")
	syncApp        = rpc.Local[argo.ApplicationSyncRequest, v1alpha1.Application](appService + "Sync")
	rollBackApp    = rpc.Local[argo.ApplicationRollbackRequest, v1alpha1.Application](appService + "Rollback")
	terminateSync  = rpc.Local[argo.AppRef, argo.Empty](appService + "TerminateOperation")
	getCommit      = rpc.Local[argo.RevisionMetadataQuery, argo.RevisionMetadata](appService + "RevisionMetadata")
	getManifests   = rpc.Local[argo.ApplicationManifestQuery, argo.ManifestResponse](appService + "GetManifests")
	getDiff        = rpc.Local[argo.ResourcesQuery, argo.ManagedResourcesResponse](appService + "ManagedResources")
	getTree        = rpc.Local[argo.ResourcesQuery, v1alpha1.ApplicationTree](appService + "ResourceTree")
	listEvents     = rpc.Local[argo.ApplicationResourceEventsQuery, corev1.EventList](appService + "ListResourceEvents")
	getResource    = rpc.Local[argo.ApplicationResourceRequest, argo.ApplicationResourceResponse](appService + "GetResource")
	deleteResource = rpc.Local[argo.ApplicationResourceDeleteRequest, argo.Empty](appService + "DeleteResource")
	listActions    = rpc.Local[argo.ApplicationResourceRequest, argo.ResourceActionsListResponse](appService + "ListResourceActions")
	runAction      = rpc.Local[argo.ResourceActionRunRequest, argo.Empty](appService + "RunResourceActionV2")
	podLogs        = rpc.Local[argo.ApplicationPodLogsQuery, argo.LogEntry](appService + "PodLogs")
	approveApp     = rpc.Local[argo.AppRef, v1alpha1.Application]("slipway.v1.DeliveryService/Approve")
)

func applications() section {
	const one = "/applications/{name}"
	// Pods and events are not watched, so the pages that show them are also read by the clock.
	const often, seldom = 2 * time.Second, 10 * time.Second
	return section{
		Label: "Applications", Icon: "apps",
		pages: []page{
			{path: "/applications", render: show("apps", loadAppList), every: seldom, watch: watchApps},
			{path: "/new-application", render: show("app-new", loadNewApp)},
			{path: one, render: show("app-overview", loadOverview), every: often, watch: watchApps},
			{path: one + "/diff", render: show("app-diff", loadDiff), every: seldom, watch: watchApps},
			{path: one + "/operation", render: show("app-operation", loadOperation), every: seldom, watch: watchApps},
			{path: one + "/history", render: show("app-history", loadHistory), every: seldom, watch: watchApps},
			{path: one + "/events", render: show("app-events", loadEvents), every: often, watch: watchApps},
			{path: one + "/logs", render: show("app-logs", loadLogs), every: often, watch: watchApps},
			{path: one + "/resource", render: show("app-resource", loadResource), every: often, watch: watchApps},
			{path: one + "/sync", render: show("app-sync", loadSyncPreview)},
			{path: one + "/rollback", render: show("app-rollback", loadRollbackPreview)},
			{path: one + "/delete", render: show("app-delete", loadDeletion)},
		},
		forms: []form{
			{path: "/new-application", submit: submitNewApp},
			{path: one + "/refresh", submit: submitRefresh},
			{path: one + "/sync", submit: submitSync},
			{path: one + "/rollback", submit: submitRollback},
			{path: one + "/approve", submit: submitApproval},
			{path: one + "/terminate", submit: submitTermination},
			{path: one + "/delete", submit: submitDeletion},
			{path: one + "/resource/action", submit: submitAction},
			{path: one + "/resource/delete", submit: submitResourceDeletion},
		},
		logs: []logRoute{{one + "/logs/lines", readAppLog}},
	}
}

// watchApps wakes a page when the application that it names changes, or without a name when any does.
func watchApps(v *visit, changed func()) (stop func()) {
	name := v.r.PathValue("name")
	return v.Store.Apps.Subscribe(func(before, after *v1alpha1.Application) {
		if name == "" || before != nil && before.Name == name || after != nil && after.Name == name {
			changed()
		}
	})
}

func (v *visit) appRef() argo.AppRef { return argo.AppRef{Name: v.r.PathValue("name")} }
