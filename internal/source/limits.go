package source

import "time"

// MaxFileSize is the largest file that a snapshot hands out. Larger ones may lie in a repository unread.
const MaxFileSize = 32 << 20

// MaxUploadSize is the largest archive that [Uploads.Put] takes.
const MaxUploadSize = 20 << 20

// MaxDepth is how deep folders may be within folders.
const MaxDepth = 64

const (
	maxRepositorySize = 2 << 30   // one fetch from Git, expanded
	maxArchiveSize    = 256 << 20 // a chart, artifact or upload, expanded
	maxListingSize    = 256 << 20 // a list of refs or a chart index
	maxEntries        = 500_000   // files and folders of a snapshot, and objects of a fetch
	maxPath           = 4096      // bytes of a path in an archive, or of the target of a link
	maxLinks          = 40        // symbolic links in one path

	connectTimeout = 10 * time.Second
	answerTimeout  = 20 * time.Second // from a request to the first byte of a listing
	stallTimeout   = 45 * time.Second // with no byte moving on a connection
	listTimeout    = 2 * time.Minute
	fetchTimeout   = 10 * time.Minute
)
