// Package argo answers Argo CD's API, and Slipway's additions to it.
//
// Handlers translate and hold no logic. By the time one runs, the gate has
// checked the permission that auth.Permissions lists for it.
package argo

import (
	"slipway.dev/slipway/internal/app/command"
	"slipway.dev/slipway/internal/app/inspect"
	"slipway.dev/slipway/internal/appset"
	"slipway.dev/slipway/internal/auth"
	"slipway.dev/slipway/internal/connection"
	"slipway.dev/slipway/internal/server/rpc"
	"slipway.dev/slipway/internal/source"
	"slipway.dev/slipway/internal/store"
)

// API holds what the handlers act through.
type API struct {
	Store       *store.Store
	Authority   *auth.Authority
	Commands    *command.Commands
	Inspect     *inspect.Inspector
	Connections *connection.Connections
	Uploads     *source.Uploads
	Sets        *appset.Sets
}

// Methods returns every RPC, with its REST routes.
func (a *API) Methods() []*rpc.Method {
	const (
		applications = "application.ApplicationService/"
		sets         = "applicationset.ApplicationSetService/"
		delivery     = "slipway.v1.DeliveryService/"
		projects     = "project.ProjectService/"
		repositories = "repository.RepositoryService/"
		clusters     = "cluster.ClusterService/"
		accounts     = "account.AccountService/"
		sessions     = "session.SessionService/"
	)
	return []*rpc.Method{
		rpc.Unary(applications+"List", a.listApps, "GET /api/v1/applications"),
		rpc.Unary(applications+"Get", masked(a.getApp), "GET /api/v1/applications/{name}"),
		rpc.Streaming(applications+"Watch", a.watchApps, "GET /api/v1/stream/applications"),
		rpc.Unary(applications+"Create", masked(a.createApp), "POST /api/v1/applications application"),
		rpc.Unary(applications+"Update", masked(a.updateApp), "PUT /api/v1/applications/{application.metadata.name} application"),
		rpc.Unary(applications+"UpdateSpec", a.updateSpec, "PUT /api/v1/applications/{name}/spec spec"),
		rpc.Unary(applications+"Patch", masked(a.patchApp), "PATCH /api/v1/applications/{name} *"),
		rpc.Unary(applications+"Delete", a.deleteApp, "DELETE /api/v1/applications/{name}"),
		rpc.Unary(applications+"Sync", masked(a.sync), "POST /api/v1/applications/{name}/sync *"),
		rpc.Unary(applications+"Rollback", masked(a.rollback), "POST /api/v1/applications/{name}/rollback *"),
		rpc.Unary(applications+"TerminateOperation", a.terminate, "DELETE /api/v1/applications/{name}/operation"),
		rpc.Unary(applications+"GetApplicationSyncWindows", a.appWindows, "GET /api/v1/applications/{name}/syncwindows"),
		rpc.Unary(applications+"RevisionMetadata", a.revisionMetadata, "GET /api/v1/applications/{name}/revisions/{revision}/metadata"),
		rpc.Unary(applications+"GetManifests", a.manifests, "GET /api/v1/applications/{name}/manifests"),
		rpc.Unary(applications+"ManagedResources", a.managedResources, "GET /api/v1/applications/{applicationName}/managed-resources"),
		rpc.Unary(applications+"ResourceTree", a.resourceTree, "GET /api/v1/applications/{applicationName}/resource-tree"),
		rpc.Unary(applications+"ListResourceEvents", a.events, "GET /api/v1/applications/{name}/events"),
		rpc.Unary(applications+"GetResource", a.getResource, "GET /api/v1/applications/{name}/resource"),
		rpc.Unary(applications+"PatchResource", a.patchResource, "POST /api/v1/applications/{name}/resource patch"),
		rpc.Unary(applications+"DeleteResource", a.deleteResource, "DELETE /api/v1/applications/{name}/resource"),
		rpc.Unary(applications+"ListResourceActions", a.listActions, "GET /api/v1/applications/{name}/resource/actions"),
		rpc.Unary(applications+"RunResourceAction", a.runAction, "POST /api/v1/applications/{name}/resource/actions action"),
		rpc.Unary(applications+"RunResourceActionV2", a.runAction, "POST /api/v1/applications/{name}/resource/actions/v2 *"),
		rpc.Streaming(applications+"PodLogs", a.podLogs, "GET /api/v1/applications/{name}/pods/{podName}/logs", "GET /api/v1/applications/{name}/logs"),

		rpc.Unary(sets+"List", a.listSets, "GET /api/v1/applicationsets"),
		rpc.Unary(sets+"Get", a.getSet, "GET /api/v1/applicationsets/{name}"),
		rpc.Unary(sets+"Create", a.createSet, "POST /api/v1/applicationsets applicationset"),
		rpc.Unary(sets+"Delete", a.deleteSet, "DELETE /api/v1/applicationsets/{name}"),
		rpc.Unary(sets+"Generate", a.generateSet, "POST /api/v1/applicationsets/generate *"),

		rpc.Unary(delivery+"ApproveSet", a.approveSet, "POST /api/slipway/v1/applicationsets/{name}/approve *"),
		rpc.Unary(delivery+"PreviewSet", a.previewSet, "POST /api/slipway/v1/applicationsets/preview *"),
		rpc.Unary(delivery+"Approve", masked(a.approve), "POST /api/slipway/v1/applications/{name}/approve *"),
		rpc.Unary(delivery+"Preview", a.preview, "POST /api/slipway/v1/applications/{name}/preview *"),
		rpc.Unary(delivery+"GetRecipients", a.recipients, "GET /api/slipway/v1/recipients"),

		rpc.Unary(projects+"List", a.listProjects, "GET /api/v1/projects"),
		rpc.Unary(projects+"Get", a.getProject, "GET /api/v1/projects/{name}"),
		rpc.Unary(projects+"GetDetailedProject", a.detailedProject, "GET /api/v1/projects/{name}/detailed"),
		rpc.Unary(projects+"GetSyncWindowsState", a.projectWindows, "GET /api/v1/projects/{name}/syncwindows"),
		rpc.Unary(projects+"Create", a.createProject, "POST /api/v1/projects *"),
		rpc.Unary(projects+"Update", a.updateProject, "PUT /api/v1/projects/{project.metadata.name} *"),
		rpc.Unary(projects+"Delete", a.deleteProject, "DELETE /api/v1/projects/{name}"),
		rpc.Unary(projects+"CreateToken", a.createRoleToken, "POST /api/v1/projects/{project}/roles/{role}/token *"),
		rpc.Unary(projects+"DeleteToken", a.deleteRoleToken, "DELETE /api/v1/projects/{project}/roles/{role}/token/{iat}"),

		rpc.Unary(repositories+"ListRepositories", a.listRepositories, "GET /api/v1/repositories"),
		rpc.Unary(repositories+"Get", a.getRepository, "GET /api/v1/repositories/{repo}"),
		rpc.Unary(repositories+"ValidateAccess", a.tryRepository, "POST /api/v1/repositories/{repo}/validate repo"),
		rpc.Unary(repositories+"CreateRepository", a.createRepository, "POST /api/v1/repositories repo"),
		rpc.Unary(repositories+"UpdateRepository", a.updateRepository, "PUT /api/v1/repositories/{repo.repo} repo"),
		rpc.Unary(repositories+"DeleteRepository", a.deleteRepository, "DELETE /api/v1/repositories/{repo}"),

		rpc.Unary(clusters+"List", a.listClusters, "GET /api/v1/clusters"),
		rpc.Unary(clusters+"Get", a.getCluster, "GET /api/v1/clusters/{id.value}"),
		rpc.Unary(clusters+"Create", a.createCluster, "POST /api/v1/clusters cluster"),
		rpc.Unary(clusters+"Delete", a.deleteCluster, "DELETE /api/v1/clusters/{id.value}"),

		rpc.Unary(accounts+"ListAccounts", a.listAccounts, "GET /api/v1/account"),
		rpc.Unary(accounts+"GetAccount", a.getAccount, "GET /api/v1/account/{name}"),
		rpc.Unary(accounts+"CanI", a.canI, "GET /api/v1/account/can-i/{resource}/{action}/{subresource...}"),
		rpc.Unary(accounts+"UpdatePassword", a.updatePassword, "PUT /api/v1/account/password *"),
		rpc.Unary(accounts+"CreateToken", a.createToken, "POST /api/v1/account/{name}/token *"),
		rpc.Unary(accounts+"DeleteToken", a.deleteToken, "DELETE /api/v1/account/{name}/token/{id}"),

		rpc.Unary(sessions+"Create", a.login, "POST /api/v1/session *"),
		rpc.Unary(sessions+"Delete", a.logout, "DELETE /api/v1/session"),
		rpc.Unary(sessions+"GetUserInfo", a.userInfo, "GET /api/v1/session/userinfo"),
		rpc.Unary("cluster.SettingsService/Get", a.settings, "GET /api/v1/settings"),
		rpc.Unary("version.VersionService/Version", a.version, "GET /api/version"),
	}
}

// AddRoutes adds the routes that have no gRPC form.
func (a *API) AddRoutes(mux *rpc.Mux) {
	mux.Handle("POST /api/slipway/v1/projects/{project}/applications/{name}/uploads", a.upload)
	mux.Handle("POST /auth/logout", a.logoutPage)
}
