package auth

// The resources that policies name.
const (
	Applications    = "applications"
	ApplicationSets = "applicationsets"
	Logs            = "logs"
	Projects        = "projects"
	Repositories    = "repositories"
	Clusters        = "clusters"
	Accounts        = "accounts"
	Metrics         = "metrics"
)

// Permission is an action on a kind of resource.
type Permission struct{ Resource, Action string }

// Scope says which object a method's permission is checked on.
type Scope int

// The scopes. The zero value admits nobody.
const (
	// Public needs no token. The method shows no data, or checks another proof itself.
	Public Scope = iota + 1
	// SignedIn needs a token and nothing else.
	SignedIn
	// OnApp is checked on the existing application that the request names, which the caller must also be allowed to get.
	OnApp
	// OnAppDetail is OnApp with the request's detail added to the action, as in delete/apps/Deployment/shop/web.
	OnAppDetail
	// OnName is checked on the name in the request, whether or not that exists.
	OnName
	// OnAccount is OnName, except that an account needs no permission on itself.
	OnAccount
	// OnEach is checked by the method on each object that it finds. It passes over those that fail.
	OnEach
)

// Rule is what a method needs.
type Rule struct {
	Scope Scope
	Permission
	// Audited methods change something, and leave a record of each call.
	Audited bool
}

func reads(scope Scope, resource string) Rule {
	return Rule{Scope: scope, Permission: Permission{resource, "get"}}
}

func changes(scope Scope, resource, action string) Rule {
	return Rule{Scope: scope, Permission: Permission{resource, action}, Audited: true}
}

