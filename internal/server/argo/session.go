package argo

import (
	"cmp"
	"net/http"
	"slices"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/auth"
	"slipway.dev/slipway/internal/server/gate"
)

func (a *API) login(c *gate.Call, r *argo.SessionCreateRequest) (*argo.TokenResponse, error) {
	if r.Token != "" || r.Username == "" || r.Password == "" {
		return nil, fault.Unauthenticated.Errorf("signing in takes a username and a password")
	}
	token, err := a.Authority.Login(c, r.Username, r.Password)
	if err != nil {
		return nil, err
	}
	c.SetCookie(token)
	c.Principal, err = a.Authority.Authenticate(c, token)
	return &argo.TokenResponse{Token: token}, err
}

func (a *API) logout(c *gate.Call, _ *argo.Empty) (*argo.TokenResponse, error) {
	c.SetCookie("")
	return &argo.TokenResponse{}, a.Authority.Logout(c, c.Principal)
}

// logoutPage is where "argocd logout" goes.
func (a *API) logoutPage(c *gate.Call, _ http.ResponseWriter, _ *http.Request) error {
	_, err := a.logout(c, nil)
	return err
}

func (a *API) userInfo(c *gate.Call, _ *argo.Empty) (*argo.UserInfo, error) {
	p := c.Principal
	return &argo.UserInfo{LoggedIn: p.SignedIn(), Username: p.Name, Issuer: p.Issuer, Groups: p.Groups}, nil
}

// accountNamed returns the account that a request means: the caller's own if it names none.
func accountNamed(c *gate.Call, name string) (string, error) {
	if name = cmp.Or(name, c.Principal.Account()); name == "" {
		return "", fault.Invalid.Errorf("%s is not a local account, so the request must name one", c.Principal.Name)
	}
	return name, nil
}

func (a *API) listAccounts(c *gate.Call, _ *argo.Empty) (*argo.AccountsList, error) {
	return &argo.AccountsList{Items: slices.DeleteFunc(a.Authority.Accounts(), func(account argo.Account) bool {
		return account.Name != c.Principal.Account() && !c.Allows(account.Name)
	})}, nil
}

func (a *API) getAccount(c *gate.Call, q *argo.Named) (*argo.Account, error) {
	name, err := accountNamed(c, q.Name)
	if err != nil {
		return nil, err
	}
	account, err := a.Authority.Account(name)
	return &account, err
}

func (a *API) canI(c *gate.Call, r *argo.CanIRequest) (*argo.CanIResponse, error) {
	want := auth.Permission{Resource: r.Resource, Action: r.Action}
	if err := want.Check(); err != nil {
		return nil, err
	}
	if c.Can(want, r.Subresource) {
		return &argo.CanIResponse{Value: "yes"}, nil
	}
	return &argo.CanIResponse{Value: "no"}, nil
}

func (a *API) updatePassword(c *gate.Call, r *argo.UpdatePasswordRequest) (*argo.Empty, error) {
	name, err := accountNamed(c, r.Name)
	if err != nil {
		return nil, err
	}
	return &argo.Empty{}, a.Authority.SetPassword(c, c.Principal, name, r.CurrentPassword, r.NewPassword)
}

func (a *API) createToken(c *gate.Call, r *argo.CreateTokenRequest) (*argo.TokenResponse, error) {
	name, err := accountNamed(c, r.Name)
	if err != nil {
		return nil, err
	}
	id := auth.TokenID(r.ID)
	c.Notef("%s", tokenIssue(id, r.ExpiresIn))
	token, err := a.Authority.IssueToken(c, name, id, r.ExpiresIn)
	return &argo.TokenResponse{Token: token}, err
}

func (a *API) deleteToken(c *gate.Call, r *argo.DeleteTokenRequest) (*argo.Empty, error) {
	name, err := accountNamed(c, r.Name)
	if err != nil {
		return nil, err
	}
	return &argo.Empty{}, a.Authority.RevokeToken(c, name, r.ID)
}
