package argo

// PreviewRequest asks what a sync would change if one source were different.
type PreviewRequest struct {
	AppRef
	// SourcePosition counts from 1. It may be left out if there is one source.
	SourcePosition int64  `json:"sourcePosition,omitempty"`
	Revision       string `json:"revision,omitempty"`
	// Upload is the digest of an upload that takes the place of the source's repository.
	Upload string `json:"upload,omitempty"`
	// Path is the folder to render within the upload.
	Path string `json:"path,omitempty"`
}

// UploadResponse says how an Application's source refers to an uploaded folder.
type UploadResponse struct {
	RepoURL  string `json:"repoURL"`
	Revision string `json:"revision"`
}

// RecipientsResponse holds the public keys that SOPS files are to be encrypted to.
type RecipientsResponse struct {
	Recipients []string `json:"recipients"`
}