// Permissions has a row for every method of every protocol. A gRPC method is
// listed by its full name, which covers its gRPC-web and REST forms; a route
// that is only HTTP is listed by its pattern. A method without a row is refused.
var Permissions = map[string]Rule{
	"application.ApplicationService/List":                      reads(OnEach, Applications),
	"application.ApplicationService/Watch":                     reads(OnEach, Applications),
	"application.ApplicationService/Get":                       reads(OnApp, Applications),
	"application.ApplicationService/GetApplicationSyncWindows": reads(OnApp, Applications),
	"application.ApplicationService/RevisionMetadata":          reads(OnApp, Applications),
	"application.ApplicationService/GetManifests":              reads(OnApp, Applications),
	"application.ApplicationService/ManagedResources":          reads(OnApp, Applications),
	"application.ApplicationService/ResourceTree":              reads(OnApp, Applications),
	"application.ApplicationService/ListResourceEvents":        reads(OnApp, Applications),
	"application.ApplicationService/GetResource":               reads(OnApp, Applications),
	"application.ApplicationService/ListResourceActions":       reads(OnApp, Applications),
	"application.ApplicationService/PodLogs":                   reads(OnApp, Logs),
	"application.ApplicationService/Create":                    changes(OnName, Applications, "create"),
	"application.ApplicationService/Update":                    changes(OnApp, Applications, "update"),
	"application.ApplicationService/UpdateSpec":                changes(OnApp, Applications, "update"),
	"application.ApplicationService/Patch":                     changes(OnApp, Applications, "update"),
	"application.ApplicationService/Delete":                    changes(OnApp, Applications, "delete"),
	"application.ApplicationService/Sync":                      changes(OnApp, Applications, "sync"),
	"application.ApplicationService/Rollback":                  changes(OnApp, Applications, "sync"),
	"application.ApplicationService/TerminateOperation":        changes(OnApp, Applications, "sync"),
	"application.ApplicationService/PatchResource":             changes(OnAppDetail, Applications, "update"),
	"application.ApplicationService/DeleteResource":            changes(OnAppDetail, Applications, "delete"),
	"application.ApplicationService/RunResourceAction":         changes(OnAppDetail, Applications, "action"),
	"application.ApplicationService/RunResourceActionV2":       changes(OnAppDetail, Applications, "action"),

	"applicationset.ApplicationSetService/List":     reads(OnEach, ApplicationSets),
	"applicationset.ApplicationSetService/Get":      reads(OnEach, ApplicationSets),
	"applicationset.ApplicationSetService/Create":   changes(OnName, ApplicationSets, "create"),
	"applicationset.ApplicationSetService/Delete":   changes(OnEach, ApplicationSets, "delete"),
	"applicationset.ApplicationSetService/Generate": {Scope: OnName, Permission: Permission{ApplicationSets, "create"}},
	"slipway.v1.DeliveryService/PreviewSet":         {Scope: OnName, Permission: Permission{ApplicationSets, "create"}},
	"slipway.v1.DeliveryService/ApproveSet":         changes(OnEach, ApplicationSets, "update"),

	"slipway.v1.DeliveryService/Approve":       changes(OnApp, Applications, "update"),
	"slipway.v1.DeliveryService/Preview":       reads(OnApp, Applications),
	"slipway.v1.DeliveryService/GetRecipients": {Scope: SignedIn},

	// On releases, Kubernetes decides: the server acts as the caller.
	"slipway.v1.ReleaseService/List":                        {Scope: SignedIn},
	"slipway.v1.ReleaseService/Get":                         {Scope: SignedIn},
	"slipway.v1.ReleaseService/History":                     {Scope: SignedIn},
	"slipway.v1.ReleaseService/Operate":                     {Scope: SignedIn, Audited: true},
	"hapi.services.tiller.ReleaseService/ListReleases":      {Scope: SignedIn},
	"hapi.services.tiller.ReleaseService/GetReleaseStatus":  {Scope: SignedIn},
	"hapi.services.tiller.ReleaseService/GetReleaseContent": {Scope: SignedIn},
	"hapi.services.tiller.ReleaseService/GetHistory":        {Scope: SignedIn},
	"hapi.services.tiller.ReleaseService/GetVersion":        {Scope: SignedIn},
	"hapi.services.tiller.ReleaseService/InstallRelease":    {Scope: SignedIn, Audited: true},
	"hapi.services.tiller.ReleaseService/UpdateRelease":     {Scope: SignedIn, Audited: true},
	"hapi.services.tiller.ReleaseService/RollbackRelease":   {Scope: SignedIn, Audited: true},
	"hapi.services.tiller.ReleaseService/UninstallRelease":  {Scope: SignedIn, Audited: true},
	"hapi.services.tiller.ReleaseService/RunReleaseTest":    {Scope: SignedIn, Audited: true},
	"grpc.health.v1.Health/Check":                           {Scope: SignedIn},

	// On services too Kubernetes decides, and the project says what may be written.
	"docker GET /_ping":                  {Scope: Public},
	"docker GET /version":                {Scope: Public},
	"docker GET /info":                   {Scope: SignedIn},
	"docker GET /swarm":                  {Scope: SignedIn, Audited: true}, // it gives out the join tokens
	"docker GET /swarm/unlockkey":        {Scope: SignedIn, Audited: true},
	"docker POST /swarm/update":          {Scope: SignedIn, Audited: true},
	"docker GET /distribution/{name...}": {Scope: SignedIn},
	"docker GET /services":               {Scope: SignedIn},
	"docker POST /services/create":       {Scope: SignedIn, Audited: true},
	"docker GET /services/{id}":          {Scope: SignedIn},
	"docker POST /services/{id}/update":  {Scope: SignedIn, Audited: true},
	"docker DELETE /services/{id}":       {Scope: SignedIn, Audited: true},
	"docker GET /services/{id}/logs":     {Scope: SignedIn},
	"docker GET /tasks":                  {Scope: SignedIn},
	"docker GET /tasks/{id}":             {Scope: SignedIn},
	"docker GET /tasks/{id}/logs":        {Scope: SignedIn},
	"docker GET /nodes":                  {Scope: SignedIn},
	"docker GET /nodes/{id}":             {Scope: SignedIn},
	"docker POST /nodes/{id}/update":     {Scope: SignedIn, Audited: true},
	"docker DELETE /nodes/{id}":          {Scope: SignedIn, Audited: true},
	"docker GET /networks":               {Scope: SignedIn},
	"docker POST /networks/create":       {Scope: SignedIn, Audited: true},
	"docker GET /networks/{id}":          {Scope: SignedIn},
	"docker DELETE /networks/{id}":       {Scope: SignedIn, Audited: true},
	"docker POST /networks/prune":        {Scope: SignedIn, Audited: true},
	"docker GET /secrets":                {Scope: SignedIn},
	"docker POST /secrets/create":        {Scope: SignedIn, Audited: true},
	"docker GET /secrets/{id}":           {Scope: SignedIn},
	"docker POST /secrets/{id}/update":   {Scope: SignedIn, Audited: true},
	"docker DELETE /secrets/{id}":        {Scope: SignedIn, Audited: true},
	"docker GET /configs":                {Scope: SignedIn},
	"docker POST /configs/create":        {Scope: SignedIn, Audited: true},
	"docker GET /configs/{id}":           {Scope: SignedIn},
	"docker POST /configs/{id}/update":   {Scope: SignedIn, Audited: true},
	"docker DELETE /configs/{id}":        {Scope: SignedIn, Audited: true},
	"docker /":                           {Scope: Public},

	"project.ProjectService/List":                reads(OnEach, Projects),
	"project.ProjectService/Get":                 reads(OnName, Projects),
	"project.ProjectService/GetDetailedProject":  reads(OnName, Projects),
	"project.ProjectService/GetSyncWindowsState": reads(OnName, Projects),
	"project.ProjectService/Create":              changes(OnName, Projects, "create"),
	"project.ProjectService/Update":              changes(OnName, Projects, "update"),
	"project.ProjectService/Delete":              changes(OnName, Projects, "delete"),
	"project.ProjectService/CreateToken":         changes(OnName, Projects, "update"),
	"project.ProjectService/DeleteToken":         changes(OnName, Projects, "update"),

	"repository.RepositoryService/ListRepositories": reads(OnEach, Repositories),
	"repository.RepositoryService/Get":              reads(OnEach, Repositories),
	"repository.RepositoryService/ValidateAccess":   {Scope: OnName, Permission: Permission{Repositories, "create"}},
	"repository.RepositoryService/CreateRepository": changes(OnName, Repositories, "create"),
	"repository.RepositoryService/UpdateRepository": changes(OnName, Repositories, "update"),
	"repository.RepositoryService/DeleteRepository": changes(OnEach, Repositories, "delete"),

	"cluster.ClusterService/List":   reads(OnEach, Clusters),
	"cluster.ClusterService/Get":    reads(OnEach, Clusters),
	"cluster.ClusterService/Create": changes(OnName, Clusters, "create"),
	"cluster.ClusterService/Delete": changes(OnEach, Clusters, "delete"),

	"account.AccountService/ListAccounts":   reads(OnEach, Accounts),
	"account.AccountService/GetAccount":     reads(OnAccount, Accounts),
	"account.AccountService/CanI":           {Scope: SignedIn},
	"account.AccountService/UpdatePassword": changes(OnAccount, Accounts, "update"),
	"account.AccountService/CreateToken":    changes(OnAccount, Accounts, "update"),
	"account.AccountService/DeleteToken":    changes(OnAccount, Accounts, "update"),

	"session.SessionService/Create":      {Scope: Public, Audited: true},
	"session.SessionService/Delete":      {Scope: SignedIn, Audited: true},
	"session.SessionService/GetUserInfo": {Scope: Public},
	"cluster.SettingsService/Get":        {Scope: Public},
	"version.VersionService/Version":     {Scope: Public},

	"grpc.reflection.v1.ServerReflection/ServerReflectionInfo":      {Scope: Public},
	"grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": {Scope: Public},

	"POST /api/slipway/v1/projects/{project}/applications/{name}/uploads": changes(OnName, Applications, "override"),

	// The console's pages and forms call the methods above, except on services and nodes, where Kubernetes decides.
	"console/Change": {Scope: SignedIn, Audited: true},
	"console/Page":   {Scope: SignedIn},
	"console/Public": {Scope: Public},
	"console/SignIn": {Scope: Public, Audited: true},

	"POST /api/slipway/v1/sign-in-links": {Scope: SignedIn, Audited: true},

	"POST /api/webhook": {Scope: Public},
	"POST /auth/logout": {Scope: SignedIn, Audited: true},
	"GET /swagger.json": {Scope: Public},
	"GET /healthz":      {Scope: Public},
	"GET /readyz":       {Scope: Public},
	"GET /metrics":      reads(OnName, Metrics),
}
