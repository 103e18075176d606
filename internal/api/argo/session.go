package argo

import "time"

// SessionCreateRequest signs in with a password.
type SessionCreateRequest struct {
	Username string `json:"username"`
	Password string `json:"password"`
	// Token is refused when set: a token is presented with each call, not traded.
	Token string `json:"token,omitempty"`
}

// Target implements Targeted.
func (r *SessionCreateRequest) Target() Target { return Target{Name: r.Username} }

// TokenResponse holds a token that was just issued. The server keeps no copy.
type TokenResponse struct {
	Token string `json:"token"`
}

// UserInfo says who the caller is.
type UserInfo struct {
	LoggedIn bool     `json:"loggedIn,omitempty"`
	Username string   `json:"username,omitempty"`
	Issuer   string   `json:"iss,omitempty"`
	Groups   []string `json:"groups,omitempty"`
}

// Account is a local account. Its capabilities are login and apiKey.
type Account struct {
	Name         string   `json:"name"`
	Enabled      bool     `json:"enabled,omitempty"`
	Capabilities []string `json:"capabilities,omitempty"`
	Tokens       []Token  `json:"tokens,omitempty"`
}

// AccountsList is a list of accounts.
type AccountsList struct {
	Items []Account `json:"items,omitempty"`
}

// Token describes an API token. Times are Unix seconds.
type Token struct {
	ID        string `json:"id"`
	IssuedAt  int64  `json:"issuedAt"`
	ExpiresAt int64  `json:"expiresAt,omitempty"`
}

// CreateTokenRequest issues a token for an account. ExpiresIn is in seconds; 0 is never.
type CreateTokenRequest struct {
	Named
	ExpiresIn int64  `json:"expiresIn,omitempty"`
	ID        string `json:"id,omitempty"`
}

// Target implements Targeted.
func (r *CreateTokenRequest) Target() Target { return Target{Name: r.Name, Detail: r.ID} }

// DeleteTokenRequest revokes an account's token.
type DeleteTokenRequest struct {
	Named
	ID string `json:"id"`
}

// Target implements Targeted.
func (r *DeleteTokenRequest) Target() Target { return Target{Name: r.Name, Detail: r.ID} }

// UpdatePasswordRequest sets an account's password. CurrentPassword is the caller's own.
type UpdatePasswordRequest struct {
	Named
	NewPassword     string `json:"newPassword"`
	CurrentPassword string `json:"currentPassword"`
}

// CanIRequest asks whether the caller has a permission.
type CanIRequest struct {
	Resource    string `json:"resource"`
	Action      string `json:"action"`
	Subresource string `json:"subresource"`
}

// CanIResponse is yes or no.
type CanIResponse struct {
	Value string `json:"value"`
}

// SignInLink signs one browser in to the console. Path goes after the server's address.
type SignInLink struct {
	Path      string    `json:"path"`
	ExpiresAt time.Time `json:"expiresAt"`
}
